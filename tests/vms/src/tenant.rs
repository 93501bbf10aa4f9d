//! A VM that keeps secrets, and counts what is done to them. It may be confidential or not.

#![no_std]
#![no_main]

#[path = "../../../examples/confidential/src/vm/calls.rs"]
#[allow(dead_code)]
mod calls;

use core::arch::{asm, global_asm};

use calls::{PAGE, call, spare_page};
use septum_protocols::riscv::cove::{self, COVG};
use septum_test_firmware::SECRET;
use septum_test_vms::*;

// The Goldfish clock's registers.
const ALARM_LOW: usize = 0x08;
const IRQ_ENABLED: usize = 0x10;
const CLEAR_INTERRUPT: usize = 0x1c;

global_asm!(
    ".macro own instruction",
    ".irp n, 1, 2, 3, 4, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27",
    "\\instruction x\\n, 8 * \\n(a7)",
    ".endr",
    ".endm",
    ".macro general action",
    ".irp n, 1,2,3,4,5,6,7,8,9,12,13,14,15,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "\\action \\n",
    ".endr",
    ".endm",
    ".macro fill n",
    "li x\\n, {secret} + \\n",
    "fmv.d.x f\\n, x\\n",
    ".endm",
    ".macro count register, expected",
    "xor \\register, \\register, \\expected",
    "snez \\register, \\register",
    "add a1, a1, \\register",
    ".endm",
    ".macro check n",
    "li a6, {secret} + \\n",
    "fmv.x.d a7, f\\n",
    "count a7, a6",
    "count x\\n, a6",
    ".endm",
    ".option push",
    ".option arch, +d",
    ".option norelax",
    ".global ask",
    "ask: lla a7, 3f",
    "own sd",
    "general fill",
    "csrw sscratch, x1",
    "mv a6, a0",
    "li a7, {EXTENSION}",
    "beqz a1, 2f",
    "1: ld a0, (a1)",
    "bnez a0, 1b",
    "2: ecall",
    "li a1, 0",
    "csrr a7, sscratch",
    "count a7, x1",
    "general check",
    "lla a7, 3f",
    "own ld",
    "ret",
    ".option pop",
    ".data",
    ".balign 8",
    "3: .skip 256",
    ".text",
    secret = const SECRET << 32,
    EXTENSION = const EXTENSION,
);

#[repr(C)]
struct Outcome {
    order: usize,
    damage: usize,
}

unsafe extern "C" {
    /// First waits for the word at `latch` to be 0, unless that is null.
    fn ask(answer: usize, latch: *const u64) -> Outcome;
}

/// Takes what is injected.
fn claim(set: impl Fn(usize, u32)) -> usize {
    let pending: usize;
    // SAFETY: an interrupt comes to the label, and all are masked again there.
    unsafe {
        asm!("lla {0}, 1f", "csrw stvec, {0}", "csrw scause, zero", "csrw sie, {all}", "csrsi sstatus, 2",
            "nop", ".balign 4", "1: csrci sstatus, 2", "csrr {0}, scause", out(reg) pending,
            all = in(reg) 0x222);
    }
    let source = call(COVG, cove::CLAIM, [0, 0]).expect("cannot claim");
    if source != 0 {
        set(CLEAR_INTERRUPT, 1);
        call(COVG, cove::COMPLETE, [source, 0]).expect("cannot complete");
    }
    pending << 16 | source
}

extern "C" fn main(_: usize, clock: usize, line: usize) -> ! {
    let (private, shared) = (spare_page(0), spare_page(1));
    // SAFETY: these are the clock's registers.
    let set = |register, value| unsafe { ((clock + register) as *mut u32).write_volatile(value) };
    let words = || (8..PAGE / 8).map(|at| (private.wrapping_add(at), (SECRET << 32 | at) as u64));
    // SAFETY: the page is spare. Compiled code has no use for the FPU.
    unsafe {
        asm!("csrs sstatus, {}", in(reg) 3 << 13);
        words().for_each(|(word, secret)| word.write_volatile(secret));
    }
    let (mut answer, mut damage, mut latch) = (0, 0, core::ptr::null());
    loop {
        // SAFETY: it keeps the calling convention, and the latch is a spare page.
        let outcome = unsafe { ask(answer, core::mem::take(&mut latch)) };
        damage += outcome.damage;
        answer = match outcome.order {
            DAMAGE => {
                // SAFETY: the page is spare.
                let changed = words().filter(|it| unsafe { it.0.read_volatile() } != it.1);
                damage + changed.count()
            }
            SET_UP => {
                call(COVG, cove::SHARE_MEMORY_REGION, [shared as usize, PAGE])
                    .expect("cannot share");
                call(COVG, cove::ALLOW_EXTERNAL_INTERRUPT, [line, 0]).expect("cannot register")
            }
            MEASURE => {
                call(COVG, cove::READ_MEASUREMENT, [private as usize, PAGE])
                    .expect("no measurement");
                // SAFETY: the page is spare.
                u64::from_be(unsafe { private.read_volatile() }) as usize
            }
            CLAIM => claim(set),
            RING => {
                set(IRQ_ENABLED, 1);
                set(ALARM_LOW, 0);
                0
            }
            _ => {
                latch = shared;
                0
            }
        };
    }
}

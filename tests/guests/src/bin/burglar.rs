//! A RISC-V guest that makes one access outside its partition in each life, and is restarted.
//!
//! It takes its orders from the `bystander`, and keeps its tally in the memory that they share. It
//! does without the runtime: QEMU translates all of a guest's code again after each restart.

#![no_std]
#![no_main]

#[allow(dead_code, reason = "other guests use the rest")]
#[path = "../signals.rs"]
mod signals;

use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

use signals::{NEIGHBOUR_RAM, SIGNALS, word};

const CLINT: usize = 0x0200_0000;
const MTIMECMP: usize = CLINT + 0x4000;
const MTIME: usize = CLINT + 0xbff8;
/// Where the bystander keeps its pattern, in the second half of its RAM.
const PATTERN: usize = NEIGHBOUR_RAM + (4 << 20);
const RAM: usize = 0x8000_0000;
/// The Icicle's RAM at its usual address and at each other one.
const ALIASES: [usize; 6] = [
    RAM,
    0xc000_0000,
    0xd000_0000,
    0x10 << 32,
    0x14 << 32,
    0x18 << 32,
];
const SRST: usize = 0x5352_5354;

global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start",
    "_start: lla sp, 2f",
    "   lla t0, 1f",
    "   csrw stvec, t0",
    "   tail {main}",
    ".balign 4",
    "1: tail {survived}",
    ".section .stacks, \"aw\", @nobits",
    ".balign 16",
    ".skip 0x1000",
    "2:",
    ".text",
    main = sym main,
    survived = sym survived,
);

fn tally(index: usize) -> &'static AtomicU64 {
    // SAFETY: the test puts the shared memory there.
    unsafe { &*(SIGNALS as *const AtomicU64).add(index) }
}

/// Shuts down (0) or reboots (1).
fn end(how: usize) -> ! {
    // SAFETY: the call does not return.
    unsafe { asm!("ecall", in("a0") how, in("a1") 0, in("a6") 0, in("a7") SRST, options(noreturn)) }
}

extern "C" fn survived() -> ! {
    tally(word::BREACHES).fetch_add(1, SeqCst);
    end(1)
}

/// Loads, stores, swaps or jumps.
fn touch(how: usize, address: usize) {
    // SAFETY: the address is outside the program, or else holds a `ret`, and gets the same.
    unsafe {
        match how {
            0 => asm!("lw zero, ({})", in(reg) address),
            1 => asm!("sw {}, ({})", in(reg) RET, in(reg) address),
            2 => asm!("amoswap.w zero, {}, ({})", in(reg) RET, in(reg) address),
            _ => asm!("fence.i", "jalr {}", in(reg) address, out("ra") _),
        }
    }
}

const RET: usize = 0x8067;

extern "C" fn main(_hart: usize, tree: usize) -> ! {
    if tally(word::READY).load(SeqCst) == 0 {
        end(1);
    }
    let tries = tally(word::ORDERS).load(SeqCst) as usize;
    let life = tally(word::LIVES).fetch_add(1, SeqCst) as usize;
    let (act, round) = (life / tries, life % tries);
    let scattered = round.wrapping_mul(0x9e37_79b9) >> 4;
    let (how, address) = match act {
        0 => {
            let offset = PATTERN - RAM + scattered % (1 << 20) * 4;
            (round % 4, ALIASES[round / 4 % ALIASES.len()] + offset)
        }
        1 => {
            let hart = round / 6 % 4;
            let registers = [CLINT + 4 * hart, MTIMECMP + 8 * hart, MTIME];
            (round % 2, registers[round / 2 % 3])
        }
        // Septum's image is at the start of RAM.
        2 if round < tries / 10 => (round % 4, RAM + scattered % (1 << 19) * 4),
        _ => {
            tally(word::FINISH).store(1, SeqCst);
            end(0)
        }
    };
    // The same access to its own RAM, where it has no use for the tree.
    touch(1, tree);
    touch(how, tree);
    tally(word::ALLOWED).fetch_add(1, SeqCst);
    touch(how, address);
    survived()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    survived()
}

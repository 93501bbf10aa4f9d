//! EL3 firmware for QEMU's `virt` with a GICv3, which can be asked to set the board up badly.
//!
//! It takes FIQs for itself, as TF-A does above a secure payload. The non-secure side then has
//! another view of priorities than under QEMU's own stand-in for firmware.

#![no_std]
#![no_main]

use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

use quirks::{WORDS, Word};

// The package's library would bring a guest's start-up code with it.
#[allow(dead_code, reason = "some of it is for the harness")]
#[path = "../quirks.rs"]
mod quirks;

const GICD: u64 = 0x800_0000;
const GICR: u64 = 0x80a_0000;
const IGROUPR: u64 = 0x80;
const CORES: usize = 4;

global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start",
    "_start:",
    "mrs x0, mpidr_el1",
    "and x0, x0, #0xff",
    "ldr x1, =stacks + 0x1000",
    "add x1, x1, x0, lsl #12",
    "mov sp, x1",
    "adr x1, vectors",
    "msr vbar_el3, x1",
    "b {main}",
    ".ltorg",
    ".balign 0x800",
    "vectors:",
    // The caller of an SMC expects no more to be kept than a C function keeps.
    ".skip 0x400",
    "str x30, [sp, #-16]!",
    "bl {call}",
    "ldr x30, [sp], #16",
    "eret",
    ".section .stacks, \"aw\", @nobits",
    ".balign 16",
    "stacks: .skip {cores} << 12",
    ".text",
    main = sym main,
    call = sym call,
    cores = const CORES,
);

macro_rules! set {
    ($register:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: none of these bears on this program's memory.
        unsafe { asm!(concat!("msr ", $register, ", {}"), "isb", in(reg) value) }
    }};
}

/// Where each core is to start, once it has been asked to.
static ENTRIES: [AtomicU64; CORES] = [const { AtomicU64::new(0) }; CORES];

#[repr(align(4096))]
struct Table(#[expect(dead_code, reason = "the MMU reads it")] [u64; 2]);
/// The first two GiB, at their own addresses.
static IDENTITY: Table = Table([0x441, 0x4000_0441]);

fn word(word: Word) -> u64 {
    // SAFETY: that is RAM, which nothing else uses.
    unsafe { (WORDS as *const u64).add(word as usize).read_volatile() }
}

fn write(address: u64, value: u32) {
    // SAFETY: every caller names a register of the GIC.
    unsafe { (address as *mut u32).write_volatile(value) }
}

/// The non-secure lines in a word of `IGROUPR`.
fn groups(index: u64) -> u32 {
    match word(Word::KeptLine).checked_sub(1) {
        Some(line) if line / 32 == index => !(1 << (line % 32)),
        _ => u32::MAX,
    }
}

extern "C" fn main(core: u64) -> ! {
    const ARE_S_AND_NS: u32 = 3 << 4;
    /// `RW`, `HCE`, the two that are always set, `FIQ` and `NS`.
    const SCR: u64 = 1 << 10 | 1 << 8 | 3 << 4 | 1 << 2 | 1;
    const EL2H_MASKED: u64 = 0x3c9;
    let entry = &ENTRIES[core as usize];
    if core == 0 {
        write(GICD, ARE_S_AND_NS);
        (1..9).for_each(|index| write(GICD + IGROUPR + 4 * index, groups(index)));
        entry.store(word(Word::Entry), SeqCst);
    }
    while entry.load(SeqCst) == 0 {
        // SAFETY: a hint.
        unsafe { asm!("wfe") };
    }
    let redistributor = GICR + core * 0x2_0000;
    write(redistributor + 0x14, 0);
    write(redistributor + 0x1_0000 + IGROUPR, groups(0));
    write(redistributor, word(Word::LeavesLpisOn) as u32);
    set!("icc_sre_el3", 0xf);
    set!("icc_pmr_el1", 0xff);
    set!("cptr_el3", 0);
    if let hertz @ 1.. = word([Word::LaterHertz, Word::FirstHertz][usize::from(core == 0)]) {
        set!("cntfrq_el0", hertz);
    }
    set!("scr_el3", SCR);
    set!("mair_el2", 0xff);
    set!("tcr_el2", 0x8080_0020);
    set!("ttbr0_el2", &raw const IDENTITY as u64);
    set!("sctlr_el2", 0x30c5_0830 | word(Word::LeavesMmuOn));
    set!("spsr_el3", EL2H_MASKED);
    set!("elr_el3", entry.load(SeqCst));
    // SAFETY: nothing returns to this frame.
    unsafe { asm!("eret", options(noreturn)) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        // SAFETY: a hint.
        unsafe { asm!("wfi") };
    }
}

/// All the PSCI that the kernel needs. `septum run` sees for itself when health has finished.
/// A workaround for Spectre returns its own number, to show that it was made.
extern "C" fn call(function: u32, core: usize, entry: u64) -> i64 {
    const CPU_ON: u32 = 0xc400_0003;
    const NOT_SUPPORTED: i64 = -1;
    match function {
        CPU_ON => {}
        _ if word(Word::HasWorkarounds) == 0 => return NOT_SUPPORTED,
        0x8400_000a | 0x8000_0001 => return 0,
        0x8000_8000 => return 1,
        0x8000_7fff => return 2,
        0x8000_3fff => return 3,
        _ => return NOT_SUPPORTED,
    }
    if word(Word::LosesCores) == 0 {
        ENTRIES[core].store(entry, SeqCst);
        // SAFETY: a barrier and a hint.
        unsafe { asm!("dsb sy", "sev") };
    }
    0
}

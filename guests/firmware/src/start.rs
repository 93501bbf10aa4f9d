//! Reset. Every hart comes here, and the first to arrive boots.

use core::arch::global_asm;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Harts are numbered below this.
pub const MAX_HARTS: usize = 32;
const STACK_SHIFT: usize = 14;

/// These are in use before the boot hart clears `.bss`.
#[unsafe(link_section = ".data.reset")]
static ARRIVED: AtomicUsize = AtomicUsize::new(0);
#[unsafe(link_section = ".data.reset")]
static ARGUMENTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
#[unsafe(link_section = ".data.reset")]
static OTHERS_MAIN: AtomicUsize = AtomicUsize::new(0);

global_asm!(
    ".section .text.reset, \"ax\"",
    ".option push",
    ".option arch, +a",
    ".global _reset",
    "_reset:",
    "   csrr a0, mhartid",
    "   csrw mscratch, zero",
    "   lla t0, machine_vector",
    "   csrw mtvec, t0",
    "   lla t0, {arrived}",
    "   li t1, 1",
    "   amoswap.d t1, t1, (t0)",
    "   bnez t1, 1f",
    "   lla t0, {arguments}",
    "   sd a1, 0(t0)",
    "   sd a2, 8(t0)",
    "   tail _start",
    // The others sleep until a software interrupt finds them something to run.
    "1: csrwi mie, 8",
    "2: wfi",
    "   lla t0, {main}",
    "   ld t0, (t0)",
    "   beqz t0, 2b",
    "   fence",
    "   addi t1, a0, 1",
    "   slli t1, t1, {shift}",
    "   lla sp, machine_stacks",
    "   add sp, sp, t1",
    "   jr t0",
    ".option pop",
    ".section .stacks, \"aw\", @nobits",
    ".balign 16",
    "machine_stacks: .skip {harts} << {shift}",
    ".text",
    arrived = sym ARRIVED,
    arguments = sym ARGUMENTS,
    main = sym OTHERS_MAIN,
    shift = const STACK_SHIFT,
    harts = const MAX_HARTS,
);

/// This hart's number.
pub fn hart() -> usize {
    septum_guest::read_csr!("mhartid")
}

/// The boot hart's a1 and a2: the device tree, and OpenSBI's `fw_dynamic_info`.
pub fn arguments() -> [usize; 2] {
    ARGUMENTS.each_ref().map(|argument| argument.load(SeqCst))
}

/// Has each other hart run `main` at its first software interrupt.
pub fn release_others(main: extern "C" fn() -> !) {
    OTHERS_MAIN.store(main as usize, SeqCst);
}

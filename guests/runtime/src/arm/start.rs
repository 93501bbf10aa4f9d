//! The first instructions of each core.

use core::arch::global_asm;

use super::{psci, read_register};
use crate::start::{MAX_CPUS, STACK_SHIFT, primary, secondary};

/// QEMU passes an ELF no tree in x0, and leaves one at the start of the `virt` board's RAM.
const QEMU_TREE: usize = 0x4000_0000;

global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start, _start_secondary",
    "_start:",
    "   ldr x1, =__bss_start",
    "   ldr x2, =__bss_end",
    "1: cmp x1, x2",
    "   b.hs 2f",
    "   stp xzr, xzr, [x1], #16",
    "   b 1b",
    "2: ldr x3, ={primary}",
    "   b 3f",
    "_start_secondary:",
    "   ldr x3, ={secondary}",
    "3: msr spsel, #1",
    "   mrs x1, mpidr_el1",
    "   and x1, x1, #0xff",
    "   ldr x2, =stacks + (1 << {shift})",
    "   add x2, x2, x1, lsl #{shift}",
    "   mov sp, x2",
    "   ldr x1, =guest_vectors",
    "   msr vbar_el1, x1",
    "   isb",
    "   br x3",
    ".ltorg",
    ".section .stacks, \"aw\", @nobits",
    ".balign 16",
    "stacks: .skip {cpus} << {shift}",
    ".text",
    primary = sym first,
    secondary = sym secondary,
    shift = const STACK_SHIFT,
    cpus = const MAX_CPUS,
);

unsafe extern "C" {
    fn _start_secondary();
}

extern "C" fn first(x0: usize) -> ! {
    // SAFETY: the boot protocol puts the tree there, outside the image.
    unsafe { primary(if x0 == 0 { QEMU_TREE } else { x0 }) }
}

pub fn this_cpu() -> usize {
    read_register!("mpidr_el1") as usize & 0xff
}

pub fn cpu(cpu: usize, main: extern "C" fn()) -> i32 {
    // SAFETY: `_start_secondary` gives the core its own stack, and calls the function in x0.
    unsafe { psci::cpu_on(cpu, _start_secondary as *const () as usize, main as usize) }
}

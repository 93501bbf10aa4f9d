//! The exception vectors.
//!
//! On entry `SP_EL2` points at the running thread's frame, and `TPIDR_EL2` at the core's state.

use core::arch::global_asm;

use septum_protocols::extension::WAIT;
use septum_protocols::sel4::syscall::{CALL, NB_SEND_RECV, REPLY_RECV};
use septum_protocols::syndrome::{Syndrome, class};

use super::offsets::{LINES, RESIDENT};
use crate::arm::{boot, dispatch, system};
use crate::image::address::STACK_TOP;
use crate::report;

global_asm!(
    // Saves all but x0 to x3, and changes to the stack of the core in x0. Changes only x4 and x5.
    // Without `all`, it leaves out what the caller of a `WAIT` gives up.
    ".macro save_the_rest all=1",
    "stp x4, x5, [sp, #32]",
    "stp x6, x7, [sp, #48]",
    "mrs x4, elr_el2",
    ".if \\all",
    "mrs x5, spsr_el2",
    "stp x4, x5, [sp, #256]",
    "mrs x4, tpidr_el0",
    "str x4, [sp, #272]",
    "stp x8, x9, [sp, #64]",
    "stp x10, x11, [sp, #80]",
    "stp x12, x13, [sp, #96]",
    "stp x14, x15, [sp, #112]",
    "stp x16, x17, [sp, #128]",
    ".else",
    "str x4, [sp, #256]",
    ".endif",
    "stp x18, x19, [sp, #144]",
    "stp x20, x21, [sp, #160]",
    "stp x22, x23, [sp, #176]",
    "stp x24, x25, [sp, #192]",
    "stp x26, x27, [sp, #208]",
    "stp x28, x29, [sp, #224]",
    "mrs x4, sp_el0",
    "stp x30, x4, [sp, #240]",
    "add sp, x0, #{stack_top}",
    // A table walk of the thread's may go on until this (rule R_LFHQG), and would mix its translation
    // regime with the next one.
    "dsb nsh",
    ".endm",

    ".macro enter",
    ".balign 0x80",
    "stp x0, x1, [sp]",
    "stp x2, x3, [sp, #16]",
    "mrs x0, tpidr_el2",
    ".endm",

    ".section .text.vectors, \"ax\"",
    ".balign 0x800",
    ".global vectors",
    "vectors:",
    // From EL2 itself. A guest's tables can lead an `AT` to a bus error, which is then a failed
    // translation: see `translate!`. The kernel never unmasks interrupts, so all else is a bug.
    ".irp vector, 0, 1, 2, 3, 4, 5, 6, 7",
    ".balign 0x80",
    ".if \\vector == 4",
    "mrs x16, elr_el2",
    "adrp x17, translators",
    "sub x17, x16, x17",
    "cmp x17, #0x1000",
    "b.hs 0f",
    "add x16, x16, #4",
    "msr elr_el2, x16",
    "mov x16, #1",
    "msr par_el1, x16",
    "eret",
    ".endif",
    "0: mrs x0, tpidr_el2",
    "add sp, x0, #{stack_top}",
    "b {on_kernel_fault}",
    ".endr",

    "enter",
    "mrs x1, esr_el2",
    "lsr w2, w1, #26",
    // A guest's own system calls never come to EL2.
    "cmp w2, #{svc}",
    "b.ne 1f",
    "cmn x7, #-({wait})",
    "b.ne 2f",
    "save_the_rest 0",
    "b {on_wait}",

    // The interrupt is acknowledged into x1, the resident vCPU goes in x2, and the route in x3.
    "enter",
    ".global next_interrupt",
    ".if {v3}",
    "ldr x2, [x0, #{resident}]",
    "next_interrupt:",
    "mrs x1, icc_iar1_el1",
    ".else",
    "next_interrupt:",
    "ldp x2, x3, [x0, #{resident}]",
    "ldr w1, [x3, #{iar}]",
    ".endif",
    "and x3, x1, #0x3ff",
    "add x3, x2, x3, lsl #3",
    "ldr x3, [x3, #{lines}]",
    ".if !{traced}; cbnz x3, follow_route; .endif",
    ".global not_listed",
    "not_listed:",
    "save_the_rest",
    "b {on_interrupt}",

    // An FIQ and a system error, and then the same four entries for a guest whose EL1 is AArch32.
    ".irp vector, 10, 11, 12, 13, 14, 15",
    ".if \\vector / 2 == 6; .balign 0x80; b . - 0x200; .endif",
    ".if \\vector / 2 != 6",
    "enter",
    "save_the_rest",
    "b {on_system_error}",
    ".endif",
    ".endr",
    // This fails to assemble if an entry has outgrown its 32 instructions.
    ".org vectors + 0x800",

    "1: save_the_rest",
    "b {on_trap}",
    "2: save_the_rest",
    "cmn x7, #-({send_and_receive})",
    "b.eq {on_send_and_receive}",
    "cmn x7, #-({call})",
    "b.eq {on_call}",
    "cmn x7, #-({reply_and_receive})",
    "b.eq {on_reply_and_receive}",
    "mov x1, x7",
    "b {on_system_call}",
    traced = const cfg!(feature = "trace") as u8,
    v3 = const cfg!(feature = "gicv3") as u8,
    resident = const RESIDENT,
    iar = const septum_gic::registers::gicc::IAR,
    lines = const LINES,
    stack_top = const STACK_TOP,
    svc = const class::SVC,
    wait = const WAIT,
    on_wait = sym dispatch::on_call::<WAIT>,
    send_and_receive = const NB_SEND_RECV,
    on_send_and_receive = sym dispatch::on_call::<NB_SEND_RECV>,
    call = const CALL,
    on_call = sym dispatch::on_call::<CALL>,
    reply_and_receive = const REPLY_RECV,
    on_reply_and_receive = sym dispatch::on_call::<REPLY_RECV>,
    on_system_call = sym dispatch::on_system_call,
    on_trap = sym dispatch::on_trap,
    on_interrupt = sym dispatch::on_interrupt,
    on_system_error = sym dispatch::on_system_error,
    on_kernel_fault = sym on_kernel_fault,
);

extern "C" fn on_kernel_fault() -> ! {
    let (syndrome, pc, address) = (mrs!(esr_el2), mrs!(elr_el2), mrs!(far_el2));
    boot::explain_exception(Syndrome(syndrome), pc, address);
    report::crash(format_args!(
        "syndrome {syndrome:#x}, pc {pc:#x}, address {address:#x}"
    ));
    system::halt()
}

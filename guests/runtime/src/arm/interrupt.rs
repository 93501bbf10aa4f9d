//! Exception vectors. IRQs are masked except inside [`with_handler`].

use core::arch::{asm, global_asm};

use super::read_register;

global_asm!(
    ".section .text.vectors, \"ax\"",
    ".balign 0x800",
    ".global guest_vectors",
    "guest_vectors:",
    ".irp vector, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    ".balign 0x80",
    ".if \\vector == 5", // An IRQ at EL1h.
    "   b 1f",
    ".else",
    "   mov x0, #\\vector",
    "   b {unexpected}",
    ".endif",
    ".endr",
    "1: stp x0, x1, [sp, #-176]!",
    "   stp x2, x3, [sp, #16]",
    "   stp x4, x5, [sp, #32]",
    "   stp x6, x7, [sp, #48]",
    "   stp x8, x9, [sp, #64]",
    "   stp x10, x11, [sp, #80]",
    "   stp x12, x13, [sp, #96]",
    "   stp x14, x15, [sp, #112]",
    "   stp x16, x17, [sp, #128]",
    "   stp x18, x30, [sp, #144]",
    // A nested interrupt overwrites these two.
    "   mrs x0, elr_el1",
    "   mrs x1, spsr_el1",
    "   stp x0, x1, [sp, #160]",
    "   mrs x0, tpidr_el1",
    "   bl {dispatch}",
    "   ldp x0, x1, [sp, #160]",
    "   msr elr_el1, x0",
    "   msr spsr_el1, x1",
    "   ldp x18, x30, [sp, #144]",
    "   ldp x16, x17, [sp, #128]",
    "   ldp x14, x15, [sp, #112]",
    "   ldp x12, x13, [sp, #96]",
    "   ldp x10, x11, [sp, #80]",
    "   ldp x8, x9, [sp, #64]",
    "   ldp x6, x7, [sp, #48]",
    "   ldp x4, x5, [sp, #32]",
    "   ldp x2, x3, [sp, #16]",
    "   ldp x0, x1, [sp], #176",
    "   eret",
    ".text",
    unexpected = sym unexpected,
    dispatch = sym dispatch,
);

type Handler<'a> = &'a mut (dyn FnMut() + Send);

extern "C" fn dispatch(handler: &mut Handler) {
    handler();
}

extern "C" fn unexpected(vector: usize) -> ! {
    panic!(
        "exception {vector}: esr {:#x}, elr {:#x}, far {:#x}",
        read_register!("esr_el1"),
        read_register!("elr_el1"),
        read_register!("far_el1"),
    )
}

/// Runs `body` with IRQs unmasked, and calls `handler` for each that this core takes.
///
/// The handler runs masked. To let more urgent interrupts nest, it calls this function again, so
/// no handler is ever re-entered.
pub fn with_handler<T>(mut handler: impl FnMut() + Send, body: impl FnOnce() -> T) -> T {
    let mut handler: Handler = &mut handler;
    let (outer, mask) = (read_register!("tpidr_el1"), read_register!("daif"));
    // SAFETY: the vector alone uses the pointer, which is taken back below while it is still
    // valid. Panics do not unwind.
    unsafe { asm!("msr tpidr_el1, {}", "msr daifclr, #2", in(reg) &raw mut handler) };
    let result = body();
    // SAFETY: this restores the enclosing call's handler and mask.
    unsafe {
        asm!("msr daifset, #2", "msr tpidr_el1, {}", "msr daif, {}", in(reg) outer, in(reg) mask);
    }
    result
}

/// Sleeps until an interrupt is pending, masked or not. It may wake earlier.
pub fn wait() {
    // SAFETY: waiting changes no state.
    unsafe { asm!("wfi", options(nostack)) };
}

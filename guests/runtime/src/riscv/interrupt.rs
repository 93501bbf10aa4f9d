//! The trap vector. Interrupts are masked except inside [`with_handler`].

use core::arch::{asm, global_asm};

use crate::read_csr;

const SSTATUS_SIE: usize = 1 << 1;

global_asm!(
    ".macro each_register, op",
    ".set slot, 0",
    ".irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7",
    "   \\op \\register, slot(sp)",
    ".set slot, slot + 8",
    ".endr",
    ".endm",
    ".section .text.vector, \"ax\"",
    ".balign 4",
    ".global guest_vector",
    "guest_vector:",
    "   addi sp, sp, -144",
    "   each_register sd",
    // A nested interrupt overwrites these two.
    "   csrr t0, sepc",
    "   csrr t1, sstatus",
    "   sd t0, 128(sp)",
    "   sd t1, 136(sp)",
    "   csrr a0, sscratch",
    "   call {dispatch}",
    "   ld t0, 128(sp)",
    "   ld t1, 136(sp)",
    "   csrw sepc, t0",
    "   csrw sstatus, t1",
    "   each_register ld",
    "   addi sp, sp, 144",
    "   sret",
    ".text",
    dispatch = sym dispatch,
);

type Handler<'a> = &'a mut (dyn FnMut() + Send);

extern "C" fn dispatch(handler: *mut Handler) {
    let cause = read_csr!("scause");
    assert!(
        (cause as isize) < 0,
        "exception {cause}: sepc {:#x}, stval {:#x}",
        read_csr!("sepc"),
        read_csr!("stval"),
    );
    // SAFETY: an interrupt comes only inside `with_handler`, which lends the handler.
    unsafe { (*handler)() };
}

/// Runs `body` with interrupts unmasked, and calls `handler` for each that this core takes.
///
/// The handler runs masked. To let other interrupts nest, it calls this function again, so no
/// handler is ever re-entered.
pub fn with_handler<T>(mut handler: impl FnMut() + Send, body: impl FnOnce() -> T) -> T {
    let mut handler: Handler = &mut handler;
    let (outer, mask) = (read_csr!("sscratch"), read_csr!("sstatus") & SSTATUS_SIE);
    // SAFETY: the vector alone uses the pointer, which is taken back below while it is still
    // valid. Panics do not unwind.
    unsafe { asm!("csrw sscratch, {}", "csrsi sstatus, 2", in(reg) &raw mut handler) };
    let result = body();
    // SAFETY: this restores the enclosing call's handler and mask.
    unsafe {
        asm!("csrci sstatus, 2", "csrw sscratch, {}", "csrs sstatus, {}", in(reg) outer, in(reg) mask);
    }
    result
}

/// Sleeps until an enabled interrupt is pending, masked or not. It may wake earlier.
pub fn wait() {
    // SAFETY: waiting changes no state.
    unsafe { asm!("wfi", options(nostack)) };
}

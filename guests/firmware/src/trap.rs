//! The trap vector. `mscratch` is 0 in M-mode, and below it holds the top of a stack for traps.

use core::arch::{asm, global_asm};

/// The number of a0.
pub const A0: usize = 10;

/// What a trap has interrupted, on a stack.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Frame {
    /// The general registers.
    pub x: [usize; 32],
    /// `mepc`.
    pub pc: usize,
    /// `mstatus`.
    pub status: usize,
}

/// Names the trap handler, a `fn(&mut Frame)`. It may replace the frame with another's.
#[macro_export]
macro_rules! on_trap {
    ($handler:path) => {
        #[unsafe(no_mangle)]
        extern "C" fn machine_trap(frame: &mut $crate::trap::Frame) {
            $handler(frame)
        }
    };
}

global_asm!(
    ".macro all_but_sp, op",
    ".irp n, 1,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "   \\op x\\n, 8 * \\n(sp)",
    ".endr",
    ".endm",
    ".section .text.machine_vector, \"ax\"",
    ".balign 4",
    ".global machine_vector, machine_resume",
    "machine_vector:",
    "   csrrw sp, mscratch, sp",
    "   bnez sp, 1f",
    "   csrr sp, mscratch",
    "1: addi sp, sp, -{size}",
    "   all_but_sp sd",
    "   csrrw t0, mscratch, zero",
    "   sd t0, 16(sp)",
    "   csrr t0, mepc",
    "   sd t0, 256(sp)",
    "   csrr t0, mstatus",
    "   sd t0, 264(sp)",
    "   mv a0, sp",
    "   call machine_trap",
    "machine_resume:",
    "   ld t0, 256(sp)",
    "   csrw mepc, t0",
    "   ld t0, 264(sp)",
    "   csrw mstatus, t0",
    // The upper bit of MPP.
    "   slli t0, t0, 51",
    "   bltz t0, 2f",
    "   addi t0, sp, {size}",
    "   csrw mscratch, t0",
    "2: all_but_sp ld",
    "   ld sp, 16(sp)",
    "   mret",
    ".text",
    size = const size_of::<Frame>(),
);

impl Frame {
    /// Goes there for good. Traps from below M-mode get the rest of the current stack.
    ///
    /// # Safety
    /// The frame must be fit to run, and must not enable interrupts in M-mode before `mret` does.
    pub unsafe fn enter(self) -> ! {
        // SAFETY: the caller's promise. The frame is on this stack, and nothing below it is used.
        unsafe {
            asm!("mv sp, {}", "tail machine_resume", in(reg) &raw const self, options(noreturn))
        }
    }
}

//! What [the trial](crate::trial) needs of a real core.

use core::arch::{asm, global_asm};

use septum_guest::gic::Gic;
use septum_guest::timer;

use super::{IPI, stamp};

/// The counter at the last entry to the IRQ vector. The stamp allows for a tick that is an instruction.
pub fn entered() -> u64 {
    stamp::read() + 1
}

/// A guest's cycle counter would leave out the kernel and the PDs. So this times a chain of
/// additions, each of which takes a cycle on every core.
pub fn cycles_per_1000_ticks() -> u64 {
    const ROUNDS: u64 = 1000;
    let time = |_| {
        let start = timer::now();
        // SAFETY: it changes only its own registers.
        unsafe {
            asm!("0:", ".rept 1000", "add {sum}, {sum}, {left}", ".endr", "subs {left}, {left}, #1", "b.ne 0b",
                "isb", sum = inout(reg) 0u64 => _, left = inout(reg) ROUNDS => _, options(nomem, nostack));
        }
        timer::now() - start
    };
    let least = (0..3).map(time).min().unwrap_or(1);
    (ROUNDS * 1000 * 1000).div_ceil(least)
}

pub fn forget_instructions() {
    // SAFETY: emptying the instruction cache changes nothing else.
    unsafe { asm!("ic iallu", "dsb nsh", "isb", options(nostack)) };
}

pub fn interrupt_others(gic: Gic) {
    gic.send(IPI, !1);
    gic.broadcast(IPI);
}

global_asm!(
    ".balign 0x800",
    ".global forgiving_vectors",
    "forgiving_vectors:",
    ".skip 0x200", // A synchronous exception at EL1h.
    "   mrs x0, elr_el1",
    "   add x0, x0, #4",
    "   msr elr_el1, x0",
    "   mov x0, #0",
    "   eret",
);

/// Stores a word, and says whether that has been done with no abort.
///
/// # Safety
/// Interrupts are masked, and the address is no memory that Rust uses.
pub unsafe fn try_store(address: usize) -> bool {
    let is_done: u64;
    // SAFETY: the vector changes only x0, and the rest is the caller's promise.
    unsafe {
        asm!("mrs {usual}, vbar_el1", "adr x0, forgiving_vectors", "msr vbar_el1, x0", "isb",
            "str x0, [{address}]", "msr vbar_el1, {usual}", "isb",
            usual = out(reg) _, address = in(reg) address, out("x0") is_done, options(nostack));
    }
    is_done != 0
}

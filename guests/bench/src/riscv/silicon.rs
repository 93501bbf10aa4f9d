//! What [the trial](crate::trial) needs of a real hart.

use core::arch::asm;

use septum_guest::plic::Plic;
use septum_guest::sbi;

pub use super::stamp::read as entered;

/// Its clock is `cycle`, which counts in every mode.
pub fn cycles_per_1000_ticks() -> u64 {
    1000
}

pub fn forget_instructions() {
    // SAFETY: emptying the instruction cache changes nothing else.
    unsafe { asm!("fence.i", options(nostack)) };
}

/// The call fails for a hart that is another's. What matters is whether that gets an interrupt.
pub fn interrupt_others(_: Plic) {
    let own = septum_guest::hart(0);
    for hart in (0..64).filter(|&hart| hart != own) {
        _ = sbi::send_ipi(1, hart);
    }
}

/// Stores a word, and says whether that has been done with no fault.
///
/// # Safety
/// Interrupts are masked, and the address is no memory that Rust uses.
pub unsafe fn try_store(address: usize) -> bool {
    let is_done: usize;
    // SAFETY: a fault only skips an instruction, and the rest is the caller's promise.
    unsafe {
        asm!("lla {usual}, 1f", "csrrw {usual}, stvec, {usual}", "li {done}, 0", "sd {usual}, ({address})",
            "li {done}, 1", ".balign 4", "1: csrw stvec, {usual}",
            usual = out(reg) _, done = out(reg) is_done, address = in(reg) address, options(nostack));
    }
    is_done != 0
}

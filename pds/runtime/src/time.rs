//! The system counter, and the EL1 physical timer.

use core::arch::asm;

/// The counter, in ticks since power-on.
pub fn now() -> u64 {
    let ticks;
    // SAFETY: reading the counter has no effect.
    unsafe { asm!("isb", "mrs {}, cntpct_el0", out(reg) ticks, options(nomem, nostack)) };
    ticks
}

/// The number of ticks in a time.
pub fn ticks(microseconds: u64) -> u64 {
    let frequency: u64;
    // SAFETY: as for `now`.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) frequency, options(nomem, nostack)) };
    let whole = (microseconds / 1_000_000).saturating_mul(frequency);
    whole.saturating_add(microseconds % 1_000_000 * frequency / 1_000_000)
}

/// Asserts the timer's interrupt from `time` on. Only the PD that receives it may call this.
pub fn set_alarm(time: u64) {
    // SAFETY: the timer has no effect on memory.
    unsafe {
        asm!("msr cntp_cval_el0, {}", "msr cntp_ctl_el0, {}", "isb", in(reg) time, in(reg) 1u64,
            options(nomem, nostack));
    }
}

/// Marks a turn of a loop that waits for another core.
pub fn pause() {
    // SAFETY: the instruction is only a hint.
    unsafe { asm!("yield", options(nomem, nostack)) }
}

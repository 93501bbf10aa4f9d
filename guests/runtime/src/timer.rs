//! The virtual counter, and this core's virtual timer.

use core::time::Duration;

use crate::{read_register, write_register};

/// The timer's INTID.
pub const LINE: u32 = 27;

const NANOSECONDS: u128 = 1_000_000_000;

/// The counter, in ticks.
pub fn now() -> u64 {
    read_register!("cntvct_el0")
}

fn frequency() -> u128 {
    read_register!("cntfrq_el0").into()
}

/// Converts a time to ticks.
pub fn ticks(time: Duration) -> u64 {
    (time.as_nanos() * frequency() / NANOSECONDS) as u64
}

/// Converts ticks to nanoseconds.
pub fn nanoseconds(ticks: u64) -> u64 {
    (u128::from(ticks) * NANOSECONDS / frequency()) as u64
}

/// Has the timer hold its line high from the tick `deadline` on.
pub fn set(deadline: u64) {
    write_register!("cntv_cval_el0", deadline);
    write_register!("cntv_ctl_el0", 1);
}

/// Turns the timer off, which drops its line.
pub fn stop() {
    write_register!("cntv_ctl_el0", 0);
}

/// Calls `attempt` until it has a result, or until `patience` has run out.
pub fn poll<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = now() + ticks(patience);
    loop {
        // The clock is read first, so a core that was held up still gets one more attempt.
        let expired = now() >= deadline;
        let result = attempt();
        if result.is_some() || expired {
            return result;
        }
        // SAFETY: a hint. It lets other cores run where QEMU runs them in turn.
        unsafe { core::arch::asm!("yield", options(nomem, nostack)) };
    }
}

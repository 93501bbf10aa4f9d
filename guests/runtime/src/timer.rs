//! The counter, and this core's timer: on Arm, the virtual ones.

use core::time::Duration;

use crate::arch;

/// The timer's line.
pub const LINE: u32 = arch::TIMER_LINE;

const NANOSECONDS: u128 = 1_000_000_000;

/// The counter, in ticks.
pub fn now() -> u64 {
    arch::now()
}

fn frequency() -> u128 {
    arch::frequency().into()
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
    arch::set_timer(Some(deadline));
}

/// Turns the timer off, which drops its line.
pub fn stop() {
    arch::set_timer(None);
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
        arch::relax();
    }
}

//! The system counter, and a timer.

use crate::arch;
pub use crate::arch::{now, pause, set_alarm};

/// The number of ticks in a time.
pub fn ticks(microseconds: u64) -> u64 {
    let frequency = arch::frequency();
    let whole = (microseconds / 1_000_000).saturating_mul(frequency);
    whole.saturating_add(microseconds % 1_000_000 * frequency / 1_000_000)
}

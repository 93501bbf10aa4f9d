//! The system counter, and a timer.

use septum_protocols::extension::ALARM;

use crate::arch;
pub use crate::arch::{now, pause, set_alarm};

/// Has the embedded kernel notify the PD once, at `time`. The PD needs a capability for that.
pub fn wake_at(time: u64) {
    arch::system_call(ALARM, [time, 0, 0, 0, 0, 0], 0);
}

/// The number of ticks in a time.
pub fn ticks(microseconds: u64) -> u64 {
    let frequency = arch::frequency();
    let whole = (microseconds / 1_000_000).saturating_mul(frequency);
    whole.saturating_add(microseconds % 1_000_000 * frequency / 1_000_000)
}

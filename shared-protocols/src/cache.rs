//! The cache PD: its table, and its calls to the embedded kernel.
//!
//! Each core of a partition that has `bandwidth` has one. It holds a
//! [`crate::boot::cap::COUNTER`] for that core's performance counter.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The PD's priority: above the broker, which it makes wait.
pub const PRIORITY: u8 = crate::wiring::health::PRIORITY;
/// The channel on which it invokes the counter, and hears of an overflow.
pub const COUNTER: usize = 0;

/// The fewest events that a core may have in a period. The PD's own work takes some of them.
pub const LEAST_EVENTS: u64 = 1000;
/// The most. With what one period may pass on to the next, they stay below half a 32-bit counter.
pub const MOST_EVENTS: u64 = 1_000_000_000;

/// A core's budget.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Budget {
    /// The number of the event that is counted.
    pub event: u64,
    /// How many of them a period allows.
    pub events: u64,
    /// In microseconds.
    pub period: u64,
}

/// The invocation labels of a counter. It counts at EL0 and EL1.
pub mod label {
    /// Starts to count the event in the first word, and enables the interrupt.
    pub const START: u64 = 0x90;
    /// Has the counter overflow after the first word's number of events, and keeps this core's
    /// [`crate::boot::flag::REGULATED`] threads from running until the time in the second.
    pub const GRANT: u64 = 0x91;
    /// Replies with the number of events since the overflow.
    pub const READ: u64 = 0x92;
}

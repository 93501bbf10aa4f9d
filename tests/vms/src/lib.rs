//! How `jailer`, a hypervisor, gives orders to `tenant`, its VM.
//!
//! The VM calls [`EXTENSION`] with its last answer for the function, and a secret in every other
//! register. The call's result is the next order.

#![no_std]

/// No extension has this number, so a call of it has no arguments.
pub const EXTENSION: usize = 0x5445_4e54;

/// Answers how many of its registers and words of memory have been changed.
pub const DAMAGE: usize = 0;
/// Shares its second spare page, and registers the clock's line.
pub const SET_UP: usize = 1;
/// Answers the first eight bytes of its measurement.
pub const MEASURE: usize = 2;
/// Answers the cause of the interrupt that it can take, above the source that it can claim. It ends that one.
pub const CLAIM: usize = 3;
/// Has the clock interrupt.
pub const RING: usize = 4;
/// Keeps its secrets in its registers for as long as the shared page starts with no 0.
pub const SPIN: usize = 5;

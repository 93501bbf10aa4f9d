//! A core's cyclic schedule, as the tool gives it to the embedded kernel.
//!
//! Times are in microseconds. Every core's periods are counted from the counter's zero, so they
//! start together with no word between the cores, and a guest can tell where it is from the time.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::boot::{LINES, MAX_THREADS, Owner};

/// The most windows of a core.
pub const MAX_WINDOWS: usize = 64;
/// The most [`Domain`]s of a core.
pub const MAX_DOMAINS: usize = 20;
/// The kernel starts nothing long this near to the end of a window.
pub const MARGIN: u64 = 5;
/// In place of a thread's index: there is none.
pub const NOBODY: u8 = u8::MAX;

/// A core's schedule.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The length of the cycle.
    pub period: u32,
    /// The domain that gets the time which others leave unused, or 0.
    pub background: u16,
    /// Nonzero if each change of domain empties the core's own caches and predictors.
    pub flushes: u16,
    /// The windows in order. The rest end with the period, and are the first domain's.
    pub slots: [Slot; MAX_WINDOWS + 1],
    /// The first has the time that is in no window.
    pub domains: [Domain; MAX_DOMAINS],
}

/// A window. It starts where the one before it ends.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Slot {
    /// From the start of the period.
    pub end: u32,
    /// Whose it is.
    pub domain: u16,
    /// Who is notified of its start.
    pub listener: Owner,
}

/// The threads of a core that have the same windows, and what goes with them.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Domain {
    /// The core's other threads, as bits by rank.
    pub outside: u64,
    /// The threads of its other domains, with their fellows on other cores, as bits by index.
    pub closed: [u64; MAX_THREADS / 64],
    /// The lines of its threads, as bits.
    pub lines: [u32; LINES / 32],
    /// The words of those that are not zero, as bits.
    pub words: u32,
    /// Who is notified of its vCPU's virtual and physical timer.
    pub timers: [Owner; 2],
    /// The index of its vCPU, or [`NOBODY`].
    pub vcpu: u8,
    /// That of the PD which keeps it to its bandwidth.
    pub regulator: u8,
    /// Nonzero if the background gets the time that it leaves unused.
    pub lends: u8,
    /// What a trace calls it.
    pub tag: u8,
    /// Zeros.
    pub padding: [u8; 4],
}

impl Table {
    /// The window that a time is in, and when that ends.
    pub fn at(&self, time: u64) -> Option<(&Slot, u64)> {
        let offset = time.checked_rem(self.period.into())?;
        let passed = (self.slots).partition_point(|slot| u64::from(slot.end) <= offset);
        let slot = self.slots.get(passed)?;
        Some((slot, time - offset + u64::from(slot.end)))
    }
}

const _: () = assert!(size_of::<Table>() as u64 <= crate::PAGE);

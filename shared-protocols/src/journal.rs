//! What health has to report, as numbers. `pds/reports` puts them into words.

use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, fence};

use zerocopy::{FromBytes, KnownLayout};

use crate::atomics::atomics;
use crate::numbered;

/// The number of events that are kept.
pub const EVENTS: usize = 511;
/// The number of words in one, after its head.
pub const WORDS: usize = 7;

numbered! {
    /// What has happened, and what the words of its event are. From [`Self::Faulted`] on it is a fault.
    pub enum Kind: u8 {
        /// The index of a [`crate::status::Cause`], a [`Reason`] or 0, the vCPU, its pc, the
        /// [detail](crate::status::Stop::detail), and the slot that the guest came from.
        Stopped = 1,
        /// The same, and then the number of aborts.
        Aborted = 2,
        /// The next few [registers](crate::operation::Registers) of the vCPU of the last stop.
        Registers = 3,
        /// The milliseconds until then.
        Restarting = 4,
        /// It was asked to start, and never will.
        Retired = 5,
        /// It was asked to start, and runs.
        Running = 6,
        /// Its start waits for its devices.
        Draining = 7,
        /// Those recorded, delivered and refused.
        Counts = 8,
        /// The index of a [`crate::status::Refusal`], and their number.
        Refused = 9,
        /// Its broker has taken its counts with it.
        NoCounts = 10,
        /// The words of its steward's [`crate::operation::Request::Note`].
        Note = 11,
        /// As [`Self::Stopped`].
        Faulted = 32,
        /// A PD's pc.
        Crashed = 33,
        /// A back end gives no sign of life.
        Stalled = 34,
        /// The index of a [`crate::status::Lack`].
        Lacks = 35,
        /// The index of a [`crate::status::Trouble`], its address, and the bytes of the device's name.
        Dma = 36,
    }
}

impl Kind {
    /// Whether such an event counts as a fault.
    pub fn is_fault(self) -> bool {
        self.number() >= Self::Faulted.number()
    }
}

numbered! {
    /// Why health stops a guest.
    pub enum Reason: u8 {
        /// It is asked to.
        Pause = 1,
        /// It is asked to start it afresh.
        Restart = 2,
        /// The guest is never to run again.
        PowerOff = 3,
        /// The guest has not fed its watchdog.
        Watchdog = 4,
        /// Its VMM owes something for too long.
        VmmStalled = 5,
        /// One of its devices has strayed.
        StrayDma = 6,
        /// It is on trial, and has not confirmed in time.
        Unconfirmed = 7,
    }
}

/// The latest events. Only health writes it.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Journal {
    /// The number of faults of guests and PDs so far.
    pub faults: AtomicU32,
    /// Nonzero once health has decided to power the board off.
    pub finished: AtomicU32,
    /// The number of events ever written.
    pub written: AtomicU64,
    /// The number of times that health has caught up with every broker.
    pub reviews: AtomicU64,
    /// Event `n` is at `n % EVENTS`. From its lowest byte up, the head has its [`Kind`], its subject's
    /// number as health's child, and the milliseconds since the counter started.
    pub events: [[AtomicU64; 1 + WORDS]; EVENTS],
}

impl Journal {
    /// The value of `finished` once the console has sent everything, and the board may go off.
    pub const OFF: u32 = 2;

    /// Adds an event, over the oldest if need be.
    pub fn append(&self, kind: Kind, subject: u8, milliseconds: u64, words: &[u64]) {
        let written = self.written.load(Relaxed);
        let head = u64::from(kind.number()) | u64::from(subject) << 8 | milliseconds << 16;
        let words = [head].into_iter().chain(words.iter().copied());
        // A reader that sees any new word also sees the count by which it knows the old ones for lost.
        fence(Release);
        for (place, word) in self.events[written as usize % EVENTS].iter().zip(words) {
            place.store(word, Relaxed);
        }
        self.faults.fetch_add(kind.is_fault().into(), Relaxed);
        self.written.store(written + 1, Release);
    }
}

atomics!(for Journal: faults, finished, written, reviews, events);

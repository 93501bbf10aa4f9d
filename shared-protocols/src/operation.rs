//! What health, a broker and a steward share for updates and dumps.
//!
//! A guest is loaded from a **slot**. Slot 0 has the images that the system was built with. A partition
//! with `<update>` has two more, which its steward fills.

use core::sync::atomic::AtomicU64;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::atomics::atomics;
use crate::config::{MAX_SEGMENTS, Segment};
use crate::numbered;
use crate::wiring::MAX_VCPUS;

/// The number of words in [`Registers`].
pub const REGISTERS: usize = crate::sel4::context::WORDS + 5;

/// A vCPU's context, in seL4's order. After [`crate::sel4::context::WORDS`] come `SP_EL1`, `SCTLR_EL1`,
/// `TCR_EL1`, `TTBR0_EL1` and `TTBR1_EL1`; or on RISC-V `satp`.
pub type Registers = [u64; REGISTERS];

numbered! {
    /// The label of a call from a steward to health. It concerns that steward's partition.
    pub enum Request: u64 {
        /// Stop the guest.
        Stop = 1,
        /// Start it, unless it runs.
        Start = 2,
        /// Start it afresh.
        Restart = 3,
        /// Have its counts brought up to date.
        Count = 4,
        /// Restart it from the slot in the first word, on trial for the microseconds in the second.
        Try = 5,
        /// End the trial: what runs is good.
        Confirm = 6,
        /// Keep the dump as it is for the microseconds in the first word.
        Hold = 7,
        /// Put the words in the journal. They are text, padded with zeros.
        Note = 8,
    }
}

numbered! {
    /// Where a partition is in its life.
    pub enum Phase: u8 {
        /// It waits to start, or is being loaded.
        Starting = 0,
        /// Its guest runs.
        Running = 1,
        /// Its guest is being stopped.
        Stopping = 2,
        /// It has been stopped, and may be started.
        Stopped = 3,
        /// It has ended by itself, and may be started.
        Ended = 4,
        /// It will never run again.
        Retired = 5,
    }
}

/// What health says of a partition, in one word.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Progress {
    /// Its [`Phase`].
    pub phase: u8,
    /// Whether its broker has an order to carry out.
    pub is_busy: u8,
    /// Whether the broker is to take a dump before it does so.
    pub dumps: u8,
    /// The slot that its guest comes from, or else [`Self::good`].
    pub slot: u8,
    /// The slot of the last guest that was not on trial.
    pub good: u8,
    /// The slot that is to be tried at the next start, or 0.
    pub next: u8,
    /// The number of its faults, which wraps.
    pub faults: u16,
}

/// This lies at [`Self::OFFSET`] from a partition's [`crate::status::Status`].
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Operation {
    /// Health's [`Progress`].
    pub progress: AtomicU64,
    /// From the broker: the [`Registers`] of the vCPU of the last stop.
    pub registers: [AtomicU64; REGISTERS],
}

impl Operation {
    /// Where it is in the page.
    pub const OFFSET: u64 = 0x400;
}

/// How a guest is loaded and started. Slots 1 and 2 each begin with one.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Boot {
    /// Its first instruction.
    pub entry: u64,
    /// Its device tree.
    pub device_tree: u64,
    /// What to load, from the start of the slot.
    pub segments: [Segment; MAX_SEGMENTS],
}

/// What a dump has beside the copy of the RAM. Only the broker writes it.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Notes {
    /// Twice the number of dumps, and 1 more while one is being taken.
    pub sequence: AtomicU64,
    /// The vCPU that was at fault.
    pub vcpu: AtomicU64,
    /// Each vCPU's [`Registers`].
    pub registers: [[AtomicU64; REGISTERS]; MAX_VCPUS],
}

atomics!(for Operation: progress, registers);
atomics!(for Notes: sequence, vcpu, registers);

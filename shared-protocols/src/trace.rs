//! The records that the traced builds of the broker and the kernel leave for `septum trace`.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use zerocopy::{FromBytes, KnownLayout};

use crate::atomics::atomics;

/// The size of a [`Ring`].
pub const RING_SIZE: u64 = 4 << 20;
/// The number of records that it keeps.
pub const RECORDS: usize = RING_SIZE as usize / 16 - 1;
/// Where a broker finds its ring.
pub const BROKER_RING: u64 = 0x7_0000_0000;
/// The offset in the kernel's status page of each core's ring's physical address, or of 0.
pub const KERNEL_RINGS: u64 = crate::PAGE - 8 * crate::boot::MAX_CORES as u64;

/// What a record says, with the meaning of its detail.
pub mod kind {
    /// A physical interrupt has reached the kernel: the line.
    pub const INTERRUPT: u8 = 1;
    /// A line has become pending in the broker: the line.
    pub const RECORDED: u8 = 2;
    /// It has been put before the guest: the line.
    pub const INJECTED: u8 = 3;
    /// A request of the VMM was refused: the index of a [`crate::status::Refusal`].
    pub const REFUSED: u8 = 4;
    /// A child has faulted: the fault's label, above 40 bits of its address or syndrome.
    pub const EXIT: u8 = 5;
    /// The guest has been loaded, and starts.
    pub const STARTED: u8 = 6;
    /// It has stopped: the index of a [`crate::status::Cause`].
    pub const STOPPED: u8 = 7;
    /// The kernel has given its core to a domain of the schedule: one more than its partition, or 0.
    pub const TENANT: u8 = 8;
}

/// The latest records of one writer. Each is a time, then a kind, a vCPU and 48 bits of detail.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Ring {
    /// The number of records ever written.
    pub written: AtomicU64,
    /// The counter's frequency, if the writer is a broker.
    pub frequency: AtomicU64,
    /// Record `n` is at `n % RECORDS`.
    pub records: [[AtomicU64; 2]; RECORDS],
}

impl Ring {
    /// Appends a record.
    #[inline]
    pub fn push(&self, time: u64, kind: u8, vcpu: usize, detail: u64) {
        let written = self.written.load(Relaxed);
        let [when, what] = &self.records[written as usize % RECORDS];
        when.store(time, Relaxed);
        what.store(
            u64::from(kind) | (vcpu as u64 & 0xff) << 8 | detail << 16,
            Relaxed,
        );
        self.written.store(written + 1, Relaxed);
    }
}

atomics!(for Ring: written, frequency, records);

//! The data that calls return.

use septum_protocols::config::{MAX_BANKS, Window};
use septum_protocols::operation::{Phase, Registers};
use septum_protocols::wiring::MAX_VCPUS;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// What a partition runs. Whoever may change that may also see it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Standing {
    /// The number of its [`Phase`].
    pub phase: u64,
    /// The number of times that its guest has started.
    pub starts: u64,
    /// The version of the guest that runs, or would run next.
    pub version: u64,
    /// That of the last good one. The two differ during a trial.
    pub good_version: u64,
}

impl Standing {
    /// Where it is in its life.
    pub fn phase(&self) -> Phase {
        Phase::from_number(self.phase as u8).unwrap_or(Phase::Retired)
    }

    /// Whether an update has been accepted, and is neither confirmed nor rolled back.
    pub fn is_on_trial(&self) -> bool {
        self.version != self.good_version
    }
}

/// A partition's state.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Status {
    /// What it runs.
    pub standing: Standing,
    /// [`crate::Mailbox::changes`], as of this answer.
    pub changes: u64,
    /// The number of its guests' faults.
    pub faults: u64,
    /// When the last one was, in milliseconds since the board's counter started.
    pub fault_time: u64,
    /// The version of the guest that had it.
    pub fault_version: u64,
    /// The number of dumps that have been taken. Only the last is kept.
    pub dumps: u64,
    /// Events that made a line pending. The counts are at most 100 ms old.
    pub recorded: u64,
    /// Those put before the guest.
    pub delivered: u64,
    /// The VMM's requests that were refused.
    pub refused: u64,
}

/// What a guest runs on.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Machine {
    /// Whether it is RISC-V, and not AArch64.
    pub is_riscv: u64,
    /// The number of vCPUs.
    pub vcpus: u64,
    /// The banks of its RAM, and then empty ones. In a dump each follows the last.
    pub banks: [Window; 1 + MAX_BANKS],
}

impl Machine {
    /// The size of its RAM.
    pub fn ram_size(&self) -> u64 {
        (self.banks.iter()).fold(0, |sum, bank| sum.saturating_add(bank.size))
    }
}

/// A dump, apart from its RAM.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Dump {
    /// Its number, from 1.
    pub number: u64,
    /// The vCPU that was at fault.
    pub vcpu: u64,
    /// What the guest ran on.
    pub machine: Machine,
    /// Each vCPU's.
    pub registers: [Registers; MAX_VCPUS],
}

//! What a broker and a firmware monitor are told of newer harts, beside their usual tables.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::cove;

/// Where a broker maps its [`BrokerExtras`].
pub const BROKER_EXTRAS: u64 = super::PLIC_WINDOW - 0x20_0000;
/// Where it maps the [`cove::Devices`].
pub const VM_DEVICES: u64 = BROKER_EXTRAS + 0x10_0000;
/// The most [`Event`]s.
pub const MAX_EVENTS: usize = 32;

/// The rest of a broker's table. All zeros is that of a partition with a PLIC and nothing more.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct BrokerExtras {
    /// With an APLIC: the IMSIC files of each hart, with that for S-mode. Otherwise 0.
    pub files: u64,
    /// The guest's performance counters, as `mcounteren` numbers them.
    pub counters: u64,
    /// Whether those from 3 up can interrupt, and count in chosen modes: Sscofpmf.
    pub has_overflow: u64,
    /// Nonzero if it takes turns with others on several harts: see [`super::CONTEXT`].
    pub shares_harts: u64,
    /// What they can count.
    pub events: [Event; MAX_EVENTS],
    /// The devices of confidential VMs.
    pub devices: [cove::Device; cove::MAX_DEVICES],
}

/// One of the SBI's events.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Event {
    /// Its `event_idx`.
    pub index: u32,
    /// The counters that can count it, as bits.
    pub counters: u32,
    /// Its value of `mhpmevent`.
    pub selector: u64,
}

/// The rest of a monitor's table, which follows the [`crate::firmware::Monitor`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct MonitorExtras {
    /// How many of the [`crate::firmware::PMP_ENTRIES`] the hart lacks.
    pub missing_entries: u64,
    /// With IMSICs: the address of the first vCPU's virtual file for M-mode. Otherwise 0.
    pub files: u64,
    /// Whether Septum answers the guest's calls for performance counters.
    pub has_counters: u64,
    /// The CSRs of the guest's extensions that firmware expects. They read as 0. The rest is 0.
    pub idle_csrs: [u16; 24],
    /// The devices of confidential VMs.
    pub devices: [cove::Device; cove::MAX_DEVICES],
}

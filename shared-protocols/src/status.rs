//! Between health, a broker and the `iommu` PD. Each writes its own fields, then notifies the other.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use zerocopy::{FromBytes, KnownLayout};

use crate::atomics::atomics;
use crate::numbered;

/// Defines an enum that travels as a number, with the words for each variant.
macro_rules! worded {
    ($(#[$doc:meta])* $name:ident { $($variant:ident => $words:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = $words] $variant,)*
        }

        impl $name {
            /// Every variant, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// How reports word it.
            pub fn words(self) -> &'static str {
                match self {
                    $(Self::$variant => $words,)*
                }
            }
        }
    };
}

worded! {
    /// Why a broker refused a request. The VMM is at fault in every case.
    Refusal {
        NotOwned => "not owned",
        NeverRaised => "never raised",
        Overtakes => "overtakes a more urgent line",
        Reorders => "overtakes an older line",
        NoRoom => "no free list register",
        NotEmulated => "not an emulated line",
        NoSuchExit => "no such exit",
        FalseAnswer => "false answer",
        Malformed => "malformed",
    }
}

worded! {
    /// Why a guest stopped.
    Cause {
        Ordered => "stopped",
        PoweredOff => "powered off",
        Reset => "reset itself",
        StrayRead => "stray read",
        StrayWrite => "stray write",
        StrayFetch => "stray instruction fetch",
        Undecodable => "device access that cannot be emulated",
        Trap => "unsupported instruction",
        VmmCrashed => "VMM crashed",
        FirmwareCrashed => "firmware crashed",
        FirmwarePmp => "firmware's PMP does not fit the hardware's",
        FirmwareEntry => "firmware entered the guest unasked",
        MonitorCrashed => "firmware monitor crashed",
    }
}

worded! {
    /// What the `iommu` PD has found wrong with a device.
    Trouble {
        StrayRead => "stray DMA read",
        StrayWrite => "stray DMA write",
        NoIommu => "the IOMMU is absent, unsuitable or stuck",
        NoDevice => "PCI has no such device as the board file describes",
    }
}

worded! {
    /// Why the IOMMU cannot be used.
    Flaw {
        Absent => "nothing answers at its address",
        NoTranslation => "it lacks the stage of translation, or the format of tables, that Septum uses",
        TooSmall => "it has too few streams, contexts, queue entries or address bits",
        NoWire => "it cannot interrupt by wire",
        Locked => "it ignores a setting, which firmware may have locked",
        Stuck => "it has not finished a command in time",
    }
}

worded! {
    /// Why a driver cannot serve. It says so in the upper half of its pulse, counting from 1.
    Lack {
        Silent => "its device does not answer, or has no medium",
        Short => "a disk's range goes past the end of its medium",
    }
}

impl Trouble {
    /// Whether a restart would not help.
    pub fn is_final(self) -> bool {
        matches!(self, Self::NoIommu | Self::NoDevice)
    }
}

numbered! {
    /// What health can ask of a broker.
    pub enum Order: u32 {
        /// Load a guest that is stopped, and start it.
        Start = 1,
        /// Stop the guest.
        Stop = 2,
        /// Bring the counts up to date.
        Count = 3,
    }
}

/// The numbers of each [`Order`].
#[deprecated = "use `Order`"]
pub mod order {
    /// Load a guest that is stopped, and start it.
    pub const START: u32 = 1;
    /// Stop the guest.
    pub const STOP: u32 = 2;
    /// Bring the counts up to date.
    pub const COUNT: u32 = 3;
}

/// One partition's state.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Status {
    /// Health's latest [`Order`]. It gives one at a time.
    pub order: AtomicU32,
    /// The number of orders that health has given.
    pub ordered: AtomicU32,
    /// The number that the broker has carried out.
    pub obeyed: AtomicU32,
    /// The number of times that the guest has started.
    pub starts: AtomicU32,
    /// The number of times that it has stopped. [`Self::stop`] describes the last.
    pub stops: AtomicU32,
    /// The counter's value when the guest started or last fed its watchdog.
    pub fed_at: AtomicU64,
    /// The broker's [`Alarm`].
    pub alarm: AtomicU64,
    /// The last stop.
    pub stop: Stop,
    /// As of the last order or stop, over all of the guest's lives.
    pub counts: Counts,
    /// Its devices that do DMA.
    pub dma: Dma,
}

/// The time at which a PD that has no timer wants health to notify it, or 0.
#[derive(Clone, Copy, Debug)]
pub struct Alarm<'a>(pub &'a AtomicU64);

impl Alarm<'_> {
    /// Has it ring at `time` or before, and says whether health must be notified of that. Whoever
    /// is woken too early sets it again.
    pub fn set(self, time: u64) -> bool {
        // Health clears it before it notifies, so one that is set will still ring.
        let set = self.0.load(SeqCst);
        let is_sooner = set == 0 || time < set;
        if is_sooner {
            self.0.store(time.max(1), SeqCst);
        }
        is_sooner
    }

    /// For health: calls `notify` if the time has come, and returns the time if it has yet to.
    pub fn ring(self, now: u64, notify: impl FnOnce()) -> Option<u64> {
        match self.0.load(SeqCst) {
            0 => return None,
            later if later > now => return Some(later),
            _ => self.0.store(0, SeqCst),
        }
        notify();
        None
    }
}

/// Between the `iommu` PD and health.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Dma {
    /// Whether the devices that the partition has for good are all cut off and idle. For a driver:
    /// whether its devices are open.
    pub ready: AtomicU32,
    /// Set by health when the broker has crashed, and so cannot have them cut off. For a driver: when
    /// it has stopped that; the `iommu` PD clears this once it has taken the devices back.
    pub abandoned: AtomicU32,
    /// A [`Trouble`], counted from 1. Health clears it when it has read what follows.
    pub trouble: AtomicU32,
    /// The device's name.
    pub device: [AtomicU8; crate::config::NAME_SIZE],
    /// The address that it gave, or with [`Trouble::NoIommu`] the index of a [`Flaw`].
    pub address: AtomicU64,
}

/// Where and why a guest stopped.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Stop {
    /// The index of a [`Cause`].
    pub cause: AtomicU32,
    /// The vCPU that was at fault.
    pub vcpu: AtomicU32,
    /// Its program counter, or the crashed VMM's.
    pub pc: AtomicU64,
    /// The address that it touched, or the syndrome of a trap. After a power-off, 1 if the guest has
    /// given a failure as its reason.
    pub detail: AtomicU64,
}

/// The accesses for which a guest has been given an abort. This lies at [`Strays::OFFSET`] from its
/// [`Status`]. Nobody is notified: health looks when it polls, which bounds the rate of its reports.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Strays {
    /// Their number since health last cleared this.
    pub count: AtomicU64,
    /// The first of them.
    pub first: Stop,
}

impl Strays {
    /// Where it is in the page.
    pub const OFFSET: u64 = 0x800;
}

/// A broker's counts.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Counts {
    /// Events that made a line pending.
    pub recorded: AtomicU64,
    /// Events put before the guest, and not taken back.
    pub delivered: AtomicU64,
    /// Refused requests, by [`Refusal`].
    pub refused: [AtomicU64; Refusal::ALL.len()],
}

atomics!(for Status: order, ordered, obeyed, starts, stops, fed_at, alarm, stop, counts, dma);
atomics!(for Dma: ready, abandoned, trouble, device, address);
atomics!(for Strays: count, first);
atomics!(for Stop: cause, vcpu, pc, detail);
atomics!(for Counts: recorded, delivered, refused);

//! Confidential VMs: the calls of the CoVE extensions that Septum has, and what a partition's
//! monitors share with its broker for them. Names are those of the CoVE specification's SBI chapter.

#![allow(missing_docs, reason = "the names are the specification's")]

use core::sync::atomic::AtomicU64;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::config::{MAX_RESET_WRITES, QuiesceWrite, Window};

pub use super::sbi::{COVG, COVH, COVI};

// COVH: the hypervisor's calls.
pub const GET_TSM_INFO: u64 = 0;
pub const CONVERT_PAGES: u64 = 1;
pub const RECLAIM_PAGES: u64 = 2;
pub const GLOBAL_FENCE: u64 = 3;
pub const LOCAL_FENCE: u64 = 4;
pub const PROMOTE_TO_TVM: u64 = 7;
pub const DESTROY_TVM: u64 = 8;
pub const ADD_TVM_SHARED_PAGES: u64 = 13;
pub const RUN_TVM_VCPU: u64 = 15;

// COVI: its call for interrupts.
pub const INJECT_TVM_CPU: u64 = 7;

// COVG: the VM's calls.
pub const ADD_MMIO_REGION: u64 = 0;
pub const REMOVE_MMIO_REGION: u64 = 1;
pub const SHARE_MEMORY_REGION: u64 = 2;
pub const UNSHARE_MEMORY_REGION: u64 = 3;
pub const ALLOW_EXTERNAL_INTERRUPT: u64 = 4;
pub const DENY_EXTERNAL_INTERRUPT: u64 = 5;
pub const READ_MEASUREMENT: u64 = 10;
/// Septum's own: gives the source that has been injected, or 0.
pub const CLAIM: u64 = 0x800;
/// Septum's own: lets a source that has been claimed come again.
pub const COMPLETE: u64 = 0x801;

/// The memory through which a hart's hypervisor and its monitor pass registers.
pub mod nacl {
    pub const EXTENSION: u64 = 0x4e41_434c;
    pub const PROBE_FEATURE: u64 = 0;
    pub const SET_SHMEM: u64 = 1;
    pub const SIZE: u64 = 0x3000;

    /// The offset of a general register.
    pub const fn gpr(number: usize) -> u64 {
        8 * number as u64
    }

    /// That of a CSR of H.
    pub const fn csr(number: u16) -> u64 {
        0x1000 + 8 * (number >> 10 << 8 | number & 0xff) as u64
    }
}

/// Where a monitor maps the [`Devices`].
pub const DEVICES: u64 = crate::firmware::SHARED + 0x8_0000;
/// The most VMs of a partition.
pub const MAX_VMS: usize = 4;
/// The most devices that a partition keeps for them.
pub const MAX_DEVICES: usize = 8;
/// The size of a measurement, which is a SHA-384.
pub const MEASUREMENT_SIZE: usize = 48;

/// A device that only a confidential VM can have, as a broker's and a monitor's tables list it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Device {
    /// Its pages. They are empty if there is no such device.
    pub pages: Window,
    /// Its line, or 0.
    pub source: u32,
    /// The broker's channel for that.
    pub channel: u32,
    /// What resets it between VMs.
    pub reset: [QuiesceWrite; MAX_RESET_WRITES],
}

/// Who has which [`Device`]. It has a page of its own.
#[derive(Debug, Default, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Devices {
    /// The VM that has each, or 0. A monitor sets it, and the broker clears it after the reset.
    pub owners: [AtomicU64; MAX_DEVICES],
    /// Those whose line is injected, as bits. The broker sets one, and a monitor takes it.
    pub listed: AtomicU64,
}

crate::atomics::atomics!(for Devices: owners, listed);

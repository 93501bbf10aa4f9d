//! The `iommu` PD's tables, and what brokers ask of it. Its reports are in [`crate::status::Dma`].

use core::sync::atomic::AtomicU32;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::atomics::atomics;
pub use crate::calls::dma as call;
use crate::config::{Kernel, MAX_RESET_WRITES, NAME_SIZE, QuiesceWrite, Window};
use crate::wiring::MAX_PARTITIONS;

/// The most devices that do DMA in a system.
pub const MAX_DEVICES: usize = 32;
/// In place of a stream or a slot.
pub const NONE: u32 = u32::MAX;

/// How the tool connects the PD, which is health's child.
pub mod wiring {
    /// Its priority: above the brokers, which call it.
    pub const PRIORITY: u8 = 254;
    /// Its channel to the broker of partition `n` is `n`. This one leads to health.
    pub const HEALTH: usize = 32;
    /// The channel of the IOMMU's interrupt.
    pub const IRQ: usize = 33;
    /// A word that follows its table. The numbers after the last partition's go to PDs that own devices,
    /// and it has those as bits.
    pub const DRIVERS: u64 = crate::wiring::CONFIG + size_of::<super::Table>() as u64;
    /// The [`super::Placed`], read-only.
    pub const PLACED: u64 = 0x1010_0000;
    /// Partition `n`'s [`crate::status::Status`] is at `STATUS + n * STRIDE`.
    pub const STATUS: u64 = 0x2000_0000;
    /// Its [`super::Headers`] are at `HEADERS + n * STRIDE`. Its VMM reads them at `HEADERS`.
    pub const HEADERS: u64 = 0x3000_0000;
    /// The configuration space of PCI bus 0.
    pub const PCI: u64 = 0x4000_0000;
    /// The IOMMU's registers.
    pub const REGISTERS: u64 = 0x5000_0000;
    /// The page of [`super::Mpus::violations`].
    pub const VIOLATIONS: u64 = 0x5800_0000;
    /// Zeroed RAM for the IOMMU's queues and its table of streams.
    pub const MEMORY: u64 = 0x6000_0000;
    /// The devices' registers are mapped from here up.
    pub const DEVICES: u64 = 0x1_0000_0000;
}

/// Values of [`Table::kind`]. With 0, the PD only looks after PCI.
pub mod kind {
    /// Arm's SMMUv3.
    pub const SMMUV3: u32 = 1;
    /// The RISC-V IOMMU.
    pub const RISCV: u32 = 3;
    /// The PolarFire SoC's MPUs.
    pub const MPU: u32 = 4;
    /// Arm's MMU-500.
    pub const SMMU500: u32 = 2;
}

/// The PD's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The kernel.
    pub kernel: Kernel,
    /// See [`kind`].
    pub kind: u32,
    /// The number of bits in the highest stream's number.
    pub stream_bits: u32,
    /// The devices. An unused entry has no `users`.
    pub devices: [Device; MAX_DEVICES],
    /// For [`kind::MPU`].
    pub mpus: Mpus,
}

/// What takes the place of translation tables where each master has an MPU.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Mpus {
    /// The address of the register that has a bit for each master with a violation.
    pub violations: u64,
    /// By master: how many entries it has.
    pub counts: [u8; 16],
    /// By partition: the entries that grant its memory.
    pub entries: [[u64; 16]; MAX_PARTITIONS],
}

/// A device that does DMA.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Device {
    /// Its name.
    pub name: [u8; NAME_SIZE],
    /// The partitions that list it, as bits.
    pub users: u8,
    /// Those of them whose memory it reaches untranslated.
    pub unprotected: u8,
    /// Whether they take turns.
    pub attachable: u16,
    /// Its number at the IOMMU, or [`NONE`].
    pub stream: u32,
    /// Its slot on PCI bus 0, or [`NONE`].
    pub slot: u32,
    /// The first word of its PCI header.
    pub id: u32,
    /// Where its BARs go.
    pub bars: [Window; 6],
    /// The address of a register that shows whether a transfer is under way, or 0.
    pub busy: u64,
    /// The bits that show it.
    pub busy_mask: u64,
    /// What silences it once it is idle.
    pub quiesce: [QuiesceWrite; MAX_RESET_WRITES],
}

/// The physical addresses that the linker has chosen.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Placed {
    /// That of [`wiring::MEMORY`], which is contiguous, and aligned to the largest power of two
    /// that fits in it.
    pub memory: u64,
    /// By partition: the root of the translation tables for its devices.
    pub roots: [u64; MAX_PARTITIONS],
}

/// A copy of the start of a PCI function's configuration space, or zeros.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Header {
    /// The first 256 bytes.
    pub words: [AtomicU32; 64],
    /// What each BAR reads after all ones have been written to it.
    pub masks: [AtomicU32; 6],
}

/// The PCI functions that a partition has for good, by slot.
pub type Headers = [Header; 32];

atomics!(for Header: words, masks);

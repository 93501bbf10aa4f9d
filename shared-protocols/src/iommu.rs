//! The `iommu` PD's tables, and what brokers ask of it. Its reports are in [`crate::status::Dma`].

use core::sync::atomic::AtomicU32;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::atomics::atomics;
pub use crate::calls::dma as call;
use crate::config::{Kernel, MAX_RESET_WRITES, NAME_SIZE, QuiesceWrite, Window};

/// The most devices that do DMA in a system.
pub const MAX_DEVICES: usize = 32;
/// The most partitions and PDs that own such devices. The PD numbers only those, partitions first,
/// and calls them all partitions.
pub const MAX_OWNERS: usize = 8;
/// The most PCI bridges that lead to them.
pub const MAX_BRIDGES: usize = 32;
/// In place of a stream or a slot.
pub const NONE: u32 = u32::MAX;

/// How the tool connects the PD, which is health's child.
pub mod wiring {
    /// Its priority: above the brokers, which call it.
    pub const PRIORITY: u8 = 254;
    /// Its channel to the broker of partition `n` is `n`. This one leads to health.
    pub const HEALTH: usize = 32;
    /// Its channel to the VMM of partition `n` is `VMMS + n`, if that has functions that send messages.
    pub const VMMS: usize = super::MAX_OWNERS;
    /// The channel of the IOMMU's interrupt.
    pub const IRQ: usize = 33;
    /// A word that follows its table. The numbers after the last partition's go to PDs that own devices,
    /// and it has those as bits.
    pub const DRIVERS: u64 = crate::wiring::CONFIG + size_of::<super::Table>() as u64;
    /// The [`super::PciTree`], which follows that word.
    pub const PCI_TREE: u64 = DRIVERS + 8;
    /// The [`super::Placed`], read-only.
    pub const PLACED: u64 = 0x1010_0000;
    /// Partition `n`'s [`crate::status::Status`] is at `STATUS + n * STRIDE`.
    pub const STATUS: u64 = 0x2000_0000;
    /// Its [`super::Headers`] are at `HEADERS + n * STRIDE`. Its VMM reads them at `HEADERS`.
    pub const HEADERS: u64 = 0x3000_0000;
    /// The configuration space of PCI, from bus 0.
    pub const PCI: u64 = 0x4000_0000;
    /// The IOMMU's registers.
    pub const REGISTERS: u64 = 0x5000_0000;
    /// The page of [`super::Mpus::violations`].
    pub const VIOLATIONS: u64 = 0x5800_0000;
    /// The page of [`super::PciTree::doorbell`]. The PD only holds it for the devices.
    pub const DOORBELL: u64 = 0x5900_0000;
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
    pub entries: [[u64; 16]; MAX_OWNERS],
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
    /// The slot of PCI bus 0 in which its owner sees it, or [`NONE`].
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

/// Where the devices really are on PCI.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct PciTree {
    /// The address to which every message goes, or that of the first IMSIC file.
    pub doorbell: u64,
    /// The bits of [`Signalling::page`] that choose a file.
    pub pages: u64,
    /// The devices that signal by messages, as bits. They never use their pins.
    pub senders: u64,
    /// By device: its requester ID.
    pub ids: [u16; MAX_DEVICES],
    /// The bridges on the way to those, each before those behind it; then zeros.
    pub bridges: [Bridge; MAX_BRIDGES],
}

/// A port of PCI Express.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Bridge {
    /// What it passes on below 4 GiB, and what it may prefetch. Both are whole MiBs.
    pub windows: [Window; 2],
    /// Its requester ID.
    pub id: u32,
    /// The bus directly behind it.
    pub first_bus: u16,
    /// The highest behind it.
    pub last_bus: u16,
}

/// What a guest has written to a function's capabilities for messages. Its VMM passes that on in a
/// call, whose words are the function's slot and this.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Signalling {
    /// Message Control of MSI.
    pub control: u16,
    /// Message Data of MSI.
    pub data: u16,
    /// Message Control of MSI-X, whose messages are in a BAR.
    pub extended_control: u16,
    /// The low bits of the number of the page that MSI's Message Address names.
    pub page: u16,
}

/// The physical addresses that the linker has chosen.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Placed {
    /// That of [`wiring::MEMORY`], which is contiguous, and aligned to the largest power of two
    /// that fits in it.
    pub memory: u64,
    /// By partition: the root of the translation tables for its devices.
    pub roots: [u64; MAX_OWNERS],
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

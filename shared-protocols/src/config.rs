//! The tables that the tool writes for each PD. Flags are 0 or 1, and unused entries are zero.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::sel4::Labels;
use crate::wiring::{FIRST_PARTITIONS, MAX_PARTITIONS};

/// The most shared interrupts, of every kind, that the usual broker takes.
pub const MAX_SPIS: usize = 64;
/// The same for the wide one, which a partition gets if it needs that.
pub const MAX_WIDE_SPIS: usize = 256;
/// Whichever of those the broker is being built for.
pub const BROKER_SPIS: usize = if cfg!(feature = "wide") {
    MAX_WIDE_SPIS
} else {
    MAX_SPIS
};
/// The most memberships of shared memory in a partition.
pub const MAX_DOORBELLS: usize = 8;
/// The most pieces (ELF segments, initrd, device tree) in a guest's images.
pub const MAX_SEGMENTS: usize = 16;
/// The most banks of a guest's RAM beside the first.
pub const MAX_BANKS: usize = 7;
/// The most address ranges that a VMM emulates.
pub const MAX_EMULATED: usize = 4;
/// The most shared devices of a partition.
pub const MAX_SHARED_DEVICES: usize = 8;
/// The most back ends of such devices in a system, with the PDs that drive a device that does DMA.
pub const MAX_BACK_ENDS: usize = 16;
/// The size of a partition's name, padded with zeros.
pub const NAME_SIZE: usize = 32;

/// The kernel under a PD.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Kernel {
    /// Its invocation labels.
    pub labels: Labels,
    /// Whether this PD may use [`crate::extension`].
    pub extensions: u32,
}

/// A range of guest-physical addresses. It is empty if `size` is 0.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Window {
    /// The first address.
    pub base: u64,
    /// The number of bytes.
    pub size: u64,
}

impl Window {
    /// The offset of `address` in the window, if it is inside.
    #[inline]
    pub fn offset(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_sub(self.base)).filter(|&offset| offset < self.size)
    }
}

/// Values of [`Spi::source`].
pub mod source {
    /// A passed-through device.
    pub const DEVICE: u8 = 1;
    /// A device that the VMM emulates. These are the only lines that it may raise.
    pub const EMULATED: u8 = 2;
    /// A doorbell: always edge-triggered.
    pub const DOORBELL: u8 = 3;
    /// A device that the guest has attached. Only attestation reports list such lines.
    pub const ATTACHED: u8 = 4;
    /// A passed-through device, with a channel that it shares: see [`crate::extension::label::FIRED`].
    pub const CROWDED: u8 = 5;
}

/// One of a partition's shared interrupts.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Spi {
    /// Its identifier, 32 to 1,015: the same for the guest and the board.
    pub intid: u32,
    /// See [`source`].
    pub source: u8,
    /// Whether it is edge-triggered.
    pub edge: u8,
    /// Whether its delivery is `fast`. Doorbells and emulated lines follow the partition.
    pub fast: u8,
    /// For a device: the broker's channel for the interrupt.
    pub channel: u8,
}

/// A membership of a shared memory. The broker has one channel to each other member.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Doorbell {
    /// The page of its registers.
    pub window: Window,
    /// The channels to notify when the guest rings, as bits: none with `notify="false"`.
    pub rings: u64,
    /// The channels on which other members ring, as bits.
    pub rung_by: u64,
    /// Its interrupt, which is also listed among the [`Spi`]s.
    pub intid: u64,
}

/// Values of [`Segment::part`].
pub mod part {
    /// The guest's kernel.
    pub const KERNEL: u64 = 0;
    /// Its initrd.
    pub const INITRD: u64 = 1;
    /// Its device tree.
    pub const DEVICE_TREE: u64 = 2;
}

/// A piece of the images region to copy into the guest's zeroed RAM.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Segment {
    /// Its offset in the images region. A multiple of 16 copies fastest.
    pub source: u64,
    /// Its offset in the guest's RAM, where each bank follows the last.
    pub destination: u64,
    /// Its length.
    pub size: u64,
    /// See [`part`].
    pub part: u64,
}

/// A write that puts a passed-through device to rest when its partition stops.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct QuiesceWrite {
    /// The address of a 32-bit register in the broker's own map, from [`QUIESCE_WINDOW`] up.
    pub address: u64,
    /// The value to write.
    pub value: u64,
}

/// The most [`QuiesceWrite`]s in a partition.
pub const MAX_QUIESCE_WRITES: usize = 96;
/// The lowest address at which a broker maps the devices that it quiesces, uncached.
pub const QUIESCE_WINDOW: u64 = 0x2000_0000;

/// The most attachable devices in a partition.
pub const MAX_ATTACHABLE: usize = 8;
/// The most interrupts of an attachable device.
pub const MAX_FUNCTIONS: usize = 8;
/// The most [`QuiesceWrite`]s of an attachable device.
pub const MAX_RESET_WRITES: usize = 16;
/// The lowest address at which a broker maps the attachable devices, to reset them.
pub const ATTACHABLE_WINDOW: u64 = 0x4_0000_0000;

/// A device that the guest may attach. The guest names it by its position in the table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Attachable {
    /// The channel whose call slot holds its [`crate::boot::cap::DEVICE`]. Never 0.
    pub channel: u64,
    /// Its interrupts on the board, by function.
    pub lines: [Spi; MAX_FUNCTIONS],
    /// What resets it between owners.
    pub reset: [QuiesceWrite; MAX_RESET_WRITES],
    /// Its name in an [`crate::iommu::call`], or 0 if it does no DMA.
    pub dma: u64,
}

/// The part of a broker's table that describes the PLIC.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Plic {
    /// Its registers. The broker maps the shared ones and its harts' from `riscv::PLIC_WINDOW` up.
    pub window: Window,
    /// Whether the guest claims and completes without a trap.
    pub direct: u64,
    /// By vCPU.
    pub harts: [Hart; crate::wiring::MAX_VCPUS],
}

/// The hart under a vCPU.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Hart {
    /// Its `mhartid`, by which the guest knows it too.
    pub id: u32,
    /// Its S-mode context in the PLIC.
    pub context: u32,
}

/// A broker's table. Addresses are the guest's, unless stated.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Broker {
    /// The kernel.
    pub kernel: Kernel,
    /// The number of vCPUs.
    pub vcpus: u32,
    /// 2 or 3.
    pub gic_version: u32,
    /// Whether the timer's and the SGIs' delivery is `fast`.
    pub fast: u32,
    /// Whether to start at once, without an order from health: true for a `critical` partition,
    /// and for all if none is critical, unless it has a device that does DMA.
    pub starts_first: u32,
    /// Whether every line's delivery is `direct`.
    pub direct: u64,
    /// The number of interrupt identifiers that the distributor reports: a multiple of 32.
    pub gic_lines: u64,
    /// The distributor.
    pub distributor: Window,
    /// GICv2: the CPU interface. GICv3: the redistributors, 128 KiB for each vCPU.
    pub cpu_frames: Window,
    /// The watchdog's two pages, if it has one.
    pub watchdog: Window,
    /// What the VMM emulates.
    pub emulated: [Window; MAX_EMULATED],
    /// The first bank of RAM.
    pub ram: Window,
    /// The first instruction.
    pub entry: u64,
    /// The device tree, which the guest finds in x0.
    pub device_tree: u64,
    /// Without extensions: where the guest has [`crate::wiring::broker::LAUNCH_PAGE`].
    pub launch: u64,
    /// The VMM's first instruction, where it starts again with each new life of the guest.
    pub vmm_entry: u64,
    /// Whether the vCPUs after the first have [`crate::wiring::broker::DECOYS`].
    pub has_decoys: u32,
    /// Whether idle vCPUs may count on [`crate::status::Status::alarm`]: health's core is no other
    /// partition's, which could touch its timer and would pay for each alarm.
    pub has_alarm: u32,
    /// What to load.
    pub segments: [Segment; MAX_SEGMENTS],
    /// The shared interrupts.
    pub spis: [Spi; MAX_SPIS],
    /// The doorbells.
    pub doorbells: [Doorbell; MAX_DOORBELLS],
    /// What to write, in order, when the partition stops: from each device's entry in the board file.
    pub quiesce: [QuiesceWrite; MAX_QUIESCE_WRITES],
    /// The channel to its attestation PD, as a bit, or 0 without `measure="true"`.
    pub attest: u64,
    /// The calls that the guest may make to the board's firmware.
    pub eemi: crate::eemi::Table,
    /// The devices that the guest may attach.
    pub attachable: [Attachable; MAX_ATTACHABLE],
    /// The channel to the `iommu` PD, or 0 if no device of the partition does DMA.
    pub iommu: u64,
    /// On RISC-V, what takes the place of the GIC.
    pub plic: Plic,
    /// The other banks of RAM.
    pub banks: [Window; MAX_BANKS],
    /// `on_stray="abort"`.
    pub aborts: u64,
    /// On Arm: the `SPSR` with which each vCPU starts.
    pub entry_status: u64,
    /// Its gate. All is zero if it has no shared device.
    pub gate: Gate,
    /// The first instruction of its firmware monitors.
    pub monitor_entry: u64,
    /// Whether its vCPUs' registers may be an enclave's, and so are shown to nobody.
    pub hides_registers: u64,
    /// `clear="false"`: the first start leaves the RAM as it is, apart from the segments.
    pub keeps_ram: u64,
    /// The shared interrupts that [`Self::spis`] has no room for. All are devices'.
    pub more_spis: [Spi; MAX_WIDE_SPIS - MAX_SPIS],
}

/// The part of a broker's table that describes its gate.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Gate {
    /// The registers of all its devices.
    pub window: Window,
    /// The channel to it.
    pub channel: u64,
    /// Its first instruction.
    pub entry: u64,
    /// The emulated lines that are its own, and not the VMM's.
    pub lines: [u32; MAX_SHARED_DEVICES],
}

/// The back end of a shared device, or a driver, as health sees it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Served {
    /// Its name.
    pub name: [u8; NAME_SIZE],
    /// Its first instruction, or 0 if there is no such back end.
    pub entry: u64,
    /// A driver's number among the owners of devices that do DMA, counted from 1; or 0.
    pub owner: u32,
    /// Whether it is a plain PD, which health starts once, and does not watch.
    pub is_plain: u32,
}

/// A VMM's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Vmm {
    /// The emulated UART, if there is one.
    pub uart: Window,
    /// Its interrupt.
    pub uart_intid: u32,
    /// Whether there is a console for it. If not, its output is discarded.
    pub has_console: u32,
    /// The number of vCPUs.
    pub vcpus: u64,
    /// The UART's [`crate::uart::Kind`].
    pub uart_kind: u64,
    /// The emulated configuration space of PCI, if there is one.
    pub pci: Window,
}

/// One partition, as health sees it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Supervised {
    /// Its name.
    pub name: [u8; NAME_SIZE],
    /// The watchdog's time in microseconds, or 0.
    pub watchdog: u64,
    /// Whether it starts without waiting for the critical partitions.
    pub starts_first: u16,
    /// Whether each start must wait for [`crate::status::Dma::ready`].
    pub has_dma: u16,
    /// `on_fault="restart"`.
    pub restart_on_fault: u16,
    /// `on_reset="restart"`.
    pub restart_on_reset: u16,
    /// The index of its first [`Symbol`].
    pub first_symbol: u32,
    /// The number of its symbols.
    pub symbols: u32,
    /// Health's channel to its steward, or 0.
    pub steward: u16,
    /// `dump="true"`.
    pub dumps: u16,
    /// Whether its guest runs on RISC-V.
    pub is_riscv: u16,
    /// Whether its guest takes interrupts that its broker does not see.
    pub is_direct: u16,
}

/// A function in a guest's ELF file. Each guest's are sorted by `start`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Symbol {
    /// Its address.
    pub start: u64,
    /// Its length.
    pub size: u64,
    /// Its name: demangled, printable ASCII, cut to fit and padded with zeros.
    pub name: [u8; 48],
}

/// Health's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Health {
    /// The kernel.
    pub kernel: Kernel,
    /// The number of partitions.
    pub count: u32,
    /// Whether there is a console PD.
    pub has_console: u16,
    /// Whether there is a filler PD.
    pub has_filler: u16,
    /// The rate of the TTC that stands in for the core's timer, or 0.
    pub ttc_hertz: u64,
    /// The first partitions, in the order of the system file.
    pub partitions: [Supervised; FIRST_PARTITIONS],
    /// Likewise the back ends.
    pub back_ends: [Served; MAX_BACK_ENDS],
    /// The other partitions.
    pub more_partitions: [Supervised; MAX_PARTITIONS - FIRST_PARTITIONS],
}

impl Health {
    /// The partitions that the system has.
    pub fn all_partitions(&self) -> impl Iterator<Item = &Supervised> {
        (self.partitions.iter().chain(&self.more_partitions)).take(self.count as usize)
    }
}

/// The console's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Console {
    /// The kernel.
    pub kernel: Kernel,
    /// The number of partitions.
    pub count: u32,
    /// The partition that gets input at first.
    pub focus: u32,
    /// The partitions that have a terminal and a channel, as bits.
    pub terminals: u64,
    /// The names of the first partitions. The console reads all in health's table.
    pub names: [[u8; NAME_SIZE]; FIRST_PARTITIONS],
    /// The UART's [`crate::uart::Kind`], if it has one. The console goes by [`Self::port`].
    pub uart_kind: u32,
    /// Where its registers start in their page.
    pub uart_offset: u32,
    /// How it is driven.
    pub port: crate::port::Port,
}

//! What the tool tells the driver of a network card or a medium. Its clients are back ends, each at the
//! other end of [links](crate::served::link). Health watches it as it does them.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::config::{Kernel, MAX_BACK_ENDS};
use crate::numbered;

/// On PCI: the `iommu` PD's copy of its device's header is in the region here.
pub const HEADERS: u64 = 0x3000_0000;
/// The page of its device's first register.
pub const REGISTERS: u64 = 0x5000_0000;
/// All that its device can reach: each link's data in turn, and then its own rings.
pub const DMA: u64 = 0x6000_0000;
/// The size of a link's data.
pub const DATA_SIZE: u64 = 0x2_0000;
/// The least size of its own rings.
pub const RINGS_SIZE: u64 = 0x4000;
/// The capacity of a link's queues.
pub const CAPACITY: u32 = 64;
/// The channel of its device's first line.
pub const IRQ: usize = 1;

numbered! {
    /// A kind of device.
    pub enum Model: u32 {
        /// A virtio 1.x network card on PCI.
        VirtioNet = 1,
        /// A virtio 1.x disk on PCI.
        VirtioBlock = 2,
        /// Cadence's GEM.
        Gem = 3,
        /// A standard SD host controller.
        Sdhci = 4,
        /// Cadence's SD4HC, which has those registers further on.
        Sd4hc = 5,
    }
}

impl Model {
    /// Whether it is a network card, and not a medium.
    pub fn is_card(self) -> bool {
        matches!(self, Self::VirtioNet | Self::Gem)
    }
}

/// The part of a medium that one link reaches, in [blocks](crate::served::BLOCK).
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Range {
    /// The first.
    pub first: u64,
    /// Their number.
    pub count: u64,
    /// Whether it may write them.
    pub is_writable: u64,
}

/// A driver's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The kernel.
    pub kernel: Kernel,
    /// The number of a [`Model`].
    pub model: u32,
    /// The number of links. A card's first is for receiving, and its second for sending.
    pub links: u32,
    /// Where the device sees [`DMA`].
    pub dma: u64,
    /// Where its registers start in their page.
    pub offset: u32,
    /// On PCI: the offset of its header from [`HEADERS`].
    pub header: u32,
    /// The rate of its first clock, or 0.
    pub hertz: u32,
    /// The addresses at which its PHY may be, as bits.
    pub phys: u32,
    /// Whether it reaches that through SGMII.
    pub is_sgmii: u64,
    /// For a medium, by link.
    pub ranges: [Range; MAX_BACK_ENDS],
}

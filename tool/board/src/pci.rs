//! What a board file says of PCI: the host bridge, its way to signal by messages, and functions.

use serde::Deserialize;

use crate::board::IrqRange;
use crate::extent::{Extent, PAGE};

/// The size of one bus in ECAM.
pub const BUS_SIZE: u64 = 0x10_0000;

/// A PCI host bridge.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pci {
    /// All of its configuration space.
    pub config: Extent,
    /// Whether DMA sees the caches.
    #[serde(default)]
    pub coherent: bool,
    /// Addresses below 4 GiB for the BARs of functions that a system file names.
    pub window: Option<Extent>,
    /// The same for their 64-bit, prefetchable BARs.
    pub high_window: Option<Extent>,
    /// The lines of the pins INTA to INTD of slot 0. Each further slot turns them by one.
    pub irqs: Option<[u32; 4]>,
    /// The stream of function 00:00.0, if the bus is behind the IOMMU.
    pub first_stream: Option<u32>,
    /// Present if functions can signal by messages.
    pub msi: Option<Msi>,
}

impl Pci {
    /// The configuration space of bus 0.
    pub fn root_bus(&self) -> Extent {
        Extent::new(self.config.base, BUS_SIZE)
    }
}

/// What turns messages into interrupts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Msi {
    /// Which it is.
    pub kind: MsiKind,
    /// Its registers.
    pub regs: Extent,
    /// A v2m frame's lines. For an ITS, any that nothing drives: its LPIs go by these numbers.
    pub irqs: IrqRange,
    /// For an ITS: its number for function 00:00.0.
    #[serde(default)]
    pub first_id: u32,
}

/// A kind of [`Msi`].
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum MsiKind {
    /// A GICv3's Interrupt Translation Service.
    Its,
    /// A GICv2m frame, which cannot tell one sender from another.
    V2m,
}

impl Msi {
    /// The offset, in [`Self::page`], of the register that takes messages. Both kinds have it there.
    pub const DOORBELL: u64 = 0x40;

    /// The page to which devices write.
    pub fn page(&self) -> Extent {
        let offset = if self.kind == MsiKind::Its {
            0x1_0000
        } else {
            0
        };
        Extent::new(self.regs.base + offset, PAGE)
    }
}

/// A PCI function. A board file has only those on bus 0.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// From 0 to 31.
    pub slot: u32,
    /// From 0 to 7.
    #[serde(default)]
    pub function: u32,
    /// Its vendor ID.
    pub vendor: u16,
    /// Its device ID.
    pub device: u16,
    /// The BAR that decodes each of its `regs`.
    pub bars: Vec<usize>,
    /// The [`Self::place`] of each bridge on the way to it, from bus 0 down.
    #[serde(skip)]
    pub behind: Vec<u8>,
    /// The number that its bus is given.
    #[serde(skip)]
    pub bus: u8,
    /// The slot in which its guest sees it, if that is not [`Self::slot`].
    #[serde(skip)]
    pub moved_to: Option<u32>,
    /// Whether its lines are raised by messages.
    #[serde(skip)]
    pub has_messages: bool,
}

impl Function {
    /// Its slot and its function, as one number.
    pub fn place(&self) -> u8 {
        (self.slot << 3 | self.function) as u8
    }

    /// The places of its bridges, and then its own.
    pub fn path(&self) -> Vec<u8> {
        [&self.behind[..], &[self.place()]].concat()
    }

    /// Its requester ID.
    pub fn id(&self) -> u16 {
        u16::from_be_bytes([self.bus, self.place()])
    }

    /// The slot on bus 0 in which its owner sees it, as function 0.
    pub fn shown_slot(&self) -> u32 {
        self.moved_to.unwrap_or(self.slot)
    }
}

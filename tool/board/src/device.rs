//! The devices that a board can give to partitions.

use std::collections::BTreeMap;

use septum_protocols::driver::Model;
use serde::Deserialize;

use crate::extent::Extent;
use crate::line::Irq;
use crate::node::{Node, Property};
use crate::{dma, eemi, uart};

/// A device that can be given to a partition.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    /// The name of its device-tree node, without the address.
    pub node: String,
    /// Its models, the most exact first.
    pub compatible: Vec<String>,
    /// Its register frames. It has at least one.
    pub regs: Vec<Extent>,
    /// Its lines.
    #[serde(default)]
    pub irqs: Vec<Irq>,
    /// Keys of [`Board::clocks`](crate::Board::clocks).
    #[serde(default)]
    pub clocks: Vec<String>,
    /// More properties for its node.
    #[serde(default)]
    pub properties: BTreeMap<String, Property>,
    /// The nodes below its own.
    #[serde(default)]
    pub children: BTreeMap<String, Node>,
    /// How the console drives it, if it is a UART that Septum does not know.
    pub uart: Option<uart::Description>,
    /// The devices without which it cannot work.
    #[serde(default)]
    pub needs: Vec<String>,
    /// What it needs of the board's firmware.
    pub eemi: Option<eemi::Needs>,
    /// What puts it to rest when its partition stops.
    #[serde(default)]
    pub quiesce: Vec<RegisterWrite>,
    /// Present if it does DMA.
    pub dma: Option<dma::Master>,
    /// Present if it is on the PCI bus.
    pub pci: Option<crate::pci::Function>,
    /// What QEMU needs to model a device that does DMA.
    #[serde(default)]
    pub qemu: Vec<String>,
    /// What `septum run` plugs into it.
    pub qemu_backing: Option<Backing>,
    /// A network card's PHY.
    pub phy: Option<Phy>,
}

/// The network or the medium behind one of QEMU's devices.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backing {
    /// Which it is.
    pub kind: BackingKind,
    /// For a card or an SD slot that the machine has built in: its position among those. Any other
    /// finds its backing under its own name.
    pub unit: Option<u8>,
}

/// A kind of [`Backing`].
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum BackingKind {
    /// A network that has nothing else on it.
    Network,
    /// A file.
    Disk,
}

/// Where a network card's PHY is.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phy {
    /// On its MDIO bus, from 0 to 31.
    pub address: u8,
    /// The card whose bus that is, if it is another's.
    pub bus: Option<String>,
}

/// The models that Septum has a driver for.
pub const DRIVEN: [(&str, Model); 6] = [
    ("pci1af4,1041", Model::VirtioNet),
    ("pci1af4,1042", Model::VirtioBlock),
    ("cdns,gem", Model::Gem),
    ("cdns,macb", Model::Gem),
    ("arasan,sdhci-8.9a", Model::Sdhci),
    ("cdns,sd4hc", Model::Sd4hc),
];

/// A write to a 32-bit register in a device's first frame.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegisterWrite {
    /// From the start of the frame.
    pub offset: u64,
    /// What is written.
    pub value: u32,
}

impl Device {
    /// What it is to Septum's driver, if that can drive it.
    pub fn model(&self) -> Option<Model> {
        let mut known = DRIVEN.iter();
        let (_, model) = known.find(|(name, _)| self.compatible.iter().any(|it| it == name))?;
        let is_on_pci = matches!(model, Model::VirtioNet | Model::VirtioBlock);
        let is_whole = self.dma.is_some() && !self.irqs.is_empty();
        (is_whole && self.pci.is_some() == is_on_pci).then_some(*model)
    }

    /// Its number at the IOMMU.
    pub fn stream(&self) -> Option<u32> {
        self.dma?.stream
    }
}

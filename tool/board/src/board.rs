//! A board file as data.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::arch::Arch;
use crate::controller::{InterruptController, PrivateLines};
use crate::device::Device;
use crate::extent::Extent;
use crate::loader::Loader;
use crate::node::Node;
use crate::qemu::Qemu;
use crate::ram::Reserved;
use crate::{dma, eemi, hazards, pmu, riscv, uart, ways};

/// seL4 puts its first task's objects at the top of RAM, and they take under half of this.
pub const KEPT_AT_THE_TOP: u64 = 32 << 20;

/// A board.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// The built-in name, or the stem of the file.
    #[serde(skip)]
    pub name: String,
    /// One line, for `septum boards`.
    pub description: String,
    /// The cores' instruction set. It chooses programs; the methods say what a board can do.
    pub arch: Arch,
    /// Present if Microkit has a kernel for it.
    pub microkit: Option<Microkit>,
    /// The UART that the console takes by default, or `none`.
    pub console: String,
    /// The kind of UART that guests see in its place.
    pub(crate) guest_uart: Option<uart::Shown>,
    /// That UART, if it is not the console's twin.
    #[serde(skip)]
    pub(crate) stand_in: Option<(String, Device)>,
    /// What loads the image on the real board.
    pub loader: Option<Loader>,
    /// The first bank of RAM.
    pub memory: Extent,
    /// The other banks, in rising order.
    #[serde(default)]
    pub more_memory: Vec<Extent>,
    /// What firmware keeps.
    #[serde(default)]
    pub reserved: Vec<Reserved>,
    /// Where its loader leaves 32 secret bytes that are this device's own. They start a reserved page.
    pub secret: Option<u64>,
    /// What a system may give out only with a warning.
    #[serde(default)]
    pub hazards: Vec<hazards::Hazard>,
    /// The cores.
    pub cpus: Cpus,
    /// What only a RISC-V board has. It is for code that writes RISC-V's own formats.
    pub riscv: Option<riscv::Platform>,
    /// The last level of cache.
    pub cache: Cache,
    /// Present if the cache can be divided by ways.
    pub way_masks: Option<ways::WayMasks>,
    /// Present if the cores can count accesses to memory.
    pub pmu: Option<pmu::Pmu>,
    /// The GIC or the PLIC.
    pub interrupt_controller: InterruptController,
    /// On Arm, the lines that each core has to itself.
    #[serde(default)]
    pub private_lines: PrivateLines,
    /// Present if DMA can be confined.
    pub iommu: Option<dma::Iommu>,
    /// The PCI host bridge, if it has one.
    pub pci: Option<crate::pci::Pci>,
    /// Room for the devices that Septum adds.
    pub spare: Spare,
    /// Present if firmware controls its clocks, resets and pins.
    pub eemi: Option<eemi::Firmware>,
    /// Fixed clocks, in hertz.
    #[serde(default)]
    pub clocks: BTreeMap<String, u32>,
    /// Nodes without registers, such as fixed regulators, that a guest gets if its devices refer to them.
    #[serde(default)]
    pub nodes: BTreeMap<String, Node>,
    /// By the names that system files use.
    #[serde(default)]
    pub devices: BTreeMap<String, Device>,
    /// Present if QEMU models it.
    pub qemu: Option<Qemu>,
}

/// The board as the Microkit SDK knows it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Microkit {
    /// Its name in the SDK.
    pub board: String,
    /// RAM that seL4 leaves free, for health's log. `septum run` must know where that is, and
    /// seL4 places other regions only as it boots. By default it is 3 MiB below the end of RAM.
    #[serde(default)]
    pub log: u64,
    free_from: Option<u64>,
    /// RAM that the SDK's kernel is not built for, and that guests may have.
    pub outside: Option<Extent>,
    /// The TTC that health takes, if the SDK's kernel lets no PD use the core's physical timer.
    pub timer: Option<String>,
}

impl Microkit {
    /// The address in the first bank below which seL4 and its first task lie.
    pub fn free_from(&self) -> u64 {
        self.free_from.unwrap_or(self.log)
    }
}

/// The cores.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cpus {
    /// Their model, as a device tree names it.
    pub compatible: String,
    /// The MPIDR affinity of each core, by its number.
    pub ids: Vec<u64>,
    /// Each core's model, if they differ.
    #[serde(default)]
    pub models: Vec<String>,
    /// If they wait in a spin table: the address that releases each. `--cores` does not cut this.
    #[serde(default)]
    pub release: Vec<u64>,
}

impl Cpus {
    /// A core's model.
    pub fn model(&self, core: usize) -> &str {
        self.models.get(core).unwrap_or(&self.compatible)
    }
}

/// The last level of cache, which the cores share.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    /// In bytes.
    pub size: u64,
    /// Its associativity.
    pub ways: u32,
    /// The bytes in one line.
    pub line: u32,
}

/// Guest addresses and interrupt numbers for the devices that Septum adds.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spare {
    /// Addresses at which the board has nothing.
    pub window: Extent,
    /// Lines that no device drives.
    pub irqs: IrqRange,
}

/// Consecutive interrupt numbers.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IrqRange {
    /// The lowest.
    pub first: u32,
    /// How many there are.
    pub count: u32,
}

impl IrqRange {
    /// The numbers.
    pub fn range(&self) -> std::ops::Range<u32> {
        self.first..self.first + self.count
    }
}

impl Board {
    /// The board with only its first `cores` cores, if that is given.
    pub fn cut_to(mut self, cores: Option<u8>) -> Result<Self> {
        let has = self.cpus.ids.len();
        let cores = cores.map_or(has, usize::from);
        ensure!(
            cores <= has,
            "--cores is {cores}, but `{}` has {has}",
            self.name
        );
        self.cpus.ids.truncate(cores);
        Ok(self)
    }

    /// Every bank, lowest first.
    pub fn banks(&self) -> impl Iterator<Item = Extent> {
        [self.memory].into_iter().chain(self.more_memory.clone())
    }

    /// The first bank that `place` touches.
    pub fn bank_at(&self, place: Extent) -> Option<Extent> {
        self.banks().find(|bank| bank.overlaps(place))
    }

    /// The banks less what is reserved, lowest first.
    pub fn usable_ram(&self) -> Vec<Extent> {
        self.ram_without(&self.reserved)
    }

    /// The banks less these ranges, lowest first.
    pub fn ram_without(&self, reserved: &[Reserved]) -> Vec<Extent> {
        let holes: Vec<_> = reserved.iter().map(Reserved::place).collect();
        self.banks().flat_map(|bank| bank.less(&holes)).collect()
    }

    /// The registers with which DMA to any address can be arranged, by their key in the file.
    pub fn dma_controls(&self) -> impl Iterator<Item = (&'static str, Extent)> {
        let iommu = self.iommu.iter().map(|iommu| ("iommu.regs", iommu.regs));
        iommu.chain(self.pci.iter().map(|pci| ("pci.config", pci.config)))
    }
}

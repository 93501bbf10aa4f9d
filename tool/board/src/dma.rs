//! What a board file says of DMA: the IOMMU, and the devices behind it.

use serde::Deserialize;

use crate::extent::Extent;
use crate::line::Irq;

/// What stands between devices and memory.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Iommu {
    /// Which driver it needs.
    pub kind: Kind,
    /// Its registers.
    pub regs: Extent,
    /// The line on which it reports faults. Without one, it is polled.
    pub irq: Option<Irq>,
    /// One more than the highest stream.
    pub streams: u32,
    /// For MPUs: how many entries that of each stream has.
    #[serde(default)]
    pub entries: Vec<u8>,
    /// For MPUs: the register that has a bit for each with a violation.
    violations: Option<u64>,
    /// What QEMU needs to model it.
    #[serde(default)]
    pub qemu: Vec<String>,
}

impl Iommu {
    /// The MPUs' register of violations.
    pub fn violations(&self) -> Option<Extent> {
        self.violations.map(|address| Extent::new(address, 4))
    }
}

/// A kind of IOMMU.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Arm's SMMUv3.
    Smmuv3,
    /// The RISC-V IOMMU.
    Riscv,
    /// A PolarFire SoC's MPUs, which do not translate.
    Mpu,
    /// Arm's MMU-500.
    Smmu500,
}

/// How a device does DMA.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Master {
    /// Its number at the IOMMU, if it is behind that.
    pub stream: Option<u32>,
    /// How to tell that it has come to rest.
    pub busy: Option<Busy>,
}

/// Bits of a 32-bit register in a device's first frame that are set while a transfer is under way.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Busy {
    /// From the start of the frame.
    pub offset: u64,
    /// The bits.
    pub mask: u32,
}

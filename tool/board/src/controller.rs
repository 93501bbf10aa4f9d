//! A board's interrupt controller.

use serde::Deserialize;

use crate::extent::{Extent, PAGE};
use crate::riscv;

/// The first interrupt number that belongs to a device and not to a core.
pub const FIRST_SPI: u32 = 32;

/// A GICv3 redistributor has two 64 KiB frames.
pub const REDISTRIBUTOR_SIZE: u64 = 0x2_0000;

/// The interrupt controller and its register frames.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum InterruptController {
    /// A GICv2 with the virtualization extensions.
    Gicv2 {
        /// One more than the highest interrupt number.
        lines: u32,
        /// `GICD`.
        distributor: Extent,
        /// `GICC`.
        cpu_interface: Extent,
        /// `GICH`.
        virtual_control: Extent,
        /// `GICV`.
        virtual_cpu_interface: Extent,
    },
    /// A GICv3.
    Gicv3 {
        /// One more than the highest interrupt number.
        lines: u32,
        /// `GICD`.
        distributor: Extent,
        /// The first region of `GICR` frames.
        redistributors: Extent,
        /// The other regions.
        #[serde(default)]
        more_redistributors: Vec<Extent>,
        /// The distance between two redistributors, if that is more than their size.
        redistributor_stride: Option<u64>,
    },
    /// RISC-V's platform-level interrupt controller.
    Plic {
        /// One more than the highest interrupt number.
        lines: u32,
        /// All of them, with every context's page.
        registers: Extent,
    },
    /// RISC-V's advanced one, which sends messages to the harts' IMSICs.
    Aplic(Aplic),
}

/// An APLIC, and the IMSICs. Each hart's files follow those of the hart before.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aplic {
    /// One more than the highest source.
    pub lines: u32,
    /// Its root domain.
    pub machine_domain: Extent,
    /// That one's first child.
    pub supervisor_domain: Extent,
    /// The first hart's file for M-mode.
    pub machine_files: u64,
    /// Its file for S-mode.
    pub supervisor_files: u64,
    /// Each hart has two to the power of this files there.
    #[serde(default)]
    pub guest_index_bits: u32,
    /// The highest identity of a file.
    pub identities: u32,
    /// The bits in a hart's number. It follows from the cores.
    #[serde(skip)]
    pub hart_bits: u32,
}

impl Aplic {
    /// A hart's file for S-mode, with its guest files.
    pub fn files_of(&self, hart: usize) -> Extent {
        let size = PAGE << self.guest_index_bits;
        Extent::new(self.supervisor_files + hart as u64 * size, size)
    }

    /// The room for all harts' files for M-mode, and the same for S-mode.
    pub fn files(&self) -> [Extent; 2] {
        let size = PAGE << self.hart_bits;
        // An absurd number of bits is refused later.
        let bits = self.guest_index_bits.min(16);
        [
            Extent::new(self.machine_files, size),
            Extent::new(self.supervisor_files, size << bits),
        ]
    }
}

impl InterruptController {
    /// Its `kind`, which the files that are built for it have in their names.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Gicv2 { .. } => "gicv2",
            Self::Gicv3 { .. } => "gicv3",
            Self::Plic { .. } => "plic",
            Self::Aplic(_) => "aplic",
        }
    }

    /// What a message calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Gicv2 { .. } | Self::Gicv3 { .. } => "GIC",
            Self::Plic { .. } => "PLIC",
            Self::Aplic(_) => "APLIC",
        }
    }

    /// Itself, if it is an APLIC.
    pub fn aplic(&self) -> Option<Aplic> {
        match *self {
            Self::Aplic(aplic) => Some(aplic),
            _ => None,
        }
    }

    /// The GIC's architecture version, or 0 if it is no GIC.
    pub fn version(&self) -> u8 {
        match self {
            Self::Gicv2 { .. } => 2,
            Self::Gicv3 { .. } => 3,
            Self::Plic { .. } | Self::Aplic(_) => 0,
        }
    }

    /// One more than the highest interrupt number.
    pub fn lines(&self) -> u32 {
        let (Self::Gicv2 { lines, .. }
        | Self::Gicv3 { lines, .. }
        | Self::Plic { lines, .. }
        | Self::Aplic(Aplic { lines, .. })) = *self;
        lines
    }

    /// The interrupt numbers that a device can have.
    pub fn device_lines(&self) -> std::ops::Range<u32> {
        match self {
            Self::Plic { .. } | Self::Aplic(_) => riscv::FIRST_SOURCE..self.lines(),
            _ => FIRST_SPI..self.lines(),
        }
    }

    /// Every register frame.
    pub fn frames(&self) -> Vec<Extent> {
        match *self {
            Self::Gicv2 {
                distributor,
                cpu_interface,
                virtual_control,
                virtual_cpu_interface,
                ..
            } => vec![
                distributor,
                cpu_interface,
                virtual_control,
                virtual_cpu_interface,
            ],
            Self::Gicv3 {
                distributor,
                redistributors,
                ref more_redistributors,
                ..
            } => [&[distributor, redistributors], &more_redistributors[..]].concat(),
            Self::Plic { registers, .. } => vec![registers],
            Self::Aplic(aplic) => [
                [aplic.supervisor_domain, aplic.machine_domain],
                aplic.files(),
            ]
            .concat(),
        }
    }

    /// The two frames that a guest with `vcpus` cores sees. A PLIC or an APLIC has only the first.
    pub fn guest_frames(&self, vcpus: usize) -> [Extent; 2] {
        match *self {
            Self::Gicv2 {
                distributor,
                cpu_interface,
                ..
            } => [distributor, cpu_interface],
            Self::Gicv3 {
                distributor,
                redistributors,
                ..
            } => [
                distributor,
                Extent::new(redistributors.base, vcpus as u64 * REDISTRIBUTOR_SIZE),
            ],
            Self::Plic { registers, .. } => [registers, Extent::new(0, 0)],
            Self::Aplic(aplic) => [aplic.supervisor_domain, Extent::new(0, 0)],
        }
    }
}

/// The board's numbers for the private lines that Septum uses. Guests see the standard's.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "the names are the architecture's")]
pub struct PrivateLines {
    pub maintenance: u8,
    pub hypervisor_timer: u8,
    pub virtual_timer: u8,
    pub physical_timer: u8,
}

impl Default for PrivateLines {
    /// Those of Arm's Base System Architecture.
    fn default() -> Self {
        Self {
            maintenance: 25,
            hypervisor_timer: 26,
            virtual_timer: 27,
            physical_timer: 30,
        }
    }
}

impl PrivateLines {
    /// All four.
    pub fn numbers(self) -> [u8; 4] {
        [
            self.maintenance,
            self.hypervisor_timer,
            self.virtual_timer,
            self.physical_timer,
        ]
    }

    /// Those that differ from the standard's: that one's number, and the board's.
    pub fn moved(self) -> impl Iterator<Item = [u8; 2]> {
        let pairs = Self::default().numbers().into_iter().zip(self.numbers());
        pairs
            .filter(|(standard, own)| standard != own)
            .map(Into::into)
    }
}

/// The parts of a GICv2 CPU interface, real or virtual: with the main registers, and with `GICC_DIR`.
pub fn gic_pages(frame: Extent) -> [Extent; 2] {
    let stride = septum_protocols::boot::gicc_stride(frame.size);
    [0, stride].map(|offset| Extent::new(frame.base + offset, stride))
}

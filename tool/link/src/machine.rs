//! The facts about a board that linking needs.

use std::ops::Range;

use septum_microkit::{Arch, Target};
use septum_protocols::port::Port;

use crate::Riscv;

/// A board, as the embedded kernel sees it. Addresses are physical.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// The banks of RAM, lowest first.
    pub ram: Vec<Range<u64>>,
    /// Where RAM starts, with what firmware keeps. Boot loaders count from there.
    pub ram_start: u64,
    /// The affinity bits of each core's `MPIDR_EL1`, by core number.
    pub cpus: Vec<u64>,
    /// The interrupt controller.
    pub controller: Controller,
    /// A UART that the kernel may print on.
    pub uart: Option<u64>,
    /// The same UART, even if a partition owns it: where the kernel says why it starts nothing.
    pub boot_uart: Option<u64>,
    /// How it is driven.
    pub port: Port,
    /// If the cores wait in a spin table: the word that releases each, in use or not. Such a board
    /// has no firmware to call.
    pub release: Vec<u64>,
    /// The private lines that the board numbers otherwise than Arm's standard: that one's, and its own.
    pub moved_lines: Vec<[u8; 2]>,
    /// The ITS, if any device signals through it.
    pub its: Option<crate::Its>,
}

/// The interrupt controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Controller {
    /// A GICv2.
    Gicv2 {
        /// GICD.
        distributor: Range<u64>,
        /// GICC, with any aliases of its two pages.
        cpu_interface: Range<u64>,
        /// GICH.
        hypervisor: Range<u64>,
        /// GICV, the one frame that guests and PDs may map.
        virtual_cpu: Range<u64>,
    },
    /// A GICv3.
    Gicv3 {
        /// GICD.
        distributor: Range<u64>,
        /// The regions of GICRs.
        redistributors: Vec<Range<u64>>,
        /// The distance between two of those, or 0 if each tells its own size.
        stride: u64,
    },
    /// A PLIC or an APLIC, and so a RISC-V board.
    Plic(Box<Riscv>),
}

impl Machine {
    /// What to check a system against before linking it for this machine.
    pub fn target(&self) -> Target {
        let arch = self.riscv().map_or(Arch::Aarch64, |_| Arch::Riscv64);
        Target {
            hypervisor: true,
            smc: true,
            ..Target::new(arch, self.cpus.len() as u32)
        }
    }

    /// The rest of the board, if it is a RISC-V one.
    pub fn riscv(&self) -> Option<&Riscv> {
        match &self.controller {
            Controller::Plic(board) => Some(board),
            _ => None,
        }
    }

    pub(crate) fn is_ram(&self, range: &Range<u64>) -> bool {
        self.ram
            .iter()
            .any(|bank| bank.start <= range.start && range.end <= bank.end)
    }
}

impl Controller {
    /// The frames that only the kernel may touch, by name.
    pub(crate) fn kernel_frames(&self) -> Vec<(&'static str, &Range<u64>)> {
        match self {
            Self::Gicv2 {
                distributor,
                cpu_interface,
                hypervisor,
                ..
            } => {
                vec![
                    ("distributor", distributor),
                    ("CPU interface", cpu_interface),
                    ("virtual interface control", hypervisor),
                ]
            }
            Self::Gicv3 {
                distributor,
                redistributors,
                ..
            } => {
                let regions = redistributors.iter().map(|it| ("redistributors", it));
                regions.chain([("distributor", distributor)]).collect()
            }
            Self::Plic(board) => {
                let aliases = board.aliases.iter().map(|alias| ("alias of RAM", alias));
                let aia = board.aia.iter().flat_map(|aplic| {
                    [
                        ("APLIC's domain for M-mode", &aplic.machine_domain),
                        ("IMSIC files for M-mode", &aplic.files[0]),
                    ]
                });
                aliases
                    .chain([("CLINT", &board.clint)])
                    .chain(aia)
                    .collect()
            }
        }
    }
}

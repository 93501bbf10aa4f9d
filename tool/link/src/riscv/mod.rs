//! Linking for RISC-V. [`septum_protocols::riscv::image`] is the contract.

mod expected;
mod kernel;
mod pmp;
mod support;

use std::ops::Range;

use septum_microkit::{LARGE_PAGE, System};
use septum_protocols::riscv::image::{Aia, FirmwareCsr, LocalLine};

pub(crate) use kernel::{finish, place};
pub(crate) use support::{check, check_irq};

/// A RISC-V board, apart from its RAM and UART.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Riscv {
    /// The PLIC's registers, or those of the APLIC's domain for S-mode.
    pub plic: Range<u64>,
    /// One more than its highest source.
    pub sources: u32,
    /// By hart: its M-mode context, and its S-mode context if it has that mode.
    pub contexts: Vec<(u32, Option<u32>)>,
    /// The CLINT's registers.
    pub clint: Range<u64>,
    /// The counter's frequency.
    pub timebase: u64,
    /// The register that switches the board off, and the value that does so.
    pub power_off: Option<(u64, u32)>,
    /// The other addresses at which RAM answers.
    pub aliases: Vec<Range<u64>>,
    /// The extensions that guests are told of, in lower case: `i`, `m`, `zba`.
    pub extensions: Vec<String>,
    /// The bits of the widest virtual address that they are told of: 39, 48 or 57.
    pub address_bits: u32,
    /// CSRs that the kernel does not know, and that are safe in a guest's hands.
    pub harmless_csrs: Vec<u16>,
    /// The vendor's CSRs that firmware may use.
    pub firmware_csrs: Vec<FirmwareCsr>,
    /// How many PMP entries each hart has.
    pub pmp_entries: usize,
    /// The line that comes through a hart with no threads.
    pub local_line: LocalLine,
    /// Present if it has an APLIC in place of a PLIC.
    pub aia: Option<Aplic>,
}

/// An APLIC, and the IMSICs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Aplic {
    /// The registers of its domain for M-mode.
    pub machine_domain: Range<u64>,
    /// All files for M-mode, and all the others.
    pub files: [Range<u64>; 2],
    /// What the kernel is told.
    pub shape: Aia,
}

/// A gap of this size is all but sure to hold the image.
pub(crate) fn ample_room(system: &System) -> u64 {
    let floating = system.regions.iter().filter(|r| r.phys_addr.is_none());
    let stored = floating.filter_map(|region| region.prefill.as_ref()?.length());
    let programs = (system.all_pds().len() as u64 + 2) * LARGE_PAGE;
    stored.fold(programs, |sum, size| {
        sum.saturating_add(size.saturating_mul(2))
    })
}

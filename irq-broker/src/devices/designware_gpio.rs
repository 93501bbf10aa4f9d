//! A doorbell beside an APLIC, under which Linux cannot drive SiFive's GPIO block: Synopsys's
//! DesignWare one. It has the state of a PL061 under other offsets, and rings as SiFive's does too.

use super::{pl061, sifive_gpio};

const SWPORTA_DR: u64 = 0x00;

/// Whether a store rings the other members.
pub fn rings(offset: u64, value: u64) -> bool {
    sifive_gpio::rings(offset, value) || offset == SWPORTA_DR && value & u64::from(pl061::RING) != 0
}

/// The PL061's register that does the work of `INTEN`, `INTSTATUS` or `PORTA_EOI`.
pub fn as_pl061(offset: u64) -> Option<u64> {
    match offset {
        0x30 => Some(pl061::IE),
        0x40 => Some(pl061::MIS),
        0x4c => Some(pl061::IC),
        _ => None,
    }
}

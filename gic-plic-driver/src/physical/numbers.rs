//! The numbers by which the driver is told what to touch. Each has been checked, so that no call
//! reaches past the GIC's registers.

use septum_protocols::irq::WiredIrq;
use septum_protocols::{bounded, numbered};

use crate::registers::gicd;
use crate::{LIST_REGISTERS, intid};

bounded! {
    /// A software-generated interrupt.
    pub struct Sgi(u8) < intid::FIRST_PPI as usize;
}

impl Sgi {
    /// Its line.
    pub const fn line(self) -> WiredIrq {
        WiredIrq::field(self.index() as u64)
    }
}

bounded! {
    /// A list register that every supported core has.
    pub struct ListRegister(u8) < LIST_REGISTERS;
}

numbered! {
    /// Registers that have a bit for each line, by their offset.
    #[allow(missing_docs, reason = "the names say it")]
    pub enum Bank: u64 {
        SetEnable = gicd::ISENABLER as isize,
        ClearEnable = gicd::ICENABLER as isize,
        SetPending = gicd::ISPENDR as isize,
        ClearPending = gicd::ICPENDR as isize,
        SetActive = gicd::ISACTIVER as isize,
        ClearActive = gicd::ICACTIVER as isize,
    }
}

/// What a core has read from its acknowledge register.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Acknowledged(pub(super) u32);

impl Acknowledged {
    /// The line. From [`FIRST_SPECIAL`] on, no interrupt has come. The driver enables none above.
    pub fn line(self) -> WiredIrq {
        WiredIrq::field(self.0.into())
    }
}

const fn line(intid: u16) -> WiredIrq {
    WiredIrq::new(intid as u64).unwrap()
}

/// The SGI by which one core interrupts another.
pub const KICK: Sgi = Sgi::FIRST;
/// See [`intid::MAINTENANCE`].
pub const MAINTENANCE: WiredIrq = line(intid::MAINTENANCE);
/// See [`intid::HYPERVISOR_TIMER`].
pub const HYPERVISOR_TIMER: WiredIrq = line(intid::HYPERVISOR_TIMER);
/// See [`intid::VIRTUAL_TIMER`].
pub const VIRTUAL_TIMER: WiredIrq = line(intid::VIRTUAL_TIMER);
/// See [`intid::PHYSICAL_TIMER`].
pub const PHYSICAL_TIMER: WiredIrq = line(intid::PHYSICAL_TIMER);
/// See [`intid::COUNTERS`].
pub const COUNTERS: WiredIrq = line(intid::COUNTERS);
/// See [`intid::FIRST_SPI`].
pub const FIRST_SPI: WiredIrq = line(intid::FIRST_SPI);
/// See [`intid::FIRST_SPECIAL`].
pub const FIRST_SPECIAL: WiredIrq = line(intid::FIRST_SPECIAL);

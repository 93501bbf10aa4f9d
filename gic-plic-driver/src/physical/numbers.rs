//! The numbers by which the driver is told what to touch. Each has been checked, so that no call
//! reaches past the GIC's registers.

use septum_protocols::irq::WiredIrq;
use septum_protocols::{bounded, numbered};

use crate::registers::gicd;
use crate::{Entry, LIST_REGISTERS, intid};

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
    /// The line. From [`FIRST_SPECIAL`] on, no interrupt has come. An LPI stands for the line in
    /// its low bits.
    pub fn line(self) -> WiredIrq {
        WiredIrq::field(self.0.into())
    }

    /// For an SGI on a GICv2: the number of the sender's CPU interface. Otherwise 0.
    pub fn sender(self) -> usize {
        (self.0 >> 10 & 7) as usize
    }
}

/// A board's number for each private line, by the number that Arm's standard gives it. Only the
/// four lines of the timers and of maintenance ever differ, and then have none of those numbers.
///
/// The driver is told the standard's numbers. Only [`Acknowledged`] has the board's.
#[derive(Clone, Copy, Debug)]
pub struct PrivateLines(pub [u8; 32]);

impl PrivateLines {
    /// The board's number for any line.
    #[inline]
    pub(super) fn on_board(&self, irq: WiredIrq) -> WiredIrq {
        (self.0.get(irq.index())).map_or(irq, |&number| WiredIrq::field(number.into()))
    }

    /// The same, for the line that a list register links to.
    #[inline]
    pub(super) fn linked(&self, entry: Entry) -> u64 {
        self.on_board(WiredIrq::field(entry.intid().into())).into()
    }

    /// The line that the board has moved to this number, if there is one.
    pub fn standard(&self, number: WiredIrq) -> Option<WiredIrq> {
        let mut lines = [MAINTENANCE, HYPERVISOR_TIMER, VIRTUAL_TIMER, PHYSICAL_TIMER].into_iter();
        lines.find(|&line| line != number && self.on_board(line) == number)
    }
}

const fn line(intid: u16) -> WiredIrq {
    WiredIrq::new(intid as u64).unwrap()
}

/// The SGI by which one core interrupts another.
pub const KICK: Sgi = Sgi::field(septum_protocols::ring::sgi::KICK);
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

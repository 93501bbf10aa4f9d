//! One line's fields in the distributor, or in its core's redistributor.

use super::Frame;
use crate::intid::FIRST_SPI;
use crate::registers::gicd;

/// A line of the real GIC.
#[derive(Clone, Copy, Debug)]
pub struct Line(pub(super) Frame, pub(super) u16);

impl Line {
    /// Writes its bit in a bank of set or clear registers.
    #[inline(always)]
    pub fn strobe(self, bank: u64) {
        self.0.write(self.word(bank), 1u32 << (self.1 % 32));
    }

    /// Reads its bit in such a bank.
    pub fn is(self, bank: u64) -> bool {
        self.0.read(self.word(bank)) >> (self.1 % 32) & 1 != 0
    }

    fn word(self, bank: u64) -> u64 {
        bank % gicd::IPRIORITYR + u64::from(self.1 / 32 % 32) * 4
    }

    /// A GICv3 disables a shared line some time after the write. A GICv2 reads `RWP` as zero.
    pub fn disable(self) {
        self.strobe(gicd::ICENABLER);
        while self.1 >= FIRST_SPI && self.0.read(gicd::CTLR) & gicd::CTLR_RWP != 0 {}
    }

    /// Disables it, and forgets that it was pending or active.
    pub fn silence(self) {
        self.disable();
        self.strobe(gicd::ICPENDR);
        self.strobe(gicd::ICACTIVER);
    }

    /// Sets its trigger, as [`Self::set_edge`] does, and enables it.
    pub fn enable(self, edge: bool) {
        self.set_edge(edge);
        self.strobe(gicd::ISENABLER);
    }

    /// Sets its priority. Lower is more urgent, and 0xff is never signalled.
    pub fn set_priority(self, priority: u8) {
        self.0
            .write(gicd::IPRIORITYR + u64::from(self.1 % 1024), priority);
    }

    /// Disables it, and sets its trigger. Neighbours share the register: one caller at a time.
    pub fn set_edge(self, edge: bool) {
        self.disable();
        let offset = gicd::ICFGR + u64::from(self.1 / 16 % 64) * 4;
        let bit = 2 << (self.1 % 16 * 2);
        let others = self.0.read(offset) & !bit;
        self.0.write(offset, others | if edge { bit } else { 0 });
    }
}

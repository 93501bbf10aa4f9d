//! One line's fields in the distributor, or in its core's redistributor.

use super::Frame;
use crate::registers::gicd;

/// A line of the real GIC.
#[derive(Clone, Copy, Debug)]
pub struct Line(pub(super) Frame, pub(super) u16);

impl Line {
    /// Writes its bit in a bank of set or clear registers.
    #[inline(always)]
    pub fn strobe(self, bank: u64) {
        self.0.write_bit(bank % gicd::IPRIORITYR, self.1);
    }

    /// Reads its bit in such a bank.
    pub fn is(self, bank: u64) -> bool {
        self.0.read_bit(bank % gicd::IPRIORITYR, self.1)
    }

    /// Sets its priority. Lower is more urgent, and 0xff is never signalled.
    pub fn set_priority(self, priority: u8) {
        self.0
            .write(gicd::IPRIORITYR + u64::from(self.1 % 1024), priority);
    }

    /// Sets the trigger while it is disabled. Neighbours share the register: one caller at a time.
    pub fn set_edge(self, edge: bool) {
        self.0.await_disabled(self.1);
        let offset = gicd::ICFGR + u64::from(self.1 / 16 % 64) * 4;
        let bit = 2 << (self.1 % 16 * 2);
        let others = self.0.read(offset) & !bit;
        self.0.write(offset, others | if edge { bit } else { 0 });
    }
}

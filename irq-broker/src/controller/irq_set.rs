//! Sets of the lines that a GIC's distributor, a PLIC or an APLIC has registers for.

use septum_protocols::irq::VirtIrq;

/// A bit for each of the lines 0 to 1,023. No other line is ever a member.
#[derive(Clone, Debug)]
pub struct IrqSet([u32; 32]);

impl Default for IrqSet {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl IrqSet {
    pub const EMPTY: Self = Self([0; 32]);

    /// The bits of the 32 lines from `32 * index` up.
    pub fn word(&self, index: u32) -> u32 {
        self.0.get(index as usize).copied().unwrap_or(0)
    }

    pub fn contains(&self, VirtIrq(irq): VirtIrq) -> bool {
        self.word(irq / 32) >> (irq % 32) & 1 != 0
    }

    pub fn set(&mut self, VirtIrq(irq): VirtIrq, is_member: bool) {
        if let Some(word) = self.0.get_mut(irq as usize / 32) {
            *word = *word & !(1 << (irq % 32)) | u32::from(is_member) << (irq % 32);
        }
    }
}

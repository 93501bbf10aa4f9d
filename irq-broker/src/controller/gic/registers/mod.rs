//! The GIC's registers, as the guest reads and writes them.
//!
//! There is one security state. Lines that the partition does not own read as zero, and ignore
//! writes, like lines that the GIC does not implement.

mod banks;
mod distributor;
mod redistributor;
mod word;

use septum_gic::registers::gicc;
use septum_protocols::id::VcpuId;
use septum_protocols::irq::VirtIrq;

use self::word::Word;
use super::hardware::Hardware;
use super::state::Vgic;
use crate::controller::Registers;

/// A block of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The distributor.
    Distributor,
    /// All of a GICv3's redistributors, one after the other.
    Redistributors,
    /// A GICv2's CPU interface, of which only the page with `GICV_DIR` traps.
    CpuInterface,
}

impl Vgic {
    /// The bytes from the offset to the end of its word, or of the next for an access of 8.
    #[inline(always)] // For the target for a read of the distributor.
    pub(super) fn load(&mut self, hardware: &mut impl Hardware, at: Registers<Frame>) -> u64 {
        let (first, shift) = (at.offset & !3, (at.offset & 3) * 8);
        let low = u64::from(self.read_word(hardware, at.frame, at.vcpu, first)) >> shift;
        match at.size {
            8 => low | u64::from(self.read_word(hardware, at.frame, at.vcpu, first + 4)) << 32,
            _ => low,
        }
    }

    #[inline(always)] // For the target for a read of the distributor.
    fn read_word(
        &mut self,
        hardware: &mut impl Hardware,
        frame: Frame,
        vcpu: VcpuId,
        offset: u64,
    ) -> u32 {
        match frame {
            Frame::Distributor => self.read_distributor(hardware, Word::whole(vcpu, offset)),
            Frame::Redistributors => self.read_redistributor(hardware, Word::whole(vcpu, offset)),
            Frame::CpuInterface => 0,
        }
    }

    pub(super) fn store(&mut self, hardware: &mut impl Hardware, at: Registers<Frame>, value: u64) {
        if at.frame == Frame::CpuInterface {
            // It starts its page, and each alias of that page.
            if at.offset.is_multiple_of(gicc::DIR) {
                self.deactivate(hardware, at.vcpu, VirtIrq(value as u32 & 0x3ff));
            }
            return;
        }
        let (first, shift) = (at.offset & !3, (at.offset & 3) * 8);
        let bytes = !u64::MAX.unbounded_shl(8 * u32::from(at.size));
        let (mut offset, mut mask, mut value) = (first, bytes << shift, (value & bytes) << shift);
        while mask != 0 {
            let word = Word {
                mask: mask as u32,
                ..Word::whole(at.vcpu, offset)
            };
            match at.frame {
                Frame::Distributor => self.write_distributor(hardware, word, value as u32),
                _ => self.write_redistributor(hardware, word, value as u32),
            }
            (offset, mask, value) = (offset + 4, mask >> 32, value >> 32);
        }
    }
}

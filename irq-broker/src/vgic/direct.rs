//! Direct delivery. The guest's settings stay here, and are mirrored in the real GIC; whether a
//! line is pending or active is known only there. No record or list register is used.

use septum_gic::registers::gicd;
use septum_protocols::extension::setting;

use super::Vgic;
use super::line::{Line, LineId, NOWHERE, flag};
use crate::machine::Interrupts;

impl Vgic {
    /// Brings the real line up to date with this one.
    pub(super) fn mirror(&mut self, hardware: &mut impl Interrupts, id: LineId) {
        let v3 = self.v3;
        let line = self.line_mut(id);
        // A GICv3's group 0 is not lent.
        let enabled = line.has(flag::LIVE) && (line.has(flag::GROUP1) || !v3);
        // Nothing drives a doorbell's or an emulated device's real line but writes.
        let edge = line.has(flag::EDGE) || !line.has(flag::PHYSICAL);
        let settings = u16::from(line.priority) << 3
            | if enabled { setting::ENABLED } else { 0 }
            | if edge { setting::EDGE } else { 0 };
        let wanted = Some((line.target, settings));
        if core::mem::replace(&mut line.mirrored, wanted) != wanted {
            hardware.configure(vcpu_of(line), line.intid, settings);
        }
        if line.is_pending() {
            line.latch = 0;
            trace!(INJECTED, line.target, line.intid);
            self.strobe(hardware, id, gicd::ISPENDR);
            self.delivered = self.recorded;
        }
    }

    /// Has the effect of a write to `bank`, if that is not 0. Says whether the line is then
    /// pending, and whether it is active.
    pub(super) fn strobe(
        &self,
        hardware: &mut impl Interrupts,
        id: LineId,
        bank: u64,
    ) -> [bool; 2] {
        hardware.state(vcpu_of(self.line(id)), self.line(id).intid, bank)
    }

    /// Makes the emulated lines that are high pending again. The guest ends its interrupts unseen,
    /// so this follows each of its accesses to an emulated device instead.
    #[inline(always)]
    pub fn repeat_levels(&mut self, hardware: &mut impl Interrupts) {
        if hardware.has_extensions() && self.direct {
            (0..self.spis).for_each(|position| self.mirror(hardware, LineId::shared(position)));
        }
    }
}

fn vcpu_of(line: &Line) -> usize {
    match line.target {
        NOWHERE => 0,
        vcpu => vcpu.into(),
    }
}

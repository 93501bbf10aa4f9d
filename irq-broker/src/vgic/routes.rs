//! What the kernel does for a line before the broker hears of it: it lists a `fast` one, and masks
//! what is less urgent than a `checked` one.

use septum_gic::Entry;

use super::Vgic;
use super::line::{Line, LineId, flag};
use crate::machine::Interrupts;

impl Vgic {
    /// Gives a `fast` line the route that suits its state, or none.
    pub(super) fn reroute(&mut self, hardware: &mut impl Interrupts, id: LineId) {
        let v3 = self.v3;
        let line = self.line_mut(id);
        let physical = line.has(flag::PHYSICAL);
        let reaches_kernel = physical || (line.is_sgi() && (line.has(flag::GROUP1) || !v3));
        // A line that is in use does not move: it could be delivered on both cores at once.
        let stays = line.route.is_some_and(|(vcpu, _)| vcpu == line.target);
        let in_use = line.has(flag::ACTIVE | flag::LISTED | flag::ASSERTED);
        let wanted = reaches_kernel && line.has(flag::LIVE) && (stays || !in_use);
        let level = physical && !line.has(flag::EDGE);
        let entry = line.entry.with(if level { Entry::HW } else { 0 });
        let route = wanted.then_some((line.target, entry));
        let old = core::mem::replace(&mut line.route, route);
        line.set(flag::ROUTED, wanted);
        let Line { intid, channel, .. } = *line;
        if let Some((vcpu, _)) = old.filter(|_| !(wanted && stays)) {
            hardware.route(vcpu.into(), intid, Entry::EMPTY, channel);
        }
        if let Some((vcpu, entry)) = route.filter(|_| route != old) {
            hardware.route(vcpu.into(), intid, entry, channel);
            self.interface(vcpu.into()).note_route();
            self.unsettled |= 1 << (vcpu % 8);
        }
    }

    /// Tells the kernel how urgent a line is, if it interrupts the core of its own vCPU. A GICv3's
    /// guest may leave group 0 switched off, and still take less urgent lines.
    pub(super) fn rank(&mut self, hardware: &mut impl Interrupts, id: LineId) {
        let v3 = self.v3;
        let line = self.line_mut(id);
        let is_local = line.has(flag::PHYSICAL) && line.target == 0 && !line.attached;
        let wanted = is_local && line.has(flag::LIVE) && (line.has(flag::GROUP1) || !v3);
        let rank = wanted.then_some(line.priority);
        if core::mem::replace(&mut line.rank, rank) != rank {
            let entry = rank.map_or(Entry::EMPTY, |priority| Entry::new(line.intid, priority, 0));
            hardware.route(0, line.intid, entry, line.channel);
        }
    }

    /// Says whether a line is pending behind the mask, after the effect of a write to `bank`.
    pub(super) fn masked(&self, hardware: &mut impl Interrupts, id: LineId, bank: u64) -> bool {
        self.line(id).rank.is_some() && self.strobe(hardware, id, bank)[0]
    }
}

//! How a line changes.
//!
//! There are three ways in. [`Vgic::raise`] makes it pending, [`Vgic::finish`] ends its interrupt,
//! and [`Vgic::update`] makes any other change. Each ends in [`Vgic::file`], which puts the line
//! where its new state belongs.

use septum_gic::intid::FIRST_PPI;
use septum_gic::registers::gicd;
use septum_gic::sgi;
use septum_protocols::extension::label;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use septum_protocols::vmm::Lines;

use super::hardware::Hardware;
use super::line::{Assist, Line, LineId, PrivateIrq, flag};
use super::state::Vgic;
use crate::ids::{ChannelId, LOCAL};
use crate::table::Source;

/// What makes a line pending.
#[derive(Clone, Copy)]
enum Signal {
    /// Its level goes high.
    Level,
    /// These bits of its latch are set, until the guest takes them.
    Latch(u8),
}

impl Vgic {
    /// Makes a line pending.
    #[inline(always)] // For the target for `checked` latency.
    fn raise(&mut self, hardware: &mut impl Hardware, id: LineId, signal: Signal) {
        self.reclaim(hardware, id);
        let line = &mut self.lines[id];
        let (was_pending, latch) = (line.is_pending(), line.latch);
        match signal {
            Signal::Level => line.flags |= flag::ASSERTED,
            Signal::Latch(bits) => line.latch |= bits,
        }
        if !was_pending {
            line.since = self.now;
        }
        // Each sender of an SGI has an event of its own.
        if !was_pending || (latch != 0 && line.latch != latch) {
            self.count_event(id);
        }
        self.file(hardware, id);
        self.lift_mask(hardware, id);
    }

    /// The guest has deactivated a line, which is in no list register any more.
    pub(super) fn finish(&mut self, hardware: &mut impl Hardware, id: LineId) {
        let line = &mut self.lines[id];
        line.flags &= !(flag::ACTIVE | flag::LISTED | flag::LATCH_LISTED);
        line.parked_at = None;
        if line.link.take().is_some() {
            line.flags &= !flag::ASSERTED;
        }
        let is_held = line.is_physical() && line.has(flag::ASSERTED);
        if is_held {
            // If it is still high, it fires again.
            line.flags &= !flag::ASSERTED;
        } else if line.has(flag::ASSERTED) {
            line.since = self.now;
            self.count_event(id);
        }
        self.file(hardware, id);
        if is_held {
            self.acknowledge(hardware, id);
        }
    }

    /// Changes a line in any way but making it pending.
    pub(super) fn update(
        &mut self,
        hardware: &mut impl Hardware,
        id: LineId,
        change: impl FnOnce(&mut Line),
    ) {
        self.unfile(hardware, id);
        change(&mut self.lines[id]);
        self.apply_settings(hardware, id);
        self.lift_mask(hardware, id);
    }

    /// Derives what follows from the guest's settings for a line that is in no record, and files it.
    pub(super) fn apply_settings(&mut self, hardware: &mut impl Hardware, id: LineId) {
        let line = &mut self.lines[id];
        let group_is_on = self.groups >> u8::from(line.has(flag::GROUP1)) & 1 != 0;
        line.derive(group_is_on && self.enables.contains(line));
        self.set_masking(hardware, id);
        self.file(hardware, id);
    }

    /// Puts a line where its state belongs: in the kernel's hands, in a record, or nowhere.
    #[inline(always)] // For the target for `checked` latency.
    pub(super) fn file(&mut self, hardware: &mut impl Hardware, id: LineId) {
        let line = &mut self.lines[id];
        if !line.is_pending() {
            line.flags &= !flag::ADMITTED;
        }
        if line.has(flag::FOLLOWED) {
            self.file_with_follower(hardware, id);
        } else {
            self.enqueue(id);
        }
    }

    #[inline(never)] // For the target for `checked` latency.
    fn file_with_follower(&mut self, hardware: &mut impl Hardware, id: LineId) {
        if let (Source::Doorbell, Some(slot)) = (self.lines[id].source, id.slot()) {
            self.stirred.insert(slot.into());
        }
        match self.lines[id].assist {
            Assist::Mirror(_) => return self.mirror(hardware, id),
            Assist::Route(_) => self.reroute(hardware, id),
            Assist::Nothing | Assist::Mask(_) => {}
        }
        self.enqueue(id);
    }

    /// Puts a line in the record of its target, if it can be delivered.
    #[inline(always)] // For the target for `checked` latency.
    fn enqueue(&mut self, id: LineId) {
        let line = &mut self.lines[id];
        if line.is_deliverable()
            && let Some(target) = line.target
        {
            line.flags |= flag::QUEUED;
            self.interfaces[target].record.insert(line.event(id));
            self.unsettled.insert(target);
        }
    }

    /// Brings a line's pending state back to the line itself.
    fn unfile(&mut self, hardware: &mut impl Hardware, id: LineId) {
        self.reclaim(hardware, id);
        let line = &mut self.lines[id];
        if line.has(flag::QUEUED)
            && let Some(target) = line.target
        {
            line.flags &= !flag::QUEUED;
            self.interfaces[target].record.withdraw(line.irq);
            self.unsettled.insert(target);
        }
    }

    /// Takes back the list registers that may hold a line.
    #[inline(always)] // For the target for `checked` latency.
    pub(super) fn reclaim(&mut self, hardware: &mut impl Hardware, id: LineId) {
        let line = &self.lines[id];
        let routed_to = line.routed_to().filter(|_| line.has(flag::FOLLOWED));
        if line.has(flag::LISTED) {
            self.take(hardware, line.holder);
        }
        if let Some(vcpu) = routed_to {
            self.close_routes(hardware, vcpu);
        }
    }

    /// A masking line may have raised the kernel's mask. Unless it is on its way to the guest, it has
    /// no end ahead that would lift that.
    fn lift_mask(&mut self, hardware: &mut impl Hardware, id: LineId) {
        if !self.lines[id].has(flag::QUEUED) && self.lines[id].is_masking() {
            self.take(hardware, LOCAL);
        }
    }

    fn count_event(&mut self, _id: LineId) {
        self.counts.recorded += 1;
        trace!(
            RECORDED,
            self.lines[_id].traced_target(),
            self.lines[_id].irq.0
        );
    }

    /// Lets a physical line interrupt again.
    pub(super) fn acknowledge(&self, hardware: &mut impl Hardware, id: LineId) {
        match (self.lines[id].source, self.lines[id].target) {
            (Source::Device(channel), _) => hardware.acknowledge(channel),
            (Source::Crowded, _) => _ = hardware.crowded(self.lines[id].real(), 0, false),
            (Source::Core, Some(vcpu)) => hardware.acknowledge_private(vcpu, self.lines[id].real()),
            _ => {}
        }
    }

    /// A line's level has fallen.
    pub(super) fn lower(&mut self, hardware: &mut impl Hardware, id: LineId) {
        self.update(hardware, id, |line| line.flags &= !flag::ASSERTED);
    }

    /// Records a physical interrupt. A level stays unacknowledged until the guest ends it.
    #[inline(always)] // For the target for `checked` latency.
    pub(super) fn fire(&mut self, hardware: &mut impl Hardware, id: LineId) {
        const UNUSUAL: u16 = flag::EDGE | flag::FOLLOWED | flag::ASSERTED | flag::ELSEWHERE;
        let line = &mut self.lines[id];
        // A linked line can come again only once the guest has ended it.
        if let Some(register) = line.link.take() {
            line.flags &= !(flag::LISTED | flag::ASSERTED);
            self.interfaces[LOCAL].vacate(register);
        }
        // For an idle level line nearly every test in `raise` folds away, if it has a copy to itself.
        // The target for `checked` latency needs that.
        if line.flags & (flag::LIVE | UNUSUAL) == flag::LIVE && line.latch == 0 {
            return self.raise(hardware, id, Signal::Level);
        }
        if line.is_masking() {
            // The kernel may have offered it, although it cannot be delivered yet.
            self.unsettled.insert(LOCAL);
        }
        if line.has(flag::EDGE) {
            self.acknowledge(hardware, id);
            self.latch(hardware, id, 1);
        } else {
            self.assert(hardware, id);
        }
    }

    /// Records the `lines` that the kernel has offered one by one, and then the other channels as one.
    #[cold]
    pub(super) fn fire_in_order(
        &mut self,
        hardware: &mut impl Hardware,
        lines: Lines,
        mut channels: Set<ChannelId>,
    ) {
        for intid in lines {
            if intid < FIRST_PPI {
                // It may be disabled, and its offer must then be withdrawn.
                self.unsettled.insert(LOCAL);
                self.now = self.now.next();
                let targets = Set::of(LOCAL).bits() as u8;
                self.send_sgi(hardware, LOCAL, sgi::Request { intid, targets }, true);
                continue;
            }
            let irq = VirtIrq(intid.into());
            let is_it =
                |&channel: &ChannelId| self.lines[self.lines_by_channel[channel]].irq == irq;
            if let Some(channel) = { channels }.find(is_it) {
                self.now = self.now.next();
                self.fire(hardware, self.lines_by_channel[channel]);
                channels.remove(channel);
            }
        }
        self.now = self.now.next();
        for channel in channels {
            self.fire(hardware, self.lines_by_channel[channel]);
        }
    }

    /// A line's level has gone high.
    #[inline(never)] // For the target for `checked` latency.
    pub(super) fn assert(&mut self, hardware: &mut impl Hardware, id: LineId) {
        self.raise(hardware, id, Signal::Level);
    }

    /// Sets bits of a line's latch, which make it pending until the guest takes them.
    #[inline(never)] // For the target for `checked` latency.
    pub(super) fn latch(&mut self, hardware: &mut impl Hardware, id: LineId, bits: u8) {
        self.raise(hardware, id, Signal::Latch(bits));
    }

    /// Records that a line of a vCPU's own core has risen.
    pub fn fire_private(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, number: u64) {
        self.fire(hardware, LineId::private(vcpu, PrivateIrq::field(number)));
    }

    /// Sends an SGI. On a GICv3 it reaches only those who have it in the given group.
    pub fn send_sgi(
        &mut self,
        hardware: &mut impl Hardware,
        sender: VcpuId,
        request: sgi::Request,
        is_group1: bool,
    ) {
        let Some(irq) = PrivateIrq::new(request.intid.into()) else {
            return;
        };
        for vcpu in Set::from_bits(request.targets.into()) & self.vcpus {
            let id = LineId::private(vcpu, irq);
            if !self.is_v3 {
                self.latch(hardware, id, 1 << sender.index());
            } else if self.lines[id].has(flag::GROUP1) == is_group1 {
                self.latch(hardware, id, 1);
            }
        }
    }

    /// Deactivates a line, as a write to `ICC_DIR_EL1` or `GICD_ICACTIVER` does.
    pub fn deactivate(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, irq: VirtIrq) {
        let Some(id) = self.find(vcpu, irq) else {
            return;
        };
        if self.is_direct {
            self.strobe(hardware, id, gicd::ICACTIVER);
        }
        self.reclaim(hardware, id);
        let line = self.lines[id];
        // Without extensions, a list register cannot be made to give up an active line.
        if line.has(flag::ACTIVE) && (self.has_extensions || !line.has(flag::LISTED)) {
            self.take(hardware, line.holder);
            self.interfaces[line.holder].forget_active(&line);
            self.finish(hardware, id);
        }
    }

    /// Activates a line, as a write to `GICD_ISACTIVER` does.
    pub(super) fn activate(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, id: LineId) {
        self.reclaim(hardware, id);
        if !self.lines[id].has(flag::ACTIVE | flag::LISTED) {
            let holder = self.lines[id].target.unwrap_or(vcpu);
            self.take(hardware, holder);
            self.interfaces[holder].unlisted += 1;
            self.update(hardware, id, |line| {
                (line.flags, line.holder) = (line.flags | flag::ACTIVE, holder);
            });
        }
    }

    /// Follows the guest's choice of trigger, as far as what drives the line allows.
    pub(super) fn set_trigger(&mut self, hardware: &mut impl Hardware, id: LineId, is_edge: bool) {
        let line = &mut self.lines[id];
        line.set(flag::CONFIGURED_EDGE, is_edge);
        let is_fixed = line.has(flag::ALWAYS_EDGE)
            || line.is_private()
            || (line.is_physical() && !self.has_extensions);
        if !is_fixed && is_edge != line.has(flag::EDGE) {
            self.update(hardware, id, |line| {
                line.set(flag::EDGE, is_edge);
                line.flags &= !flag::ASSERTED;
            });
            if let Some(channel) = self.lines[id].channel().filter(|_| !self.is_direct) {
                hardware.set_trigger(channel, is_edge);
                hardware.acknowledge(channel);
            } else if self.lines[id].source == Source::Crowded && !self.is_direct {
                hardware.crowded(self.lines[id].real(), label::TRIGGER, is_edge);
                self.acknowledge(hardware, id);
            }
        }
    }

    /// Finds out whether a physical level line, which cannot report its fall, is still high.
    pub(super) fn resample(&mut self, hardware: &mut impl Hardware, id: LineId, may_guess: bool) {
        self.reclaim(hardware, id);
        let line = self.lines[id];
        let is_high = match (line.source, line.target) {
            _ if !line.has(flag::ASSERTED) => return,
            (Source::Device(channel), _) => hardware.is_asserted(channel),
            (Source::Crowded, _) => Some(hardware.crowded(line.real(), label::ASSERTED, false)),
            (Source::Core, Some(vcpu)) => {
                self.take(hardware, vcpu);
                let can_tell = self.has_extensions && !line.is_only_reported();
                can_tell.then(|| self.strobe(hardware, id, 0)[0])
            }
            _ => return,
        };
        // If the kernel cannot tell, taking it for low makes it fire again if it is not.
        if !is_high.unwrap_or(!may_guess || line.has(flag::LISTED | flag::ACTIVE)) {
            self.lower(hardware, id);
            self.acknowledge(hardware, id);
        }
    }
}

//! What the kernel does for a line before the broker hears of it: it lists a `fast` one, and masks
//! what is less urgent than a `checked` one.

use septum_gic::Entry;
use septum_protocols::id::VcpuId;

use super::hardware::Hardware;
use super::interface::{BESIDE_ROUTES, Routes};
use super::line::{Assist, LineId, Route, flag, intid, irq_in};
use super::state::Vgic;
use crate::ids::LOCAL;

impl Vgic {
    /// Gives a `fast` line the route that suits its state, or none.
    pub(super) fn reroute(&mut self, hardware: &mut impl Hardware, id: LineId) {
        let (line, route) = (self.lines[id], self.route_for(id));
        let vcpu = route.map(|route| route.vcpu);
        if let Some(old) = line.routed_to().filter(|&old| Some(old) != vcpu) {
            hardware.route(old, line.real(), Entry::EMPTY, line.channel());
        }
        if let Some(new) = route.filter(|_| line.assist != Assist::Route(route)) {
            let entry = line.entry.with(if new.is_level { Entry::HW } else { 0 });
            hardware.route(new.vcpu, line.real(), entry, line.channel());
            self.interfaces[new.vcpu].note_route();
            self.unsettled.insert(new.vcpu);
        }
        self.lines[id].assist = Assist::Route(route);
        // An open route could list it a second time. Closing that may turn up the first.
        if let Some(vcpu) = vcpu.filter(|_| line.is_deliverable()) {
            self.close_routes(hardware, vcpu);
        }
    }

    fn route_for(&self, id: LineId) -> Option<Route> {
        let line = &self.lines[id];
        let is_wanted = match line.is_physical() {
            true => line.has(flag::LIVE),
            false if line.bell.is_some() => line.has(flag::LIVE) && line.target == Some(LOCAL),
            false => line.is_sgi() && self.is_live_for_kernel(line),
        };
        // A line that is in use does not move: it could be delivered on both cores at once.
        let is_in_use = line.has(flag::ACTIVE | flag::LISTED | flag::ASSERTED);
        let route = Route {
            vcpu: line.target?,
            priority: line.priority,
            is_group1: line.has(flag::GROUP1),
            is_level: line.is_physical() && !line.has(flag::EDGE),
        };
        (is_wanted && (!is_in_use || line.routed_to() == line.target)).then_some(route)
    }

    /// Takes in what a vCPU's routes have listed, and keeps them from listing more.
    pub(super) fn close_routes(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId) {
        if self.interfaces[vcpu].routes == Routes::Open {
            self.take(hardware, vcpu);
        }
    }

    /// Routes may open if the broker holds nothing that they could duplicate or overtake.
    pub(super) fn may_open_routes(&self, vcpu: VcpuId) -> bool {
        let interface = &self.interfaces[vcpu];
        let is_beside_routes = |(register, entry)| {
            let id = self.find(vcpu, irq_in(entry));
            register == BESIDE_ROUTES && id.is_none_or(|id| self.lines[id].routed_to().is_none())
        };
        interface.routes != Routes::Unused
            && interface.record.is_empty()
            && interface.unlisted == 0
            && interface.occupied().all(is_beside_routes)
    }

    /// Tells the kernel how urgent a line is, if it interrupts the core of its own vCPU. The kernel
    /// can then link it too.
    pub(super) fn set_masking(&mut self, hardware: &mut impl Hardware, id: LineId) {
        let line = &self.lines[id];
        let Assist::Mask(old) = line.assist else {
            return;
        };
        let is_wanted = line.target == Some(LOCAL) && self.is_live_for_kernel(line);
        let priority = is_wanted.then_some(line.priority);
        if priority != old {
            let entry = priority.map_or(Entry::EMPTY, |it| Entry::new(intid(line.irq), it, 0));
            hardware.route(LOCAL, line.real(), entry, line.channel());
            self.lines[id].assist = Assist::Mask(priority);
        }
        if is_wanted {
            self.lines[id].entry = self.lines[id].entry.with(Entry::HW);
        }
    }

    /// Says whether a line is pending behind the mask, after the effect of a write to `bank`.
    pub(super) fn is_masked(&self, hardware: &mut impl Hardware, id: LineId, bank: u64) -> bool {
        self.lines[id].is_masking() && self.strobe(hardware, id, bank)[0]
    }
}

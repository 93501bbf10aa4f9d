//! The list registers: which lines get them, and what comes back out.
//!
//! Nothing that waits in a record is more urgent than what is pending in a list register, unless
//! a list register is kept free for it and only the VMM's request is missing.

use septum_gic::Entry;
use septum_protocols::extension::give;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::vmm::Lines;

use super::hardware::{Hardware, ListRegister};
use super::interface::{BESIDE_ROUTES, Routes};
use super::line::{LineId, flag, intid, irq_in};
use super::state::Vgic;
use crate::record::Admitted;

impl Vgic {
    /// Lists what needs no VMM, and returns the lines for which the VMM's request is awaited.
    #[inline(always)] // For the target for `checked` latency.
    pub(super) fn fill(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId) -> Lines {
        let interface = &self.interfaces[vcpu];
        // Mostly nothing needs rearranging, and at most one line waits. The target for `checked`
        // latency leaves no time to find that out the long way.
        match interface.record.len() {
            _ if interface.is_taken || interface.routes == Routes::Closed => {}
            0 => return Lines::default(),
            1 if !interface.free.is_empty() => return self.share_out(hardware, vcpu, 1),
            _ => {}
        }
        self.rearrange(hardware, vcpu)
    }

    #[inline(never)] // For the target for `checked` latency.
    fn rearrange(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId) -> Lines {
        if !self.interfaces[vcpu].record.is_empty() {
            self.make_room(hardware, vcpu);
        }
        let offer = self.share_out(hardware, vcpu, self.interfaces[vcpu].room());
        let interface = &self.interfaces[vcpu];
        if interface.is_taken {
            self.give(hardware, vcpu);
        } else if interface.routes == Routes::Closed && self.may_open_routes(vcpu) {
            // Only a give opens them. The take leaves the vCPU unsettled, so one follows.
            self.take(hardware, vcpu);
        }
        offer
    }

    /// Frees list registers for lines that have a better claim than those in them.
    fn make_room(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId) {
        if self.interfaces[vcpu].is_crowded() {
            self.take(hardware, vcpu);
        }
        let interface = &self.interfaces[vcpu];
        if interface.is_taken && interface.free.is_empty() && self.has_extensions {
            self.park_one(vcpu);
        }
    }

    /// Gives `room` free list registers to the first events: at once, or else by an offer to the VMM.
    #[inline(always)] // For the target for `checked` latency.
    fn share_out(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, room: usize) -> Lines {
        let (mut offer, mut offered) = (Lines::default(), 0);
        for _ in 0..room {
            let record = &mut self.interfaces[vcpu].record;
            let Some(&event) = record.events().get(offered) else {
                break;
            };
            match record.admit_unasked(offered) {
                Some(admitted) => self.list(hardware, vcpu, admitted),
                None => (offer, offered) = (offer.with(offered, intid(event.irq)), offered + 1),
            }
        }
        offer
    }

    /// Puts a line in a free list register. Whoever has admitted it has seen that there is one.
    #[inline(always)] // For the target for `checked` latency.
    pub(super) fn list(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, admitted: Admitted) {
        let free = self.interfaces[vcpu].free.first();
        let (Some(id), Some(register)) = (LineId::new(admitted.place().into()), free) else {
            return;
        };
        let line = &mut self.lines[id];
        let mut entry = line.entry;
        line.flags = line.flags & !(flag::QUEUED | flag::ADMITTED) | flag::LISTED;
        line.holder = vcpu;
        if line.latch != 0 {
            let sender = line.latch.trailing_zeros() as u8;
            entry = entry.without(Entry::HW).from_cpu(sender);
            line.latch &= !(1 << sender);
            line.flags |= flag::LATCH_LISTED;
        } else if self.interfaces[vcpu].free == Set::of(register) {
            // A linked line keeps its list register until it comes again, so the last is for all.
            entry = entry.without(Entry::HW);
        }
        line.link = entry.has(Entry::HW).then_some(register);
        self.counts.delivered += 1;
        trace!(INJECTED, vcpu.index(), entry.intid());
        let interface = &mut self.interfaces[vcpu];
        interface.occupy(register, entry);
        if !interface.is_taken {
            hardware.list(vcpu, register, entry);
        }
    }

    /// The guest has ended the line in a list register.
    pub fn ended(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, register: ListRegister) {
        let entry = self.interfaces[vcpu].listed[register];
        if entry != Entry::EMPTY {
            self.interfaces[vcpu].vacate(register);
            self.unsettled.insert(vcpu);
            if let Some(id) = self.find(vcpu, irq_in(entry)) {
                self.finish(hardware, id);
            }
        } else {
            self.stirred = self.stirred | self.routed_bells;
        }
    }

    /// Whether no line is listed for a vCPU.
    pub fn is_idle(&self, vcpu: VcpuId) -> bool {
        self.interfaces[vcpu].occupied().next().is_none()
    }

    /// Takes a vCPU's list registers in hand until it is settled. Active lines keep theirs; pending
    /// ones go back to the record, with their place in it.
    pub fn take(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId) {
        let interface = &mut self.interfaces[vcpu];
        if self.is_direct || interface.is_taken {
            return;
        }
        let taken = hardware.take(vcpu, &interface.listed);
        interface.hold();
        interface.free = Set::ALL - interface.occupied().map(|(register, _)| register).collect();
        self.unsettled.insert(vcpu);
        self.stirred = self.stirred | self.routed_bells;
        self.counts.recorded += taken.routed;
        self.counts.delivered += taken.routed;
        // A route may have the broker's list register, before or after the broker's line was meant to.
        if taken.bounced {
            let entry = interface.listed[BESIDE_ROUTES];
            self.take_back(hardware, vcpu, BESIDE_ROUTES, entry);
        } else if taken.entries[BESIDE_ROUTES].has(Entry::HW) && interface.routes != Routes::Unused
        {
            self.ended(hardware, vcpu, BESIDE_ROUTES);
        }
        for register in Set::ALL - taken.unknown {
            let entry = taken.entries[register];
            match entry.has(Entry::PENDING | Entry::ACTIVE) {
                true => self.take_back(hardware, vcpu, register, entry),
                false => self.ended(hardware, vcpu, register),
            }
        }
        for irq in taken.queued {
            let id = LineId::private(vcpu, irq);
            let line = &mut self.lines[id];
            line.latch |= 1 << taken.sender.index();
            (line.flags, line.since) = (line.flags | flag::ADMITTED, self.now);
            self.counts.delivered = self.counts.delivered.saturating_sub(1);
            self.file(hardware, id);
        }
        if let Some(running) = taken.ended_unlisted {
            self.end_parked(hardware, vcpu, running.trailing_zeros());
        }
    }

    /// Learns from a list register that is still in use.
    fn take_back(
        &mut self,
        hardware: &mut impl Hardware,
        vcpu: VcpuId,
        register: ListRegister,
        entry: Entry,
    ) {
        let Some(id) = self.find(vcpu, irq_in(entry)) else {
            return;
        };
        let (line, interface) = (&mut self.lines[id], &mut self.interfaces[vcpu]);
        let is_by_route = interface.listed[register] == Entry::EMPTY;
        if is_by_route {
            line.flags |= match entry.has(Entry::HW) {
                true => flag::ASSERTED,
                false => flag::LATCH_LISTED,
            };
            (line.holder, line.since) = (vcpu, self.now);
        }
        if entry.has(Entry::PENDING) {
            line.latch |= u8::from(line.has(flag::LATCH_LISTED)) << entry.source();
            line.flags |= flag::ADMITTED;
            self.counts.delivered = self.counts.delivered.saturating_sub(1);
        }
        (line.flags, line.link) = (line.flags & !flag::LATCH_LISTED, None);
        line.set(flag::ACTIVE | flag::LISTED, entry.has(Entry::ACTIVE));
        if entry.has(Entry::ACTIVE) {
            let active = entry.without(Entry::PENDING | Entry::HW | Entry::EOI);
            interface.occupy(register, active);
        } else {
            interface.vacate(register);
            self.file(hardware, id);
        }
    }

    /// Every list register is active: frees that of the outermost handler.
    fn park_one(&mut self, vcpu: VcpuId) {
        let interface = &mut self.interfaces[vcpu];
        let outermost = (interface.occupied()).max_by_key(|(_, entry)| entry.priority());
        if let Some((register, entry)) = outermost {
            interface.vacate(register);
            interface.unlisted += 1;
            if let Some(id) = self.find(vcpu, irq_in(entry)) {
                self.lines[id].flags &= !flag::LISTED;
                self.lines[id].parked_at = Some(entry.priority());
            }
        }
    }

    /// The hardware does not say which unlisted lines the guest has ended. But handlers nest, so
    /// they are those that it took at a priority above the one that is still `running`.
    fn end_parked(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, running: u32) {
        for id in self.all_lines() {
            let line = &self.lines[id];
            if line.parked_at.is_some_and(|it| u32::from(it) < running) && line.holder == vcpu {
                self.interfaces[vcpu].forget_active(line);
                self.finish(hardware, id);
            }
        }
    }

    /// Hands the list registers back, and lets the vCPU run.
    fn give(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId) {
        let opens = self.may_open_routes(vcpu);
        self.unsettled.remove(vcpu);
        let interface = &mut self.interfaces[vcpu];
        interface.is_taken = false;
        interface.is_watching = interface.free.is_empty() && !interface.record.is_empty();
        if opens {
            interface.routes = Routes::Open;
            interface.free = interface.free & Set::of(BESIDE_ROUTES);
        }
        let option = |is_on: bool, bit| if is_on { bit } else { 0 };
        let options = option(opens, give::OPEN_ROUTES | give::QUEUE_SGIS)
            | option(interface.unlisted != 0, give::WATCH_UNLISTED)
            | option(interface.is_watching, give::WATCH_PENDING);
        hardware.give(vcpu, &interface.listed, options);
    }
}

//! The list registers: which lines get them, and what comes back out.
//!
//! Nothing that waits in a record is more urgent than what is pending in a list register, unless
//! a list register is kept free for it and only the VMM's request is missing.

use septum_gic::{Entry, LIST_REGISTERS};
use septum_protocols::extension::give;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::Lines;

use super::Vgic;
use super::line::{Line, flag};
use crate::machine::Interrupts;
use crate::record::{Admitted, Event, Record};

const ALL: u8 = (1 << LIST_REGISTERS) - 1;
/// The list register that the broker may fill while routes are open.
const BESIDE_ROUTES: u8 = 1;

/// A vCPU's CPU interface.
#[derive(Clone, Debug)]
#[repr(C, align(1024))]
pub struct Interface {
    /// What the broker has put in each list register, in the state in which it last saw it.
    listed: [Entry; LIST_REGISTERS],
    /// The list registers that the broker may fill, as bits.
    free: u8,
    /// Whether the broker has the list registers in hand, and the vCPU is held.
    taken: bool,
    /// Whether they are not taken, and the routes are open if there are any.
    steady: bool,
    /// Whether any line has had a route here.
    has_routes: bool,
    pub routes_open: bool,
    /// Whether the kernel reports when no listed line is pending.
    watching: bool,
    /// The number of active lines that are in no list register.
    pub unlisted: u8,
    /// As of the last take.
    pub timer_asserted: Option<bool>,
    pub record: Record,
}

impl Default for Interface {
    fn default() -> Self {
        Self {
            listed: [Entry::EMPTY; LIST_REGISTERS],
            free: ALL,
            taken: false,
            steady: true,
            has_routes: false,
            routes_open: false,
            watching: false,
            unlisted: 0,
            timer_asserted: None,
            record: Record::default(),
        }
    }
}

impl Interface {
    /// Forgets everything. The list registers are in hand.
    pub fn reset(&mut self) {
        *self = Self::default();
        (self.taken, self.steady) = (true, false);
    }

    /// A line has got a route here.
    pub fn note_route(&mut self) {
        (self.has_routes, self.steady) = (true, self.routes_open);
    }

    #[inline(always)]
    fn room(&self) -> usize {
        const ONES_IN_A_NIBBLE: u64 = 0x4332_3221_3221_2110;
        (ONES_IN_A_NIBBLE >> (self.free % 16 * 4) & 7) as usize
    }

    fn vacate(&mut self, index: usize) {
        self.listed[index % LIST_REGISTERS] = Entry::EMPTY;
        self.free |= 1 << (index % LIST_REGISTERS);
    }

    fn occupied(&self) -> impl Iterator<Item = (usize, Entry)> + use<> {
        let listed = self.listed.into_iter().enumerate();
        listed.filter(|&(_, entry)| entry != Entry::EMPTY)
    }

    /// An active line of this vCPU is being deactivated by hand.
    pub fn forget_active(&mut self, line: &Line) {
        if line.is_active_unlisted() {
            self.unlisted = self.unlisted.saturating_sub(1);
        } else if let Some((index, _)) = self
            .occupied()
            .find(|(_, entry)| entry.intid() == line.intid)
        {
            self.vacate(index);
        }
    }

    /// Whether a line that waits is more urgent than one in a list register.
    fn is_outranked_by(&self, event: &Event) -> bool {
        let mut listed = self.occupied();
        listed.any(|(_, entry)| event.priority() < entry.priority())
    }

    /// Whether all that waits is for the VMM to request, and has a list register to go to.
    #[inline(always)]
    fn fits_one_offer(&self) -> bool {
        let events = self.record.events();
        events.len() <= self.room() && !events.iter().any(|event| event.is_direct())
    }

    /// Whether the list registers must be rearranged for the first line that has none.
    fn is_crowded(&self) -> bool {
        let first_out = self.record.events().get(self.room());
        first_out.is_some_and(|event| !self.watching || self.is_outranked_by(event))
    }
}

impl Vgic {
    /// Checks the VMM's request to inject lines, and carries it out if it passes.
    #[inline(always)]
    pub fn inject(
        &mut self,
        hardware: &mut impl Interrupts,
        vcpu: usize,
        lines: Lines,
    ) -> Result<(), Refusal> {
        let interface = self.interface(vcpu);
        // For one line it is enough to know that there is any room, which is quicker.
        let mut permit = match lines.0 >> 16 {
            0 if interface.free != 0 => interface.record.check(lines, 1)?,
            _ => interface.record.check(lines, interface.room())?,
        };
        while let Some(admitted) = self.interface(vcpu).record.admit(&mut permit) {
            self.list(hardware, vcpu, admitted);
        }
        self.unsettled |= 1 << (vcpu % 8);
        Ok(())
    }

    #[inline(always)]
    fn list(&mut self, hardware: &mut impl Interrupts, vcpu: usize, admitted: Admitted) {
        let Some(id) = self.find(vcpu, admitted.event().intid()) else {
            return;
        };
        let line = self.line_mut(id);
        let mut entry = line.entry;
        line.flags = line.flags & !(flag::QUEUED | flag::ADMITTED) | flag::LISTED;
        line.holder = vcpu as u8;
        if line.latch != 0 {
            entry = entry.from_cpu(line.latch.trailing_zeros() as u8);
            line.latch &= line.latch - 1;
            line.flags |= flag::LATCH_LISTED;
        }
        self.delivered += 1;
        trace!(INJECTED, vcpu, entry.intid());
        let interface = self.interface(vcpu);
        let index = interface.free.trailing_zeros() as usize % LIST_REGISTERS;
        interface.free &= interface.free.wrapping_sub(1);
        interface.listed[index] = entry;
        if !interface.taken {
            hardware.list(vcpu, index, entry);
        }
    }

    /// The guest has ended the line in a list register.
    pub fn ended(&mut self, hardware: &mut impl Interrupts, vcpu: usize, index: usize) {
        let interface = self.interface(vcpu);
        let entry = interface.listed.get(index).copied().unwrap_or_default();
        if entry != Entry::EMPTY {
            interface.vacate(index);
            self.unsettled |= 1 << (vcpu % 8);
            if let Some(id) = self.find(vcpu, entry.intid()) {
                self.finish(hardware, id);
            }
        }
    }

    /// Takes a vCPU's list registers in hand until the next [`Self::settle`]. Active lines keep
    /// theirs; pending ones go back to the record, with their place in it.
    pub fn take(&mut self, hardware: &mut impl Interrupts, vcpu: usize) {
        if self.direct || self.interface(vcpu).taken {
            return;
        }
        let interface = self.interface(vcpu);
        let taken = hardware.take(vcpu, &interface.listed);
        (interface.taken, interface.routes_open, interface.steady) = (true, false, false);
        interface.timer_asserted = taken.timer_asserted;
        interface.free = interface
            .occupied()
            .fold(ALL, |free, (index, _)| free & !(1 << index));
        self.unsettled |= 1 << (vcpu % 8);
        self.recorded += taken.routed;
        self.delivered += taken.routed;
        // A route may have the first list register, before or after the broker's line was meant to.
        if taken.bounced {
            let entry = self.interface(vcpu).listed[0];
            self.take_back(hardware, vcpu, 0, entry);
        } else if taken.entries[0].has(Entry::HW) {
            self.ended(hardware, vcpu, 0);
        }
        for (index, entry) in taken.entries.into_iter().enumerate() {
            if taken.unknown >> index & 1 != 0 {
                continue;
            } else if entry.has(Entry::PENDING | Entry::ACTIVE) {
                self.take_back(hardware, vcpu, index, entry);
            } else {
                self.ended(hardware, vcpu, index);
            }
        }
        if let Some(running) = taken.ended_unlisted {
            self.end_parked(hardware, vcpu, running.trailing_zeros());
        }
    }

    fn take_back(
        &mut self,
        hardware: &mut impl Interrupts,
        vcpu: usize,
        index: usize,
        entry: Entry,
    ) {
        let Some(id) = self.find(vcpu, entry.intid()) else {
            return;
        };
        let (now, by_route) = (self.now, self.interface(vcpu).listed[index] == Entry::EMPTY);
        let line = self.line_mut(id);
        if by_route {
            line.flags |= if entry.has(Entry::HW) {
                flag::ASSERTED
            } else {
                flag::LATCH_LISTED
            };
            (line.holder, line.since) = (vcpu as u8, now);
        }
        if entry.has(Entry::PENDING) {
            line.latch |= u8::from(line.has(flag::LATCH_LISTED)) << entry.source();
            line.flags |= flag::ADMITTED;
        }
        line.flags &= !flag::LATCH_LISTED;
        line.set(flag::ACTIVE | flag::LISTED, entry.has(Entry::ACTIVE));
        self.delivered = self
            .delivered
            .saturating_sub(entry.has(Entry::PENDING).into());
        let interface = self.interface(vcpu);
        if entry.has(Entry::ACTIVE) {
            interface.listed[index] = entry.without(Entry::PENDING | Entry::HW | Entry::EOI);
            interface.free &= !(1 << index);
        } else {
            interface.vacate(index);
            self.file(hardware, id);
        }
    }

    /// The hardware does not say which unlisted lines the guest has ended. But handlers nest, so
    /// they are those that it took at a priority above the one that is still `running`.
    fn end_parked(&mut self, hardware: &mut impl Interrupts, vcpu: usize, running: u32) {
        for id in self.all_lines() {
            let line = *self.line(id);
            let dropped = line
                .parked_at
                .is_some_and(|priority| u32::from(priority) < running);
            if dropped && usize::from(line.holder) == vcpu {
                self.interface(vcpu).forget_active(&line);
                self.finish(hardware, id);
            }
        }
    }

    /// Every list register is active: frees that of the outermost handler.
    fn park_one(&mut self, vcpu: usize) {
        let interface = self.interface(vcpu);
        if let Some((index, entry)) = interface
            .occupied()
            .max_by_key(|(_, entry)| entry.priority())
        {
            interface.vacate(index);
            interface.unlisted += 1;
            if let Some(id) = self.find(vcpu, entry.intid()) {
                let line = self.line_mut(id);
                line.flags &= !flag::LISTED;
                line.parked_at = Some(entry.priority());
            }
        }
    }

    /// Routes may open if the broker holds nothing that they could duplicate or overtake.
    fn may_open_routes(&mut self, vcpu: usize) -> bool {
        let interface = self.interface(vcpu);
        let quiet = interface.has_routes && interface.record.is_empty() && interface.unlisted == 0;
        let beside_routes = |gic: &Self, (index, entry): (usize, Entry)| {
            let routed = gic
                .find(vcpu, entry.intid())
                .is_some_and(|id| gic.line(id).has(flag::ROUTED));
            1 << index == BESIDE_ROUTES && !routed
        };
        quiet
            && self
                .interface(vcpu)
                .occupied()
                .all(|listed| beside_routes(self, listed))
    }

    /// Lists what needs no VMM, and returns the lines for which the VMM's request is awaited.
    #[inline(always)]
    pub fn settle(&mut self, hardware: &mut impl Interrupts, vcpu: usize) -> Lines {
        let interface = self.interface(vcpu);
        if interface.steady {
            // The usual cases: nothing waits, or all that does has a list register to go to.
            match interface.record.len() {
                0 => return Lines::default(),
                1 if interface.free != 0 => {
                    let only = interface.record.events()[0];
                    let Some(admitted) = interface.record.admit_direct(0) else {
                        return Lines::default().with(0, only.intid());
                    };
                    self.list(hardware, vcpu, admitted);
                    return Lines::default();
                }
                _ if interface.fits_one_offer() => {
                    return interface
                        .record
                        .events()
                        .iter()
                        .map(|event| event.intid())
                        .collect();
                }
                _ => {}
            }
        }
        self.settle_in_any_state(hardware, vcpu)
    }

    #[inline(never)]
    fn settle_in_any_state(&mut self, hardware: &mut impl Interrupts, vcpu: usize) -> Lines {
        if self.interface(vcpu).is_crowded() {
            self.take(hardware, vcpu);
        }
        let interface = self.interface(vcpu);
        if interface.taken
            && interface.free == 0
            && !interface.record.is_empty()
            && hardware.has_extensions()
        {
            self.park_one(vcpu);
        }
        let (mut offer, mut offered) = (Lines::default(), 0);
        while offered < self.interface(vcpu).room() {
            let record = &mut self.interface(vcpu).record;
            if let Some(admitted) = record.admit_direct(offered) {
                self.list(hardware, vcpu, admitted);
            } else if let Some(event) = record.events().get(offered) {
                offer = offer.with(offered, event.intid());
                offered += 1;
            } else {
                break;
            }
        }
        if self.interface(vcpu).taken {
            self.give(hardware, vcpu);
        } else if !self.interface(vcpu).routes_open && self.may_open_routes(vcpu) {
            // Only a give opens them, and with the list registers taken this round ends in one.
            self.take(hardware, vcpu);
            return self.settle_in_any_state(hardware, vcpu);
        }
        offer
    }

    fn give(&mut self, hardware: &mut impl Interrupts, vcpu: usize) {
        let open = self.may_open_routes(vcpu);
        let interface = self.interface(vcpu);
        (interface.taken, interface.routes_open) = (false, open);
        interface.steady = open == interface.has_routes;
        interface.watching = interface.free == 0 && !interface.record.is_empty();
        if open {
            interface.free &= BESIDE_ROUTES;
        }
        let options = [
            (open, give::OPEN_ROUTES),
            (interface.unlisted != 0, give::WATCH_UNLISTED),
            (interface.watching, give::WATCH_PENDING),
        ];
        let options = options
            .iter()
            .fold(0, |all, &(on, bit)| if on { all | bit } else { all });
        hardware.give(vcpu, &interface.listed, options);
    }

    /// Whether the guest could take a listed line ahead of a more urgent one that waits.
    pub fn is_out_of_order(&self, vcpu: usize) -> bool {
        let interface = &self.interfaces[vcpu % self.interfaces.len()];
        let first = interface.record.events().first();
        first.is_some_and(|event| interface.is_outranked_by(event))
    }

    /// Adds what the kernel's routes have delivered to the counts.
    pub fn count_routed(&mut self, hardware: &mut impl Interrupts, vcpu: usize) {
        if self.interface(vcpu).routes_open {
            self.take(hardware, vcpu);
        }
    }
}

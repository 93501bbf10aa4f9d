//! What the broker knows of one vCPU's CPU interface.

use septum_gic::{Entry, LIST_REGISTERS};
use septum_protocols::id::Set;
use septum_protocols::vmm::Lines;

use super::hardware::ListRegister;
use super::line::{Line, intid, irq_in};
use crate::record::{Event, Record};

/// The list register that the broker may fill while routes are open.
pub const BESIDE_ROUTES: ListRegister = ListRegister::FIRST;

/// Whether the kernel lists a vCPU's `fast` lines by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routes {
    /// No line has had a route.
    Unused,
    Open,
    /// The broker lists them, until it can open the routes again.
    Closed,
}

/// A vCPU's list registers, and what waits for them.
// With a power of two for its size, it is indexed by a shift.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(2048))]
pub struct Interface {
    /// What the broker has put in each list register, in the state in which it last saw it.
    pub listed: [Entry; LIST_REGISTERS],
    /// The list registers that the broker may fill.
    pub free: Set<ListRegister>,
    /// Whether the broker has the list registers in hand, and the vCPU is held.
    pub is_taken: bool,
    pub routes: Routes,
    /// Whether the kernel reports when no listed line is pending.
    pub is_watching: bool,
    /// The number of active lines that are in no list register.
    pub unlisted: u8,
    pub record: Record,
}

impl Interface {
    /// As at power-on.
    pub const IDLE: Self = Self {
        listed: [Entry::EMPTY; LIST_REGISTERS],
        free: Set::ALL,
        is_taken: false,
        routes: Routes::Unused,
        is_watching: false,
        unlisted: 0,
        record: Record::EMPTY,
    };

    /// The number of list registers that the broker may fill.
    pub fn room(&self) -> usize {
        self.free.bits().count_ones() as usize
    }

    /// The list registers have been taken, which closes the routes.
    pub fn hold(&mut self) {
        self.is_taken = true;
        if self.routes == Routes::Open {
            self.routes = Routes::Closed;
        }
    }

    /// A line has got a route.
    pub fn note_route(&mut self) {
        if self.routes == Routes::Unused {
            self.routes = Routes::Closed;
        }
    }

    pub fn occupy(&mut self, register: ListRegister, entry: Entry) {
        self.listed[register] = entry;
        self.free.remove(register);
    }

    pub fn vacate(&mut self, register: ListRegister) {
        self.listed[register] = Entry::EMPTY;
        self.free.insert(register);
    }

    pub fn occupied(&self) -> impl Iterator<Item = (ListRegister, Entry)> + use<> {
        let listed = ListRegister::all().zip(self.listed);
        listed.filter(|&(_, entry)| entry != Entry::EMPTY)
    }

    /// An active line of this vCPU ends without a report of that from its list register.
    pub fn forget_active(&mut self, line: &Line) {
        if line.is_active_unlisted() {
            self.unlisted = self.unlisted.saturating_sub(1);
        } else if let Some((register, _)) = self.occupied().find(|it| irq_in(it.1) == line.irq) {
            self.vacate(register);
        }
    }

    /// Whether an offer has all that waits, in order, and that needs nothing but the VMM's request.
    pub fn supports(&self, offer: Lines) -> bool {
        let (events, mut offered) = (self.record.events(), offer);
        let is_offered = |it: &Event| it.needs_request && offered.next() == Some(intid(it.irq));
        (1..=self.room()).contains(&events.len())
            && events.iter().all(is_offered)
            && offered.is_empty()
    }

    /// Whether a line that waits is more urgent than one in a list register.
    pub fn is_outranked_by(&self, event: &Event) -> bool {
        let mut listed = self.occupied();
        listed.any(|(_, entry)| event.priority < entry.priority())
    }

    /// The same for the first line that waits, and one that is linked.
    pub fn is_link_outranked(&self) -> bool {
        let is_outranked =
            |first: &Event, it: &Entry| it.has(Entry::HW) && first.priority < it.priority();
        let first = self.record.events().first();
        first.is_some_and(|first| self.listed.iter().any(|it| is_outranked(first, it)))
    }

    /// Whether the list registers must be rearranged for the first line that has none.
    pub fn is_crowded(&self) -> bool {
        let first_out = self.record.events().get(self.room());
        first_out.is_some_and(|event| !self.is_watching || self.is_outranked_by(event))
    }
}

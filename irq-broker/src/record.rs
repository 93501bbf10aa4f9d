//! The record of what waits for one vCPU, and the checks on injections.
//!
//! The checks are Devlore's. Origin: each injection uses up the recorded event of its line.
//! Priority: the most urgent goes first. Order: equals go in order of arrival, except that lines
//! that become pending together, in one request, may be named in any order.

use septum_gic::intid::FIRST_SPI;
use septum_protocols::config::MAX_SPIS;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::Lines;

/// Events coalesce per line, so the record cannot hold more than a vCPU has lines.
const CAPACITY: usize = FIRST_SPI as usize + MAX_SPIS;

/// When an event came. Events of one wake-up share a moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Moment(u64);

impl Moment {
    /// The next moment. After 2^48 the count wraps, which misorders the few that wait just then.
    #[inline]
    pub fn next(self) -> Self {
        Self((self.0 + (1 << Event::MOMENT)) & ((1 << Event::PRIORITY) - 1))
    }
}

/// A line that waits. Events sort most urgent first, then oldest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Event(u64);

impl Event {
    const DIRECT: u64 = 1 << 10;
    const MOMENT: u32 = 11;
    const PRIORITY: u32 = 59;

    /// An event of a line with a five-bit priority, as of the first moment. The broker injects a
    /// `direct` one by itself.
    #[inline]
    pub fn new(intid: u16, priority: u8, direct: bool) -> Self {
        let direct = if direct { Self::DIRECT } else { 0 };
        Self(u64::from(priority) << Self::PRIORITY | direct | u64::from(intid & 0x3ff))
    }

    /// An event from [`Self::new`], as of `moment`.
    #[inline]
    pub fn at(self, moment: Moment) -> Self {
        Self(self.0 | moment.0)
    }

    /// Its line.
    #[inline]
    pub fn intid(self) -> u16 {
        self.0 as u16 & 0x3ff
    }

    /// Its priority; lower is more urgent.
    #[inline]
    pub fn priority(self) -> u8 {
        (self.0 >> Self::PRIORITY) as u8
    }

    /// Whether the broker injects it by itself.
    #[inline]
    pub fn is_direct(self) -> bool {
        self.0 & Self::DIRECT != 0
    }

    /// Whether a VMM that asks for `intid` asks for this.
    #[inline]
    fn answers_to(self, intid: u16) -> bool {
        self.intid() == intid && !self.is_direct()
    }

    /// Its priority, then its moment.
    #[inline]
    fn rank(self) -> u64 {
        self.0 >> Self::MOMENT
    }
}

/// An injection that the record supports. Only a [`Record`] makes one, giving up the event for it,
/// and nothing else reaches a list register as pending.
#[derive(Debug, PartialEq, Eq)]
pub struct Admitted(Event);

impl Admitted {
    /// The event that it uses up.
    #[inline]
    pub fn event(&self) -> Event {
        self.0
    }
}

/// A request that has passed every check: that many events, now first in the record, may go.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub struct Permit(usize);

/// The events that wait for one vCPU, in order.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Record {
    len: usize,
    events: [Event; CAPACITY],
}

impl Default for Record {
    fn default() -> Self {
        Self {
            len: 0,
            events: [Event(0); CAPACITY],
        }
    }
}

impl Record {
    /// The events, first to go first.
    #[inline]
    pub fn events(&self) -> &[Event] {
        &self.events[..self.len.min(CAPACITY)]
    }

    /// The number of events.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether nothing waits.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Records an event of a line that has none here.
    #[inline(always)]
    pub fn insert(&mut self, event: Event) {
        let mut at = self.len;
        if at < CAPACITY {
            self.len += 1;
            while at > 0 && self.events[at - 1] > event {
                self.events[at] = self.events[at - 1];
                at -= 1;
            }
            self.events[at] = event;
        }
    }

    /// Forgets a line's event.
    pub fn withdraw(&mut self, intid: u16) {
        if let Some(at) = self
            .events()
            .iter()
            .position(|event| event.intid() == intid)
        {
            self.remove(at);
        }
    }

    #[inline(always)]
    fn remove(&mut self, at: usize) -> Event {
        let event = self.events[at % CAPACITY];
        self.len -= 1;
        if at < self.len {
            self.close_gap(at);
        }
        event
    }

    #[inline(never)]
    fn close_gap(&mut self, gap: usize) {
        for at in gap..self.len.min(CAPACITY - 1) {
            self.events[at] = self.events[at + 1];
        }
    }

    /// Gives up the event at `position`, if it is one that needs no VMM.
    #[inline(always)]
    pub fn admit_direct(&mut self, position: usize) -> Option<Admitted> {
        let direct = self.events().get(position)?.is_direct();
        direct.then(|| Admitted(self.remove(position)))
    }

    /// Checks a VMM's request, given `room` free list registers. A refusal changes nothing.
    #[inline(always)]
    pub fn check(&mut self, request: Lines, room: usize) -> Result<Permit, Refusal> {
        // A request that names the first events in order, as the offer does, passes every check.
        let mut count = 0;
        for intid in request {
            let next = self
                .events
                .get(count)
                .filter(|_| count < self.len && count < room);
            if next.is_none_or(|event| !event.answers_to(intid)) {
                return self.check_in_any_order(request, room);
            }
            count += 1;
        }
        Ok(Permit(count))
    }

    #[inline(never)]
    fn check_in_any_order(&mut self, request: Lines, room: usize) -> Result<Permit, Refusal> {
        let (mut rest, mut last, mut count) = (request, Event(0), 0);
        while let Some(intid) = rest.next() {
            let event = self.events().iter().find(|event| event.answers_to(intid));
            let event = event.filter(|_| !{ rest }.any(|later| later == intid));
            last = last.max(*event.ok_or(Refusal::NeverRaised)?);
            count += 1;
        }
        if count > room {
            return Err(Refusal::NoRoom);
        }
        let is_named = |event: &Event| { request }.any(|intid| event.answers_to(intid));
        if let Some(first_left) = self.events().iter().find(|event| !is_named(event)) {
            if first_left.priority() < last.priority() {
                return Err(Refusal::Overtakes);
            }
            if first_left.priority() == last.priority() && first_left.rank() < last.rank() {
                return Err(Refusal::Reorders);
            }
        }
        // Those that were passed over came in the same moment, so the record stays in order.
        let mut front = 0;
        for at in 0..self.events().len() {
            if is_named(&self.events[at]) {
                (front..at)
                    .rev()
                    .for_each(|at| self.events.swap(at, at + 1));
                front += 1;
            }
        }
        Ok(Permit(count))
    }

    /// Gives up the next event that `permit` covers. The record must not change in between.
    #[inline(always)]
    pub fn admit(&mut self, permit: &mut Permit) -> Option<Admitted> {
        permit.0 = permit.0.checked_sub(1).filter(|_| self.len != 0)?;
        Some(Admitted(self.remove(0)))
    }
}

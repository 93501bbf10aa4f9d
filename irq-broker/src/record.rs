//! The record of what waits for one vCPU, and the checks on injections.
//!
//! The checks are Devlore's. Origin: each injection uses up the recorded event of its line.
//! Priority: the most urgent goes first. Order: equals go in order of arrival, except that lines
//! that become pending together, in one request, may be named in any order.

use septum_gic::intid::FIRST_SPI;
use septum_protocols::config::BROKER_SPIS;
use septum_protocols::irq::VirtIrq;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::Lines;

/// Events coalesce per line, so the record cannot hold more than a vCPU has lines.
const CAPACITY: usize = FIRST_SPI as usize + BROKER_SPIS;

/// When an event came. Events of one wake-up share a moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u64);

impl Moment {
    /// The moment before any event.
    pub const FIRST: Self = Self(0);

    /// The next moment.
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A line that waits. Events sort most urgent first, then oldest first. Among the rest of equals, one
/// that can go at once does not wait behind one that needs a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    /// Lower is more urgent.
    pub priority: u8,
    /// When the line became pending.
    pub moment: Moment,
    /// Whether the VMM must ask for it. If not, the VMM has no say in it.
    pub needs_request: bool,
    /// The line.
    pub irq: VirtIrq,
    /// Where the controller keeps that line, so that it need not look it up again.
    pub place: u16,
}

impl Event {
    /// Whether a VMM that asks for `intid` asks for this.
    fn answers_to(&self, intid: u16) -> bool {
        self.irq == VirtIrq(intid.into()) && self.needs_request
    }
}

/// An injection that the record supports. Only a [`Record`] makes one, giving up the event for it,
/// and nothing else reaches a list register as pending.
#[derive(Debug, PartialEq, Eq)]
pub struct Admitted {
    irq: VirtIrq,
    place: u16,
}

impl Admitted {
    /// The line whose event it has used up.
    pub fn irq(&self) -> VirtIrq {
        self.irq
    }

    /// See [`Event::place`].
    pub fn place(&self) -> u16 {
        self.place
    }
}

/// A request that has passed every check: that many events, now first in the record, may go.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub struct Permit(usize);

/// The events that wait for one vCPU, in order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Record {
    len: usize,
    events: [Event; CAPACITY],
}

impl Default for Record {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Record {
    /// A record in which nothing waits.
    pub const EMPTY: Self = Self {
        len: 0,
        events: [Event {
            priority: 0,
            moment: Moment::FIRST,
            needs_request: false,
            irq: VirtIrq(0),
            place: 0,
        }; CAPACITY],
    };

    /// The events, first to go first.
    pub fn events(&self) -> &[Event] {
        self.events.get(..self.len).unwrap_or(&self.events)
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether nothing waits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Records an event of a line that has none here.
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
    pub fn withdraw(&mut self, irq: VirtIrq) {
        if let Some(at) = self.events().iter().position(|event| event.irq == irq) {
            self.remove(at);
        }
    }

    fn remove(&mut self, at: usize) -> Option<Admitted> {
        let &Event { irq, place, .. } = self.events().get(at)?;
        self.len -= 1;
        if at < self.len {
            self.close_gap(at);
        }
        Some(Admitted { irq, place })
    }

    #[inline(never)] // For the target for `checked` latency.
    fn close_gap(&mut self, at: usize) {
        if let Some([gap, later @ ..]) = self.events.get_mut(at..=self.len) {
            let mut gap = gap;
            for next in later {
                *gap = *next;
                gap = next;
            }
        }
    }

    /// Gives up the event at `position`, if it is one that needs no request.
    pub fn admit_unasked(&mut self, position: usize) -> Option<Admitted> {
        self.events().get(position).filter(|it| !it.needs_request)?;
        self.remove(position)
    }

    /// Checks a VMM's request, given `room` free list registers. A refusal changes nothing.
    #[inline(always)] // For the target for `checked` latency.
    pub fn check(&mut self, request: Lines, room: usize) -> Result<Permit, Refusal> {
        // The request's events are `count` of the first `span`.
        let (mut rest, mut count, mut span) = (request, 0, 0);
        while let Some(intid) = rest.next() {
            let found = match self.events().get(count) {
                // A VMM that follows the offer needs no search.
                Some(next) if next.answers_to(intid) => Some(count),
                _ => self.events().iter().position(|it| it.answers_to(intid)),
            };
            let once = found.filter(|_| !{ rest }.any(|later| later == intid));
            span = span.max(once.ok_or(Refusal::NeverRaised)? + 1);
            count += 1;
        }
        if count > room {
            return Err(Refusal::NoRoom);
        }
        if span > count {
            self.pass_over(request, span)?;
        }
        Ok(Permit(count))
    }

    /// Moves a request's events ahead of those among the first `span` that it leaves out. That is
    /// allowed only if they are as urgent and as old, so the record stays in order.
    #[cold]
    fn pass_over(&mut self, request: Lines, span: usize) -> Result<(), Refusal> {
        let is_named = |event: &Event| { request }.any(|intid| event.answers_to(intid));
        let events = self.events.get_mut(..span).unwrap_or_default();
        if let (Some(first_left), Some(last)) =
            (events.iter().find(|it| !is_named(it)), events.last())
        {
            if first_left.priority < last.priority {
                return Err(Refusal::Overtakes);
            }
            if first_left.priority == last.priority && first_left.moment < last.moment {
                return Err(Refusal::Reorders);
            }
        }
        // A request names at most a window of lines, and each round brings the next to the front.
        let mut rest = events;
        while let Some(at) = rest.iter().position(is_named)
            && let Some((front, later)) = rest.split_first_mut()
        {
            for event in later.iter_mut().take(at) {
                (*front, *event) = (*event, *front);
            }
            rest = later;
        }
        Ok(())
    }

    /// Gives up the next event that `permit` covers. The record must not change in between.
    pub fn admit(&mut self, permit: &mut Permit) -> Option<Admitted> {
        permit.0 = permit.0.checked_sub(1)?;
        self.remove(0)
    }
}

//! Every history of a record, within small bounds, with the rule kept beside it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use septum_protocols::status::Refusal;
use septum_protocols::vmm::WINDOW;
use stateright::{Model, Property};

use crate::rule::{Breach, Waiting, breaks, is_honest};

/// The lines' identifiers: the least, the greatest, and two that differ only in a high bit.
pub const INTIDS: [u16; 5] = [0, 1019, 27, 27 + 512, 40];

/// A record, or a mutant of it. It speaks of lines by their identifiers.
pub trait Subject: Clone + Default + Send + Sync + 'static {
    fn record(&mut self, event: Waiting);
    fn forget(&mut self, intid: u16);
    /// The lines that wait, first to go first.
    fn queue(&self) -> impl Iterator<Item = u16>;
    /// Checks a request, and takes all that it permits.
    fn request(&mut self, lines: &[usize], room: usize) -> Result<Vec<u16>, Refusal>;
    fn take_direct(&mut self, position: usize) -> Option<u16>;
}

#[derive(Clone, Default)]
pub struct State<R> {
    record: R,
    /// What waits, according to the history, by line.
    waiting: Vec<Waiting>,
    pub breach: Option<Breach>,
}

// The order of equals is all that a sound record holds beyond `waiting`.
impl<R: Subject> Hash for State<R> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.waiting, self.breach).hash(hasher);
        self.record.queue().for_each(|intid| intid.hash(hasher));
    }
}

impl<R: Subject> PartialEq for State<R> {
    fn eq(&self, other: &Self) -> bool {
        (&self.waiting, self.breach) == (&other.waiting, other.breach)
            && self.record.queue().eq(other.record.queue())
    }
}

impl<R> fmt::Debug for State<R> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} with {:?}", self.breach, self.waiting)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// At any moment, since an event that is taken back returns with its old one.
    Record(Waiting),
    Withdraw(usize),
    TakeDirect(usize),
    Request {
        lines: [usize; WINDOW],
        count: usize,
        room: usize,
    },
}

pub struct Histories<R> {
    events: Vec<Waiting>,
    always: Vec<Action>,
    subject: PhantomData<R>,
}

impl<R> Histories<R> {
    /// Line 0 may be direct. Requests name any of the lines, with repeats, and one that never waits.
    pub fn new(lines: usize, priorities: &[u8], moments: u8) -> Self {
        let (mut events, mut always) = (Vec::new(), Vec::new());
        for line in 0..lines {
            always.extend([Action::Withdraw(line), Action::TakeDirect(line)]);
            for &priority in priorities {
                for moment in 0..moments {
                    let kinds = [false, true]
                        .into_iter()
                        .filter(|&direct| !direct || line == 0);
                    events.extend(kinds.map(|direct| Waiting {
                        line,
                        priority,
                        moment,
                        direct,
                    }));
                }
            }
        }
        let names = lines + 1;
        for count in 0..=lines.min(WINDOW) {
            for number in 0..names.pow(count as u32) {
                let lines = std::array::from_fn(|at| number / names.pow(at as u32) % names);
                always.extend((0..=WINDOW).map(|room| Action::Request { lines, count, room }));
            }
        }
        Self {
            events,
            always,
            subject: PhantomData,
        }
    }
}

impl<R: Subject> State<R> {
    fn request(&mut self, lines: &[usize], room: usize) -> Result<(), Breach> {
        let honest = is_honest(&self.waiting, lines, room);
        let applies = |&breach: &Breach| breaks(breach, &self.waiting, lines, room);
        let mut admitted = match self.record.request(lines, room) {
            Ok(admitted) if honest => admitted,
            Ok(_) => {
                let rules = [
                    Breach::Origin,
                    Breach::Room,
                    Breach::Priority,
                    Breach::Order,
                ];
                return Err(rules.into_iter().find(applies).unwrap_or(Breach::Dishonest));
            }
            Err(_) if honest => return Err(Breach::HonestRefused),
            Err(refusal) => {
                let claim = match refusal {
                    Refusal::NeverRaised => Breach::Origin,
                    Refusal::NoRoom => Breach::Room,
                    Refusal::Overtakes => Breach::Priority,
                    Refusal::Reorders => Breach::Order,
                    _ => return Err(Breach::WrongReason),
                };
                return applies(&claim).then_some(()).ok_or(Breach::WrongReason);
            }
        };
        let in_turn = self.is_in_turn(admitted.iter().copied());
        let mut asked: Vec<_> = lines.iter().map(|&line| INTIDS[line]).collect();
        asked.sort();
        admitted.sort();
        self.waiting.retain(|event| !lines.contains(&event.line));
        (in_turn && admitted == asked)
            .then_some(())
            .ok_or(Breach::Bookkeeping)
    }

    fn find(&self, intid: u16) -> Option<&Waiting> {
        self.waiting
            .iter()
            .find(|event| INTIDS[event.line] == intid)
    }

    fn is_in_turn(&self, intids: impl Iterator<Item = u16>) -> bool {
        intids.is_sorted_by_key(|intid| self.find(intid).map(|it| (it.priority, it.moment)))
    }

    fn act(&mut self, action: Action) -> Result<(), Breach> {
        match action {
            Action::Record(event) => {
                self.record.record(event);
                self.waiting.push(event);
                self.waiting.sort();
            }
            Action::Withdraw(line) => {
                self.record.forget(INTIDS[line]);
                self.waiting.retain(|event| event.line != line);
            }
            Action::TakeDirect(position) => {
                let there = self.record.queue().nth(position);
                let due = there.filter(|&intid| self.find(intid).is_some_and(|it| it.direct));
                if self.record.take_direct(position) != due {
                    return Err(Breach::Origin);
                }
                self.waiting.retain(|event| Some(INTIDS[event.line]) != due);
            }
            Action::Request { lines, count, room } => self.request(&lines[..count], room)?,
        }
        Ok(())
    }

    /// The queue is what the broker offers, so it must hold each event once, and in turn.
    fn audit(&self) -> Result<(), Breach> {
        let is_held = |event: &Waiting| self.record.queue().any(|it| it == INTIDS[event.line]);
        let sound = self.record.queue().count() == self.waiting.len()
            && self.waiting.iter().all(is_held)
            && self.is_in_turn(self.record.queue());
        sound.then_some(()).ok_or(Breach::Bookkeeping)
    }
}

impl<R: Subject> Model for Histories<R> {
    type State = State<R>;
    type Action = Action;

    fn init_states(&self) -> Vec<State<R>> {
        vec![State::default()]
    }

    fn actions(&self, state: &State<R>, actions: &mut Vec<Action>) {
        if state.breach.is_none() {
            let is_idle = |new: &&Waiting| state.waiting.iter().all(|old| old.line != new.line);
            actions.extend(
                self.events
                    .iter()
                    .filter(is_idle)
                    .copied()
                    .map(Action::Record),
            );
            actions.extend_from_slice(&self.always);
        }
    }

    fn next_state(&self, last: &State<R>, action: Action) -> Option<State<R>> {
        let mut state = last.clone();
        state.breach = state.act(action).err();
        if state == *last {
            return None;
        }
        state.breach = state.breach.or(state.audit().err());
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("the rule holds", |_, state: &State<R>| {
            state.breach.is_none()
        })]
    }
}

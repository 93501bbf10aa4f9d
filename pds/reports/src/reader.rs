//! Follows the journal.

use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::fence;

use septum_protocols::journal::{EVENTS, Journal, Kind, WORDS};
use septum_protocols::operation::{REGISTERS, Registers};

/// The number of events in one vCPU's registers.
const GROUPS: usize = REGISTERS.div_ceil(WORDS);

/// One of the journal's.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// What has happened.
    pub kind: Kind,
    /// To which of health's children.
    pub subject: usize,
    /// When, since the counter started.
    pub milliseconds: u64,
    /// See [`Kind`].
    pub words: [u64; WORDS],
}

/// Something to put into words.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::large_enum_variant, reason = "there is no heap")]
pub enum Report {
    /// Any event but [`Kind::Registers`].
    Event(Event),
    /// The last of those, with all that they hold.
    Registers(Event, Registers),
    /// So many events were overwritten before they were read.
    Lost(u64),
}

impl Report {
    /// Its event, or the last of them.
    pub fn event(&self) -> Option<&Event> {
        match self {
            Self::Event(event) | Self::Registers(event, _) => Some(event),
            Self::Lost(_) => None,
        }
    }
}

/// A place in the journal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reader {
    /// The number of events that it has passed.
    pub position: u64,
    groups: [[u64; WORDS]; GROUPS],
    /// How many of those it has had in a row.
    filled: usize,
}

impl Reader {
    /// One that has passed so many events.
    pub fn at(position: u64) -> Self {
        Self {
            position,
            ..Self::default()
        }
    }

    /// The next report among the first `end` events.
    pub fn next(&mut self, journal: &Journal, end: u64) -> Option<Report> {
        while self.position < end {
            let place = &journal.events[self.position as usize % EVENTS];
            let [head, words @ ..] = place.each_ref().map(|word| word.load(Relaxed));
            fence(Acquire);
            // Health may be writing over the one before this.
            let oldest = (journal.written.load(Relaxed) + 1).saturating_sub(EVENTS as u64);
            if self.position < oldest {
                let lost = oldest - self.position;
                *self = Self::at(oldest);
                return Some(Report::Lost(lost));
            }
            self.position += 1;
            let event = Event {
                kind: Kind::from_number(head as u8)?,
                subject: usize::from((head >> 8) as u8),
                milliseconds: head >> 16,
                words,
            };
            if event.kind != Kind::Registers {
                self.filled = 0;
                return Some(Report::Event(event));
            }
            self.groups[self.filled % GROUPS] = words;
            self.filled += 1;
            if self.filled == GROUPS {
                let registers = self.groups.as_flattened().first_chunk()?;
                return Some(Report::Registers(event, *registers));
            }
        }
        None
    }
}

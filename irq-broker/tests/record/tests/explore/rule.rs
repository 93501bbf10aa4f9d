//! The rule, stated without the record's code: as what an honest VMM does, and as prohibitions.

/// An event. Lines are numbered from 0 here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Waiting {
    pub line: usize,
    pub priority: u8,
    pub moment: u8,
    /// It is the broker's to inject, and not the VMM's.
    pub direct: bool,
}

/// What can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Breach {
    /// A line is injected that has no event of the VMM's, or more often than it has one.
    Origin,
    /// More lines are injected than there are list registers for.
    Room,
    /// A more urgent line is left behind.
    Priority,
    /// An equal and older line is left behind.
    Order,
    /// Something else is admitted that no honest VMM asks for.
    Dishonest,
    /// An honest request is refused.
    HonestRefused,
    /// A refusal gives a reason that does not apply.
    WrongReason,
    /// The record's contents, or what it hands out, are not what its history says.
    Bookkeeping,
}

/// Whether an honest VMM could ask for these lines. It picks one at a time, while there is room:
/// any of the oldest among the most urgent. It may name its picks in any order.
pub fn is_honest(waiting: &[Waiting], request: &[usize], room: usize) -> bool {
    let mut picked = 0;
    for _ in 0..request.len() {
        let left = || waiting.iter().filter(|event| picked >> event.line & 1 == 0);
        let turn = left().map(|event| (event.priority, event.moment)).min();
        let pick = left().find(|event| {
            Some((event.priority, event.moment)) == turn
                && !event.direct
                && request.contains(&event.line)
        });
        let Some(pick) = pick else { return false };
        picked |= 1u32 << pick.line;
    }
    request.len() <= room
}

/// Whether a request breaks one prohibition.
pub fn breaks(breach: Breach, waiting: &[Waiting], request: &[usize], room: usize) -> bool {
    let asked = || waiting.iter().filter(|event| request.contains(&event.line));
    let passes = |is_wronged: fn(&Waiting, &Waiting) -> bool| {
        let mut left = waiting
            .iter()
            .filter(|event| !request.contains(&event.line));
        left.any(|left| asked().any(|asked| is_wronged(left, asked)))
    };
    match breach {
        Breach::Origin => asked().filter(|event| !event.direct).count() != request.len(),
        Breach::Room => request.len() > room,
        Breach::Priority => passes(|left, asked| left.priority < asked.priority),
        Breach::Order => {
            passes(|left, asked| left.priority == asked.priority && left.moment < asked.moment)
        }
        _ => false,
    }
}

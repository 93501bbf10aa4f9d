//! The longest path, in instructions.
//!
//! A path starts at an entry, or after a sleep. It ends at the next sleep, or where it leaves the program.
//! Each loop counts as its longest round, taken once more than its statement says: the last may be a test alone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};

use crate::Program;
use crate::binary::{Binary, Function};
use crate::loops::{Loop, Part, Shapes};
use crate::routines::{Kind, RETURN, Routine, Routines};
use crate::statements::{Rounds, Scale, Statements};

/// The longest ways on from some point: to the routine's return, and to the end of a path.
#[derive(Clone, Copy, Default)]
struct Onward {
    to_return: Option<u64>,
    to_end: Option<u64>,
}

impl Onward {
    fn max(self, other: Self) -> Self {
        Self {
            to_return: self.to_return.max(other.to_return),
            to_end: self.to_end.max(other.to_end),
        }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self {
            to_return: self.to_return.map(&change),
            to_end: self.to_end.map(&change),
        }
    }

    fn longest(self) -> u64 {
        self.to_return.max(self.to_end).unwrap_or(0)
    }
}

/// One call of a routine.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    entry: u64,
    size: Option<u64>,
    start: Start,
}

/// Where in a routine a path starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Start {
    Entry,
    /// After any sleep of its own, or of a routine that it calls.
    Sleep,
}

pub struct Paths<'a, 'file> {
    binary: &'a Binary<'file>,
    routines: &'a Routines,
    shapes: &'a Shapes,
    statements: &'a Statements,
    scale: &'a Scale,
    /// What the kernel adds to each system call but a sleep.
    system_call: u64,
    /// None while it is being worked out.
    found: BTreeMap<Call, Option<Onward>>,
    /// The routines that a path has come to, and whose calls are counted for the whole of it.
    counted: BTreeMap<u64, u64>,
}

impl<'a, 'file> Paths<'a, 'file> {
    pub fn new(
        program: &'a Program<'file>,
        statements: &'a Statements,
        scale: &'a Scale,
        system_call: u64,
    ) -> Self {
        Self {
            binary: &program.binary,
            routines: &program.routines,
            shapes: &program.shapes,
            statements,
            scale,
            system_call,
            found: BTreeMap::new(),
            counted: BTreeMap::new(),
        }
    }

    /// From any of some starts.
    pub fn longest(mut self, starts: impl IntoIterator<Item = (u64, Start)>) -> Result<u64> {
        let (mut length, size) = (0, None);
        for (entry, start) in starts {
            length = length.max(self.onward(Call { entry, size, start })?.longest());
        }
        let mut added = BTreeSet::new();
        while let Some((&entry, &times)) = self.counted.iter().find(|it| !added.contains(it.0)) {
            let start = Start::Entry;
            length += times * self.onward(Call { entry, size, start })?.longest();
            added.insert(entry);
        }
        Ok(length)
    }

    fn is_unused(&self, source: &[Function]) -> bool {
        (source.iter()).any(|it| self.statements.is_unused(it, self.scale))
    }

    fn onward(&mut self, call: Call) -> Result<Onward> {
        match self.found.get(&call) {
            Some(Some(known)) => return Ok(*known),
            Some(None) if call.start == Start::Sleep => return Ok(Onward::default()),
            Some(None) => bail!("{} calls itself", self.binary.function(call.entry)),
            None => self.found.insert(call, None),
        };
        let onward = self.follow(call)?;
        self.found.insert(call, Some(onward));
        Ok(onward)
    }

    /// Through all that the instruction at an address may call.
    fn callee(&mut self, call: Call, address: u64, start: Start) -> Result<Onward> {
        let (entries, size) = match self.routines.all[&call.entry][&address].kind {
            Kind::Call(entry, size) => (vec![entry], size),
            Kind::CallByPointer => (self.routines.pointed_to.iter().copied().collect(), None),
            _ => return Ok(Onward::default()),
        };
        let rounds = self.statements.rounds(&self.binary.function(call.entry));
        // `memcpy` may only pass its arguments on.
        let size = size.or(call.size.filter(|_| matches!(rounds, Some(Rounds::BySize))));
        let (mut all, source) = (Onward::default(), self.binary.source(address));
        for entry in entries {
            let function = self.binary.function(entry);
            if self.is_unused(&source) || self.statements.is_unused(&function, self.scale) {
                continue;
            }
            match self.statements.calls(&function, self.scale) {
                Some(times) if start == Start::Entry => _ = self.counted.insert(entry, times),
                _ => all = all.max(self.onward(Call { entry, size, start })?),
            }
        }
        Ok(all)
    }

    fn follow(&mut self, call: Call) -> Result<Onward> {
        let routine = &self.routines.all[&call.entry];
        // Each has the length of the path before it.
        let (mut firsts, mut whole) = (vec![(call.entry, 0)], Onward::default());
        if call.start == Start::Sleep {
            firsts.clear();
            for (&address, step) in routine {
                let inside = self.callee(call, address, Start::Sleep)?;
                whole.to_end = whole.to_end.max(inside.to_end);
                if let Some(length) = inside.to_return.or(step.kind.is_sleep().then_some(0)) {
                    firsts.extend(step.next.iter().map(|&next| (next, length)));
                }
            }
        }
        let onward = self.lengths(call, reached(routine, firsts.iter().map(|it| it.0)))?;
        let from = |(first, before)| onward[&first].map(|it| it + before);
        Ok(firsts.into_iter().map(from).fold(whole, Onward::max))
    }

    /// From each of some instructions. They lead to no others.
    fn lengths(&mut self, call: Call, wanted: BTreeSet<u64>) -> Result<BTreeMap<u64, Onward>> {
        let routine = &self.routines.all[&call.entry];
        let (to_return, to_end) = (Some(0), None);
        let mut onward = BTreeMap::from([(RETURN, Onward { to_return, to_end })]);
        if wanted.is_empty() {
            return Ok(onward);
        }
        let parts = self
            .shapes
            .of(self.binary, self.routines, call.entry)
            .iter();
        for part in parts.filter(|it| !it.members.is_disjoint(&wanted)) {
            let mut beyond = Onward::default();
            for &address in &part.members {
                let step = &routine[&address];
                let may_end = self.callee(call, address, Start::Entry)?.to_end.is_some();
                if may_end || step.kind.is_sleep() || step.next.is_empty() {
                    beyond.to_end = beyond.to_end.max(Some(0));
                }
                let next = step.next.iter().filter(|_| !step.kind.is_sleep());
                beyond = next
                    .filter_map(|it| onward.get(it))
                    .copied()
                    .fold(beyond, Onward::max);
            }
            let length = self.length(call, part, &[])?;
            onward.extend(
                part.members
                    .iter()
                    .map(|&it| (it, beyond.map(|it| it + length))),
            );
        }
        Ok(onward)
    }

    /// `outer` is the source of the loop that has the part.
    fn length(&mut self, call: Call, part: &Part, outer: &[Function]) -> Result<u64> {
        let routine = &self.routines.all[&call.entry];
        let Some(as_loop) = &part.as_loop else {
            let address = *part.members.first().context("a part is empty")?;
            let kind = routine[&address].kind;
            let is_served = matches!(kind, Kind::SystemCall(_))
                && !kind.is_sleep()
                && !self.is_unused(&self.binary.source(address));
            let inside = self.callee(call, address, Start::Entry)?.longest();
            return Ok(1 + inside + u64::from(is_served) * self.system_call);
        };
        let mut longest = BTreeMap::new();
        for inner in &as_loop.body {
            let next = inner.members.iter().flat_map(|it| &routine[it].next);
            let beyond = next
                .filter(|&&it| it != as_loop.head)
                .filter_map(|it| longest.get(it))
                .max();
            let length =
                beyond.copied().unwrap_or(0) + self.length(call, inner, &as_loop.source)?;
            longest.extend(inner.members.iter().map(|&it| (it, length)));
        }
        let rounds = if as_loop.source == outer {
            0
        } else {
            self.rounds(call, as_loop)?
        };
        Ok(longest.into_values().max().unwrap_or(0) * (rounds + 1))
    }

    fn rounds(&self, call: Call, as_loop: &Loop) -> Result<u64> {
        let function = as_loop.owner();
        if as_loop.is_retry || self.is_unused(&as_loop.source) {
            return Ok(0);
        }
        Ok(match (self.statements.rounds(function), call.size) {
            (Some(Rounds::Fixed(rounds)), _) => rounds,
            (Some(Rounds::By(rounds)), _) => rounds(self.scale),
            (Some(Rounds::BySize), Some(size)) => size / 8 + 14,
            (Some(Rounds::Waits), _) => 0,
            (Some(Rounds::BySize), None) => bail!("{function} is called with a size that varies"),
            (Some(Rounds::Apart(length)), _) => {
                bail!("a path comes to {function}, which takes {length}")
            }
            (None, _) => bail!("a loop in {function} has no stated bound"),
        })
    }
}

/// The instructions that can run from some, before any sleep.
fn reached(routine: &Routine, firsts: impl Iterator<Item = u64>) -> BTreeSet<u64> {
    let (mut all, mut waiting) = (BTreeSet::new(), Vec::from_iter(firsts));
    while let Some(address) = waiting.pop() {
        if let Some(step) = routine.get(&address)
            && all.insert(address)
            && !step.kind.is_sleep()
        {
            waiting.extend(&step.next);
        }
    }
    all
}

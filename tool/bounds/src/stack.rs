//! The deepest stack.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::binary::Binary;
use crate::routines::{Kind, Routines};
use crate::statements::nesting;

/// How many calls through pointers may be open at once. All but a doorbell's are the formatter's.
/// Its deepest are in a report of health's: a line, a part of that, a name in that, its padding, and
/// the two calls that write a character.
const NESTED_POINTERS: u64 = 8;

/// What is open when a routine is called.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Open {
    pointers: u64,
    /// The calls of routines that call themselves.
    recursions: u64,
}

struct Search<'a, 'file> {
    binary: &'a Binary<'file>,
    routines: &'a Routines,
    /// By entry: see [`nesting`].
    nesting: BTreeMap<u64, Option<u64>>,
    /// None while it is being worked out.
    found: BTreeMap<(u64, Open), Option<u64>>,
}

impl Search<'_, '_> {
    fn depth(&mut self, entry: u64, mut open: Open) -> Result<u64> {
        match self.nesting[&entry] {
            Some(most) if open.recursions >= most => return Ok(0),
            Some(_) => open.recursions += 1,
            None => {}
        }
        if let Some(known) = self.found.get(&(entry, open)) {
            return known.with_context(|| format!("{} calls itself", self.binary.function(entry)));
        }
        self.found.insert((entry, open), None);
        let (mut deepest, mut by_pointer) = (0, None);
        for step in self.routines.all[&entry].values() {
            let below = match step.kind {
                Kind::Call(callee, _) => self.depth(callee, open)?,
                _ => 0,
            };
            deepest = deepest.max(step.depth + below);
            by_pointer = by_pointer.max((step.kind == Kind::CallByPointer).then_some(step.depth));
        }
        if let Some(depth) = by_pointer.filter(|_| open.pointers < NESTED_POINTERS) {
            let pointers = open.pointers + 1;
            for &callee in &self.routines.pointed_to {
                deepest = deepest.max(depth + self.depth(callee, Open { pointers, ..open })?);
            }
        }
        self.found.insert((entry, open), Some(deepest));
        Ok(deepest)
    }
}

/// In bytes, from the entry of any routine.
pub fn deepest(binary: &Binary, routines: &Routines) -> Result<u64> {
    let nesting = routines
        .all
        .keys()
        .map(|&it| (it, nesting(&binary.function(it))))
        .collect();
    let found = BTreeMap::new();
    let mut search = Search {
        binary,
        routines,
        nesting,
        found,
    };
    let mut entries = routines.all.keys();
    entries.try_fold(0, |most, &entry| {
        Ok(search.depth(entry, Open::default())?.max(most))
    })
}

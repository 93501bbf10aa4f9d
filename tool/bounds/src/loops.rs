//! A routine's loops, one inside another, and the function of the source to which each belongs.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use crate::binary::{Binary, Function};
use crate::routines::{Kind, Routine, Routines};

/// Instructions that can all reach each other, or a single one that is in no loop.
pub struct Part {
    pub members: BTreeSet<u64>,
    pub as_loop: Option<Loop>,
}

pub struct Loop {
    /// Where a round starts. The body has no way back there.
    pub head: u64,
    /// Whether it only repeats an exclusive store.
    pub is_retry: bool,
    /// The parts of one round.
    pub body: Vec<Part>,
    /// The functions that it is in, from the outermost. Its statement is in the last.
    pub source: Vec<Function>,
}

/// Whether a function only takes a step for a loop that is elsewhere.
fn is_transparent(function: &Function) -> bool {
    let (file, name) = (function.file.as_str(), function.name.as_str());
    name == "next"
        || name.starts_with("{closure")
        || file == "shared-protocols/src/id.rs"
        || file.starts_with("gic-plic-driver/") && ["write", "strobe"].contains(&name)
}

impl Loop {
    pub fn owner(&self) -> &Function {
        &self.source[self.source.len() - 1]
    }
}

/// The parts of each routine, by its entry. Each is split when it is first asked for.
pub struct Shapes(BTreeMap<u64, OnceCell<Vec<Part>>>);

impl Shapes {
    pub fn new(routines: &Routines) -> Self {
        Self(
            routines
                .all
                .keys()
                .map(|&entry| (entry, OnceCell::new()))
                .collect(),
        )
    }

    /// Each part comes after all that it leads to.
    pub fn of(&self, binary: &Binary, routines: &Routines, entry: u64) -> &[Part] {
        let routine = &routines.all[&entry];
        let all = || routine.keys().copied().collect();
        self.0[&entry].get_or_init(|| Splitter::new(binary, entry, routine).split(&all(), None))
    }
}

/// A routine, less the ways on from its sleeps.
struct Splitter<'a, 'file> {
    binary: &'a Binary<'file>,
    routine: &'a Routine,
    graph: DiGraphMap<u64, ()>,
    entries: BTreeSet<u64>,
}

impl<'a, 'file> Splitter<'a, 'file> {
    fn new(binary: &'a Binary<'file>, entry: u64, routine: &'a Routine) -> Self {
        let (mut graph, mut entries) = (DiGraphMap::new(), BTreeSet::from([entry]));
        for (&address, step) in routine {
            graph.add_node(address);
            match step.kind.is_sleep() {
                true => entries.extend(&step.next),
                false => graph.extend(step.next.iter().map(|&next| (address, next))),
            }
        }
        Self {
            binary,
            routine,
            graph,
            entries,
        }
    }

    fn split(&self, members: &BTreeSet<u64>, head: Option<u64>) -> Vec<Part> {
        let mut graph = DiGraphMap::<u64, ()>::new();
        for &from in members {
            graph.add_node(from);
            let inside = self
                .graph
                .neighbors(from)
                .filter(|to| members.contains(to) && Some(*to) != head);
            graph.extend(inside.map(|to| (from, to)));
        }
        let part = |members: Vec<u64>| {
            let is_loop = members.len() > 1 || graph.contains_edge(members[0], members[0]);
            let members = BTreeSet::from_iter(members);
            let as_loop = is_loop.then(|| self.as_loop(&members));
            Part { members, as_loop }
        };
        tarjan_scc(&graph).into_iter().map(part).collect()
    }

    fn as_loop(&self, members: &BTreeSet<u64>) -> Loop {
        let is_entry = |&at: &u64| {
            let mut before = self.graph.neighbors_directed(at, petgraph::Incoming);
            self.entries.contains(&at) || before.any(|it| !members.contains(&it))
        };
        let head = members.iter().copied().find(is_entry).unwrap_or_default();
        let body = self.split(members, Some(head));
        let is_store = |at| self.routine[at].kind == Kind::ExclusiveStore;
        Loop {
            head,
            is_retry: body.iter().all(|it| it.as_loop.is_none()) && members.iter().any(is_store),
            body,
            source: self.source(head, members),
        }
    }

    /// The innermost of Septum's functions that has all of a loop's calls and branches. The compiler
    /// moves other instructions about too freely for them to count.
    fn source(&self, head: u64, members: &BTreeSet<u64>) -> Vec<Function> {
        let is_control = |at: &&u64| self.routine[at].kind != Kind::Plain;
        let sources = |&at: &u64| self.binary.has_line(at).then(|| self.binary.source(at));
        let common = |one: Vec<Function>, other: Vec<Function>| {
            let both = one.into_iter().zip(other).take_while(|(a, b)| a == b);
            both.map(|(function, _)| function).collect()
        };
        let by_control = members
            .iter()
            .filter(is_control)
            .filter_map(sources)
            .reduce(common);
        let by_all = || {
            members
                .iter()
                .map(|&at| self.binary.source(at))
                .reduce(common)
        };
        let mut source = by_control.or_else(by_all).unwrap_or_default();
        let own = source
            .iter()
            .rposition(|it| it.is_septums() && !is_transparent(it));
        source.truncate(own.map_or(1, |at| at + 1));
        if source.is_empty() {
            source.push(self.binary.function(head));
        }
        source
    }
}

//! The rules of Microkit 2.3's tool, applied to a whole system.

mod channels;
mod memory;
mod pds;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use septum_source::{Diagnostics, Span, suggest};

use crate::{MAX_ID, MAX_PDS, System, Target};

/// Reports everything in `system` that Microkit's tool would refuse for `target` before it opens
/// the programs.
pub fn check(system: &System, target: &Target, report: &mut Diagnostics) {
    let all = system.all_pds();
    if all.is_empty() {
        report.error(
            system.span,
            "the system is empty: it needs at least one protection domain",
        );
    }
    if let Some(extra) = all.get(MAX_PDS) {
        report.error(
            extra.span,
            format!(
                "the system has {} protection domains, but the limit is {MAX_PDS}",
                all.len()
            ),
        );
        // The remaining checks take time in the number of PDs times the size of the system.
        return;
    }
    pds::check(system, target, report);
    channels::check(system, report);
    memory::check(system, target, report);
}

/// Things of which there may be only one, each with the place that claimed it.
struct Claims<K>(BTreeMap<K, Option<Span>>);

impl<K: Ord> Claims<K> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Reports `message` at both places if `key` is already taken.
    fn claim(
        &mut self,
        key: K,
        span: Option<Span>,
        report: &mut Diagnostics,
        message: impl FnOnce() -> String,
    ) {
        match self.0.entry(key) {
            Entry::Vacant(free) => {
                free.insert(span);
            }
            Entry::Occupied(first) => {
                report
                    .error(span.or(*first.get()), message())
                    .also(span.and(*first.get()), "the other is here");
            }
        }
    }
}

/// Reports a reference to a `kind` of thing that does not exist.
fn unknown<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
    span: Option<Span>,
    report: &mut Diagnostics,
) {
    let help = if report.is_full() {
        String::new()
    } else {
        suggest(name, known)
    };
    report
        .error(span, format!("there is no {kind} called `{name}`"))
        .help(help);
}

fn id_in_range(id: u64, span: Option<Span>, report: &mut Diagnostics) {
    if id > MAX_ID {
        report.error(
            span,
            format!("id {id} is out of range: ids are from 0 to {MAX_ID}"),
        );
    }
}

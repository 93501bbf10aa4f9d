//! A QEMU plugin that puts every core's loads, stores and fetches through one model of a cache, at
//! their physical addresses. It has no first-level caches, prefetching or table walks.
//!
//! Accesses are told apart by virtual address, since QEMU gives a plugin the wrong core's number
//! while it counts instructions. The cache is empty at the first access to the victim's buffer,
//! and the counts are written at the first to the word after it.
//!
//! | Argument | Is |
//! |---|---|
//! | `size`, `ways`, `line` | the cache's geometry |
//! | `victim`, `victim_end` | the victim's buffer |
//! | `guests`, `guests_end` | where guests see their RAM; the rest is the kernel's and the PDs' |
//! | `report` | the file for the counts |
//!
//! Given a file for `paths` instead, with `line` and the guests' range, it counts [`paths`].

mod arguments;
mod cache;
mod paths;
mod qemu;

use std::ops::Range;
use std::path::{Path, PathBuf};

use arguments::Arguments;
use cache::Cache;

#[derive(PartialEq)]
enum Phase {
    Before,
    Counting,
    After,
}

/// Whose an access is.
#[derive(Clone, Copy)]
enum Party {
    Victim,
    Guests,
    System,
}

const PARTIES: [(Party, &str); 3] = [
    (Party::Victim, "victim"),
    (Party::Guests, "guest"),
    (Party::System, "system"),
];

struct Model {
    cache: Cache,
    line: u64,
    victim: Range<u64>,
    guests: Range<u64>,
    report: PathBuf,
    phase: Phase,
    /// The accesses and misses of each party.
    counts: [(u64, u64); PARTIES.len()],
}

impl Model {
    fn new(arguments: &Arguments) -> Result<Self, String> {
        let number = |name| arguments.number(name);
        let cache = Cache::new(number("size")?, number("ways")?, number("line")?);
        Ok(Self {
            cache: cache.ok_or("the size is not a whole number of sets")?,
            line: number("line")?,
            victim: arguments.range("victim")?,
            guests: arguments.range("guests")?,
            report: arguments.text("report")?.into(),
            phase: Phase::Before,
            counts: Default::default(),
        })
    }

    fn party(&self, address: u64) -> Party {
        match address {
            _ if self.victim.contains(&address) => Party::Victim,
            _ if self.guests.contains(&address) => Party::Guests,
            _ => Party::System,
        }
    }

    /// A load or store at a virtual address. `physical` gives nothing for a device.
    fn data(&mut self, address: u64, physical: impl FnOnce() -> Option<u64>) {
        match self.phase {
            Phase::Before if self.victim.contains(&address) => self.phase = Phase::Counting,
            Phase::Counting if address == self.victim.end => return self.finish(),
            Phase::Counting => {}
            _ => return,
        }
        if let Some(physical) = physical() {
            self.access(self.party(address), physical);
        }
    }

    fn access(&mut self, party: Party, physical: u64) {
        if self.phase == Phase::Counting {
            let (accesses, misses) = &mut self.counts[party as usize];
            *accesses += 1;
            *misses += u64::from(self.cache.misses(physical));
        }
    }

    fn finish(&mut self) {
        self.phase = Phase::After;
        let lines = PARTIES.map(|(party, name)| {
            let (accesses, misses) = self.counts[party as usize];
            format!("probe {name}_accesses {accesses}\nprobe {name}_misses {misses}\n")
        });
        write(&self.report, &lines.concat());
    }
}

fn write(report: &Path, text: &str) {
    if let Err(why) = std::fs::write(report, text) {
        eprintln!("cache model: cannot write {}: {why}", report.display());
    }
}

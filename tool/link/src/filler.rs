//! Memory that a PD fills after boot, so that those who cannot reach it need not wait for it.

use std::collections::BTreeSet;
use std::ops::Range;

use septum_microkit::{LARGE_PAGE, PAGE, Perms, System};
use septum_protocols::boot::{Load, flag};
use septum_protocols::wiring;
use zerocopy::IntoBytes;

use crate::Frames;
use crate::memory::{Full, Memory};
use crate::spaces::Space;
use crate::tables::{MemoryType, Tables};
use crate::threads::Threads;

/// Where the filler sees what it copies.
const SOURCES: u64 = 0x4_0000_0000;
/// Where it sees what it zeroes. The copies' destinations end here.
const ZEROS: u64 = 0x10_0000_0000;

/// The PD that fills memory in the kernel's place, and who may be made to wait for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Filler {
    /// That PD. It does not run until its parent resumes it.
    pub pd: String,
    /// PDs, each with its descendants and their guests. A group waits as a whole if any of its
    /// memory is left to the filler, which is so for all that no PD outside the groups can reach.
    pub groups: Vec<Vec<String>>,
}

impl Filler {
    /// Takes the filler's share out of the kernel's loads, and gives the PDs that must wait.
    /// `spaces` is in the order of [`System::all_pds`].
    pub(crate) fn take_loads(
        &self,
        system: &System,
        spaces: &[Space],
        memory: &mut Memory,
    ) -> Result<BTreeSet<String>, Full> {
        let pds = system.all_pds();
        let mut groups = vec![None; pds.len()];
        let number = |name: &str| pds.iter().position(|pd| pd.name == name);
        for (group, heads) in self.groups.iter().enumerate() {
            let mut family: Vec<_> = pds
                .iter()
                .filter(|pd| heads.contains(&pd.name))
                .copied()
                .collect();
            while let Some(pd) = family.pop() {
                groups[number(&pd.name).expect("a descendant is a PD")] = Some(group);
                family.extend(&pd.children);
            }
        }

        let mut waiting = BTreeSet::new();
        let late = memory.take_loads(|load| {
            let users = spaces.iter().zip(&groups);
            let users = users.filter(|(space, _)| space.reaches(load));
            let users: Option<Vec<usize>> = users.map(|(_, &group)| group).collect();
            // What no PD reaches may be for a device or another processor, which cannot be held.
            let users = users.unwrap_or_default();
            waiting.extend(users.iter().copied());
            !users.is_empty()
        });
        let own = number(&self.pd).expect("the filler is a PD");
        give(&late, spaces[own].tables, memory)?;

        let waits = |group: &Option<usize>| group.is_some_and(|group| waiting.contains(&group));
        let pds = pds.iter().zip(&groups).filter(|(_, group)| waits(group));
        Ok(pds.map(|(pd, _)| pd.name.clone()).collect())
    }

    /// Puts the `waiting` PDs in the filler's queue. A vCPU waits for its parent in any case.
    pub(crate) fn hold(&self, waiting: &BTreeSet<String>, threads: &mut Threads) {
        let own = threads.index_of(&self.pd);
        for pd in waiting.iter().chain([&self.pd]) {
            let index = threads.index_of(pd);
            threads.specs[index].0.flags |= flag::WAITS;
        }
        threads.filler = own as u16;

        // On a core with a budget of bandwidth it keeps to that, as the broker's zeroing does.
        let core = threads.specs[own].0.core;
        let neighbours = threads.specs.iter().filter(|(spec, _)| spec.core == core);
        let regulated = neighbours.fold(0, |all, (spec, _)| all | spec.flags & flag::REGULATED);
        threads.specs[own].0.flags |= regulated;
    }
}

/// Maps `loads` into the filler so that they form one, and tells it of that.
fn give(loads: &[Load], tables: Tables, memory: &mut Memory) -> Result<(), Full> {
    let [mut sources, mut copies, mut zeros, mut scraps] = <[Frames; 4]>::default();
    for load in loads {
        let copied = load.destination + load.copy;
        sources.push(load.source..load.source + load.copy);
        copies.push(load.destination..copied);
        let [head, blocks, tail] = split_at_blocks(copied..load.destination + load.size);
        zeros.push(blocks);
        scraps.push(head);
        scraps.push(tail);
    }
    // The blocks go first, where they stay aligned and need few tables.
    scraps.runs().iter().for_each(|run| zeros.push(run.clone()));

    let whole = Load {
        destination: ZEROS - copies.size(),
        size: copies.size() + zeros.size(),
        source: SOURCES,
        copy: copies.size(),
    };
    let table = memory.stored(tables.colors, PAGE, whole.as_bytes())?;
    for (address, frames, perms) in [
        (wiring::CONFIG, table, Perms::R),
        (whole.source, sources, Perms::R),
        (whole.destination, copies, Perms::RW),
        (ZEROS, zeros, Perms::RW),
    ] {
        let attributes = tables.attributes(perms, MemoryType::WriteBack);
        tables.map_all(address, &frames, attributes, memory)?;
    }
    Ok(())
}

/// What comes before the whole large pages in `range`, those, and what follows them.
fn split_at_blocks(Range { start, end }: Range<u64>) -> [Range<u64>; 3] {
    let first = start.next_multiple_of(LARGE_PAGE).min(end);
    let last = (end - end % LARGE_PAGE).max(first);
    [start..first, first..last, last..end]
}

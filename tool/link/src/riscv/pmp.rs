//! PMP entries: for a guest, all that it has; for PDs, a second fence behind their page tables.

use std::ops::Range;

use septum_microkit::{Map, Perms, System, Vm};
use septum_protocols::riscv::image::Pmp;
use septum_protocols::riscv::image::pmp::{ENTRIES, FIRST_FOR_PDS, NAPOT, R, TOR, W, X};
use septum_source::Diagnostics;

use super::Riscv;
use crate::support::overlap;

/// The values of one entry's `pmpaddr` and of its byte in `pmpcfg`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry(u64, u8);

impl Entry {
    /// `range` is a power of two in size, and aligned to that.
    pub fn napot(range: &Range<u64>, rights: u8) -> Self {
        let size = range.end - range.start;
        Self((range.start | (size / 2 - 1)) >> 2, NAPOT | rights)
    }

    /// The same, but off.
    pub fn dormant(range: &Range<u64>) -> Self {
        Self(Self::napot(range, 0).0, 0)
    }
}

/// The registers with `entries` from entry `first` on, and with the addresses of `rest` elsewhere.
pub fn registers(first: usize, entries: &[Entry], rest: &Pmp) -> Pmp {
    let mut pmp = Pmp {
        settings: [0; 2],
        ..*rest
    };
    for (at, &Entry(address, setting)) in (first..).zip(entries) {
        pmp.addresses[at] = address;
        pmp.settings[at / 8] |= u64::from(setting) << (at % 8 * 8);
    }
    pmp
}

/// Neighbouring maps with the same rights.
struct Run<'a> {
    range: Range<u64>,
    perms: Perms,
    maps: Vec<&'a Map>,
}

fn runs<'a>(system: &System, vm: &'a Vm) -> Vec<Run<'a>> {
    let regions = system.regions_by_name();
    let run = |map: &'a Map| Run {
        range: map.vaddr..map.vaddr + regions[map.mr.as_str()].size,
        perms: map.perms,
        maps: vec![map],
    };
    let mut runs: Vec<_> = vm.maps.iter().map(run).collect();
    runs.sort_by_key(|run| run.range.start);
    runs.dedup_by(|next, run| {
        let joins = run.range.end == next.range.start && run.perms == next.perms;
        if joins {
            run.range.end = next.range.end;
            run.maps.append(&mut next.maps);
        }
        joins
    });
    runs
}

/// Appends the one or two entries that grant exactly `range`.
fn grant(entries: &mut Vec<Entry>, range: &Range<u64>, perms: Perms) {
    let when = |condition: bool, bit: u8| u8::from(condition) * bit;
    let rights = when(perms.read, R) | when(perms.read && perms.write, W) | when(perms.execute, X);
    let size = range.end - range.start;
    if size.is_power_of_two() && range.start.is_multiple_of(size) {
        return entries.push(Entry::napot(range, rights));
    }
    let is_floor =
        |&Entry(address, setting): &Entry| setting & NAPOT == TOR && address == range.start >> 2;
    if !entries.last().is_some_and(is_floor) {
        entries.push(Entry(range.start >> 2, 0));
    }
    entries.push(Entry(range.end >> 2, TOR | rights));
}

/// How many entries a guest has, beside that of its PLIC context.
pub fn room(board: &Riscv) -> usize {
    board.pmp_entries.min(ENTRIES) - 1
}

/// Appends the entries for a device that a guest may attach, and leaves them off. Gives the settings
/// that turn them on, unless there is no room.
pub fn for_attachable(
    entries: &mut Vec<Entry>,
    frames: &[Range<u64>],
    board: &Riscv,
) -> Option<[u64; 2]> {
    let mut own = Vec::new();
    frames
        .iter()
        .for_each(|frame| grant(&mut own, frame, Perms::RW));
    let is_room = entries.len() + own.len() <= 1 + room(board);
    let settings = is_room.then(|| registers(entries.len(), &own, &Pmp::default()).settings)?;
    entries.extend(own.iter().map(|entry| Entry(entry.0, 0)));
    Some(settings)
}

/// A guest's entries, after that of its PLIC context. Its maps are at their physical addresses.
pub fn for_guest(
    system: &System,
    vm: &Vm,
    board: &Riscv,
    report: &mut Diagnostics,
) -> Option<Vec<Entry>> {
    let room = room(board);
    let (mut entries, mut costs) = (Vec::new(), Vec::new());
    for run in runs(system, vm) {
        let before = entries.len();
        grant(&mut entries, &run.range, run.perms);
        costs.push((entries.len() - before, run.maps));
    }
    if entries.len() <= room {
        return Some(entries);
    }
    // Those that the file lists last are the last straws.
    let position = |map: &&Map| vm.maps.iter().position(|other| std::ptr::eq(other, *map));
    costs.sort_by_key(|(_, maps)| maps.iter().map(position).min());
    let mut used = 0;
    costs.retain(|(cost, _)| {
        used += cost;
        used > room
    });
    let left_out = || costs.iter().flat_map(|(_, maps)| maps);
    let names: Vec<_> = left_out().map(|map| format!("`{}`", map.mr)).collect();
    let message = format!(
        "`{}` needs {} PMP entries, and a guest has {room}: there is no room for {}",
        vm.name,
        entries.len(),
        names.join(", ")
    );
    let (error, regions) = (report.error(vm.span, message), system.regions_by_name());
    for map in left_out() {
        let span = map.span.or(regions[map.mr.as_str()].span);
        error.also(span, "this does not fit");
    }
    error
        .help("a size that is a power of two, at a multiple of itself, takes one entry; others two")
        .help("neighbours with the same rights count as one region");
    None
}

/// What every PD may reach: RAM and the devices that PDs map, but no alias and not the `kernel`.
pub fn for_pds(
    system: &System,
    ram: &[Range<u64>],
    board: &Riscv,
    kernel: &Range<u64>,
) -> Result<Pmp, String> {
    let regions = system.regions_by_name();
    let maps = system.all_pds().into_iter().flat_map(|pd| &pd.maps);
    let fixed = maps
        .map(|map| regions[map.mr.as_str()])
        .filter_map(|region| {
            Some(region.phys_addr?..region.phys_addr?.saturating_add(region.size))
        });
    let first_alias = board.aliases.iter().map(|alias| alias.start).min();
    let (low, high): (Vec<_>, Vec<_>) = (ram.iter().cloned().chain(fixed))
        .partition(|range| first_alias.is_none_or(|alias| range.end <= alias));
    let hull = |ranges: Vec<Range<u64>>| {
        (ranges.into_iter()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    };
    let low = hull(low).unwrap_or_default();
    let mut entries = vec![
        Entry::napot(kernel, 0),
        Entry(low.start >> 2, 0),
        Entry(low.end >> 2, TOR | R | W | X),
    ];
    if let Some(high) = hull(high) {
        let size = 2 << (high.start ^ (high.end - 1)).ilog2();
        let block = high.start / size * size..high.start / size * size + size;
        if board.aliases.iter().any(|alias| overlap(alias, &block)) {
            return Err(format!(
                "one PMP entry must cover what PDs use from {:#x} to {:#x}, and would include an \
                 alias of RAM",
                high.start, high.end
            ));
        }
        entries.push(Entry::napot(&block, R | W | X));
    }
    Ok(registers(FIRST_FOR_PDS, &entries, &Pmp::default()))
}

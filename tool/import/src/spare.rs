//! Lines and addresses that nothing in the tree has.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use septum_board::extent::{ADDRESS_LIMIT, Extent, LARGE_PAGE};

use super::gic;
use super::platform::Platform;
use super::tree::Tree;

/// Enough for every doorbell of a partition, or for a few `direct` ones.
const SPARE_LINES: u32 = 16;

/// The number of lines, and the longest run of them that no node has.
pub fn spare_lines(tree: &Tree, platform: &Platform) -> Result<(u32, std::ops::Range<u32>)> {
    let ours =
        (tree.all_interrupts()).filter(|(controller, _)| controller.is_same(platform.controller));
    let used =
        BTreeSet::from_iter(ours.filter_map(|(_, cells)| Some((platform.line)(&cells)?.irq)));
    let longest = |lines: u32| {
        let ends = used.range(..lines).copied().chain([lines]);
        let mut start = platform.first_line;
        let runs = ends.map(|end| std::mem::replace(&mut start, end.saturating_add(1))..end);
        (lines, runs.max_by_key(|run| run.len()).unwrap_or_default())
    };
    let least = (used.last().unwrap_or(&platform.first_line) + 1).next_multiple_of(32);
    let (lines, run) = match platform.lines {
        Some(lines) => longest(lines),
        None if longest(least).1.len() >= SPARE_LINES as usize => longest(least),
        None => longest((least + 32).min(gic::MOST_LINES)),
    };
    ensure!(!run.is_empty(), "it leaves no interrupt line spare");
    Ok((lines, run))
}

/// A hole below 4 GiB, as large as can be found, or else the first above.
pub fn spare_window(tree: &Tree, kept: &[Extent]) -> Result<Extent> {
    let taken = Vec::from_iter(
        tree.nodes
            .iter()
            .flat_map(|node| node.regs.iter())
            .chain(kept)
            .copied(),
    );
    let holes = Extent::new(0, 1 << 32).less(&taken);
    for size in [256 << 20, 32 << 20, LARGE_PAGE] {
        let mut places = holes
            .iter()
            .rev()
            .filter_map(|hole| hole.first_fit(size, size, &[]));
        if let Some(place) = places.next() {
            return Ok(place);
        }
    }
    let above = Extent::new(1 << 32, ADDRESS_LIMIT - (1 << 32));
    (above.first_fit(256 << 20, 256 << 20, &taken)).context("it leaves no addresses spare")
}

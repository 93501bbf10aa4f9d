//! Gives each region its physical addresses and its contents.

use std::collections::BTreeMap;
use std::ops::Range;

use septum_microkit::{LARGE_PAGE, PAGE, Region, System};
use septum_source::Diagnostics;

use crate::Machine;
use crate::memory::{Full, Memory, fits};

/// Each region's physical addresses, by name.
pub(crate) type Placement = BTreeMap<String, Range<u64>>;

/// Places the regions in the file's order, so that the one which does not fit is the last straw.
pub(crate) fn place(
    system: &System,
    machine: &Machine,
    memory: &mut Memory,
    report: &mut Diagnostics,
) -> Option<Placement> {
    report.stage(|report| {
        let mut placement = Placement::new();
        for region in &system.regions {
            // A region that is larger than any bank fails without its file being read.
            let is_possible = machine
                .ram
                .iter()
                .any(|bank| region.size <= bank.end - bank.start);
            let placed = if is_possible || region.phys_addr.is_some() {
                let Some(contents) = region.contents(report) else {
                    continue;
                };
                place_one(region, &contents, machine, memory)
            } else {
                memory.reserve(region.size, PAGE)
            };
            if let Some(start) = fits(placed, &format!("`{}`", region.name), region.span, report) {
                placement.insert(region.name.clone(), start..start + region.size);
            }
        }
        Some(placement)
    })
}

/// Reports the regions that RAM cannot hold, whatever is in them.
pub(crate) fn check_room(system: &System, memory: &mut Memory, report: &mut Diagnostics) {
    for region in system
        .regions
        .iter()
        .filter(|region| region.phys_addr.is_none())
    {
        let placed = best_aligned(region, |align| memory.reserve(region.size, align));
        fits(placed, &format!("`{}`", region.name), region.span, report);
    }
}

fn place_one(
    region: &Region,
    contents: &[u8],
    machine: &Machine,
    memory: &mut Memory,
) -> Result<u64, Full> {
    let filled = if region.zeroed {
        region.size
    } else {
        (contents.len() as u64).next_multiple_of(PAGE)
    };
    let start = match region.phys_addr {
        Some(start) if !machine.is_ram(&(start..start + region.size)) => return Ok(start),
        Some(start) => start,
        None if filled == region.size => {
            return best_aligned(region, |align| {
                memory.allocate(region.size, align, contents)
            });
        }
        None => best_aligned(region, |align| memory.reserve(region.size, align))?,
    };
    memory.fill(start, filled, contents)?;
    Ok(start)
}

/// Tries for an address that allows 2 MiB blocks, and insists on one if the region does.
fn best_aligned(
    region: &Region,
    mut allocate: impl FnMut(u64) -> Result<u64, Full>,
) -> Result<u64, Full> {
    match region.page_size {
        Some(LARGE_PAGE) => allocate(LARGE_PAGE),
        None if region.size >= LARGE_PAGE => allocate(LARGE_PAGE).or_else(|_| allocate(PAGE)),
        _ => allocate(PAGE),
    }
}

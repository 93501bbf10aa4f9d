//! Coloured guest RAM in Microkit's own terms, which can colour nothing else.

use std::collections::BTreeMap;

use septum_board::KEPT_AT_THE_TOP;
use septum_board::extent::{Extent, PAGE};
use septum_host::Size;
use septum_link::{Colors, Frames};
use septum_microkit::{Map, Region};
use septum_model::Model;
use septum_placement::Placement;
use septum_source::Diagnostics;

use crate::plan::Plan;
use crate::regions::ram_regions;

/// The capability slots of Microkit 2.3's kernels, for when there is no SDK to ask.
const SLOTS: u64 = 1 << 17;

/// A page of guest RAM takes a slot, and one more for each of the broker and the guest.
const SLOTS_A_PAGE: u64 = 3;

/// The same plan, with one region with a `phys_addr` for each run of a guest's coloured pages.
/// `slots` are the SDK's, if there is one.
pub fn with_colored_ram(
    mut plan: Plan,
    model: &Model,
    placement: &Placement,
    slots: Option<u64>,
    report: &mut Diagnostics,
) -> Option<Plan> {
    let mut colored = Vec::new();
    for (partition, guest) in model.partitions.iter().zip(&placement.guests) {
        if let Some(colors) = model.colors_of(partition).filter(|&c| c != Colors::ANY) {
            for (name, place) in ram_regions(partition, &guest.view) {
                colored.push((
                    (partition, name),
                    partition.memory?.map(|_| place.size),
                    colors,
                ));
            }
        }
    }
    let (slots, mut so_far) = (slots.unwrap_or(SLOTS), 0);
    for (_, memory, _) in &colored {
        so_far += memory.value;
        if so_far / PAGE * SLOTS_A_PAGE > slots {
            let most = Size((slots / SLOTS_A_PAGE * PAGE) >> 20 << 20);
            let message = format!(
                "seL4 would run out of capability slots at boot: with `colors`, its {slots} slots \
                 hold under {most} of guest RAM in all"
            );
            report.error(memory.span, message).help(
                "partitions without `colors` count too; ask for less, or use `--kernel embedded`",
            );
            return None;
        }
    }

    let (ram, microkit) = (model.board.memory, model.board.microkit.as_ref());
    let start = microkit.map_or(ram.base, |m| m.free_from());
    let area = start..ram.end().saturating_sub(KEPT_AT_THE_TOP).max(start);
    let regions = plan.system.regions.iter();
    let taken = regions.filter_map(|r| Some(Extent::new(r.phys_addr?, r.size).range()));
    let taken = taken.chain(placement.reserved.iter().map(|r| r.place().range()));
    colored.sort_by_key(|(_, _, colors)| colors.count());
    let demands: Vec<_> = colored.iter().map(|(_, m, c)| (m.value, *c)).collect();
    let shares = septum_link::share_out(area.clone(), taken, &demands);
    let mut placed = BTreeMap::new();
    for (((partition, region), memory, _), share) in colored.iter().zip(shares) {
        let frames = share.map_err(|left| {
            let (name, asked, left) = (&partition.name.value, Size(memory.value), Size(left));
            let message = format!(
                "not enough RAM in the colours of `{name}`: it asks for {asked}, and they have \
                 {left} left"
            );
            let help = format!("on seL4, coloured RAM comes from {area:#x?}");
            report.error(memory.span, message).help(help);
        });
        placed.insert(region.clone(), frames.ok()?);
    }
    replace(&mut plan, &placed);
    Some(plan)
}

/// Replaces each of the `placed` regions, and each map of it, by one for each run.
fn replace(plan: &mut Plan, placed: &BTreeMap<String, Frames>) {
    let system = &mut plan.system;
    let runs = |name: &String, address| {
        let (frames, name) = (placed.get(name)?, name.clone());
        let runs = frames.at(address).enumerate();
        Some(runs.map(move |(n, (address, run))| (format!("{name}_{n}"), address, run)))
    };
    for whole in std::mem::take(&mut system.regions) {
        match runs(&whole.name, 0) {
            Some(runs) => {
                for (name, _, run) in runs {
                    plan.guest_ram.insert(name.clone(), whole.name.clone());
                    system.regions.push(Region {
                        name,
                        size: run.end - run.start,
                        phys_addr: Some(run.start),
                        ..whole.clone()
                    });
                }
            }
            None => system.regions.push(whole),
        }
    }
    let split = |maps: &mut Vec<Map>| {
        for whole in std::mem::take(maps) {
            match runs(&whole.mr, whole.vaddr) {
                Some(runs) => maps.extend(runs.map(|(mr, vaddr, _)| Map {
                    mr,
                    vaddr,
                    ..whole.clone()
                })),
                None => maps.push(whole),
            }
        }
    };
    let mut waiting: Vec<_> = system.pds.iter_mut().collect();
    while let Some(pd) = waiting.pop() {
        split(&mut pd.maps);
        pd.vm.iter_mut().for_each(|vm| split(&mut vm.maps));
        waiting.extend(&mut pd.children);
    }
}

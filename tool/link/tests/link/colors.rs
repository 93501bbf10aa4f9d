//! Coloured systems: every page has one use, and is in the colours of its user.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use septum_link::{Additions, Coloring, Colors, Image};
use septum_microkit::{PAGE, Prefill, System};
use septum_protocols::boot::{self, Header, flag};

use crate::board::{Board, Mapping, translate};
use crate::layout::{assert_disjoint, system};
use crate::{Files, RAM, elf, link_with, machine, read};

const TOTAL: u64 = 16;
const READ_ONLY: u64 = 1 << 7;

fn colors(mask: u16) -> Colors {
    Colors::new(TOTAL, |color| mask >> color & 1 != 0).unwrap()
}

fn link(system: &System, coloring: &Coloring) -> Result<Image, String> {
    let additions = Additions {
        coloring: coloring.clone(),
        ..Additions::default()
    };
    link_with(&Files::new(), system, &additions, &machine())
}

/// The sets may overlap, and may be single colours.
fn coloring() -> impl Strategy<Value = Coloring> {
    let some =
        || prop_oneof![1..u16::MAX, (0..16).prop_map(|color| 1u16 << color)].prop_map(colors);
    let name = (0..6).prop_map(|n| format!("r{n}"));
    let cores = prop::collection::btree_map(0..4u32, some(), 0..4);
    let regions = prop::collection::btree_map(name, some(), 0..6);
    (cores, regions, some()).prop_map(|(cores, regions, common)| Coloring {
        pds: Default::default(),
        cores,
        regions,
        common,
    })
}

/// Each page's address, frame and attributes.
fn pages(space: &[Mapping]) -> impl Iterator<Item = (u64, u64, u64)> {
    space.iter().flat_map(|each| {
        let frames = each.frames.clone().step_by(PAGE as usize);
        frames.map(|frame| {
            let address = each.address + (frame - each.frames.start);
            (address, frame, each.attributes)
        })
    })
}

/// A stage-2 root is two aligned pages, which only an even colour and the next can both hold.
fn assert_tables(tables: &[u64], colors: Colors) {
    let held = |pair: [u64; 2]| pair.iter().filter(|&&page| colors.holds(page)).count();
    let pairs = (0..TOTAL / 2).map(|pair| held([2 * pair * PAGE, (2 * pair + 1) * PAGE]));
    assert_eq!(Some(held([tables[0], tables[1]])), pairs.max());
    assert!(tables[2..].iter().all(|&page| colors.holds(page)));
}

fn assert_kernel(board: &Board, coloring: &Coloring, used: &mut BTreeSet<u64>) {
    let threads = board.threads();
    let mut writable = BTreeMap::new();
    let mut roots = BTreeSet::new();
    for (core, header) in (0..).zip(board.header.cores) {
        if header.page_table == 0 || !roots.insert(header.page_table) {
            continue;
        }
        let own = coloring.of_core(core);
        let (space, tables) = board.walk(header.page_table, 512);
        assert!(tables.into_iter().all(|t| own.holds(t) && used.insert(t)));
        let seen: Header = board.read(&space, boot::KERNEL + boot::HEADER_OFFSET as u64);
        assert_eq!(seen.cores[core as usize].page_table, header.page_table);
        assert_eq!(board.read::<u8>(&space, boot::KERNEL + 0x17ff), 0xcc);

        let inside = |each: &Mapping| (boot::KERNEL..boot::DEVICES).contains(&each.address);
        let space: Vec<_> = space.into_iter().filter(inside).collect();
        for (address, frame, attributes) in pages(&space) {
            let (colors, is_copy) = match address {
                boot::THREADS.. => {
                    let index = (address - boot::THREADS) / boot::THREAD_STRIDE;
                    (coloring.of_core(threads[index as usize].core), false)
                }
                boot::CORES.. => {
                    let core = (address - boot::CORES) / boot::CORE_STRIDE;
                    (coloring.of_core(core as u32), false)
                }
                boot::STATUS => (coloring.common, false),
                _ if attributes & READ_ONLY != 0 => (own, true),
                _ => (Colors::ANY, false),
            };
            assert!(colors.holds(frame), "{address:#x} on core {core}");
            if is_copy {
                assert!(used.insert(frame));
            } else {
                assert_eq!(*writable.entry(address).or_insert(frame), frame);
            }
        }
    }
    // IPC buffers are counted with their PDs.
    writable
        .retain(|&at, _| at < boot::THREADS || at % boot::THREAD_STRIDE != boot::THREAD_IPC_BUFFER);
    writable.retain(|&at, _| !crate::is_alias(at));
    assert!(writable.into_values().all(|frame| used.insert(frame)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::with_cases(24) })]

    #[test]
    fn allocations_are_disjoint_and_in_color(system in system(), coloring in coloring()) {
        let image = link(&system, &coloring).unwrap();
        let board = Board::boot(&image);
        let mut used = BTreeSet::new();
        let mut frames_of = BTreeMap::new();
        for region in &system.regions {
            let runs = image.regions[&region.name].runs().iter().cloned();
            let frames: Vec<u64> = runs.flat_map(|run| run.step_by(PAGE as usize)).collect();
            prop_assert_eq!(frames.len() as u64 * PAGE, region.size);
            prop_assert!(frames.iter().all(|&frame| used.insert(frame)));
            if region.phys_addr.is_none() {
                let colors = coloring.of_region(&region.name);
                prop_assert!(frames.iter().all(|frame| colors.holds(*frame) && RAM.contains(frame)));
                let bytes = match &region.prefill { Some(Prefill::Bytes(bytes)) => &bytes[..], _ => &[] };
                let known = if region.zeroed { region.size } else { bytes.len() as u64 };
                for offset in (0..known).step_by(4093).take(40).chain(known.checked_sub(1)) {
                    let byte = board.byte(frames[(offset / PAGE) as usize] + offset % PAGE);
                    prop_assert_eq!(byte, bytes.get(offset as usize).copied().unwrap_or(0));
                }
            }
            frames_of.insert(&region.name, frames);
        }
        for thread in board.threads() {
            let (pd, colors) = (&system.pds[thread.core as usize], coloring.of_core(thread.core));
            let (space, tables) = board.space(&thread);
            assert_tables(&tables, colors);
            prop_assert!(tables.into_iter().all(|page| used.insert(page)));
            let is_guest = thread.flags & flag::VCPU != 0;
            let maps = if is_guest { &pd.vm.as_ref().unwrap().maps } else { &pd.maps };
            let mut own: BTreeMap<_, _> = pages(&space).map(|(address, frame, _)| (address, frame)).collect();
            for map in maps {
                for (address, frame) in (map.vaddr..).step_by(PAGE as usize).zip(&frames_of[&map.mr]) {
                    prop_assert_eq!(own.remove(&address), Some(*frame));
                }
            }
            prop_assert_eq!(own.is_empty(), is_guest);
            prop_assert!(is_guest || board.read::<u64>(&space, elf::END - 8) == 0);
            prop_assert!(own.into_values().all(|frame| colors.holds(frame) && used.insert(frame)));
        }
        assert_kernel(&board, &coloring, &mut used);
        assert_disjoint(board.loads.iter().map(|load| load.destination..load.destination + load.size).collect());
    }
}

fn guest(size: &str, mask: u16) -> Result<Image, String> {
    let body = format!(
        "<memory_region name='m' size='{size}'/><pd name='p'><virtual_machine name='v'>\
         <vcpu id='0'/><map mr='m' vaddr='0x40000000'/></virtual_machine></pd>"
    );
    let mut system = read(&Files::new(), &body);
    system.regions[0].zeroed = false;
    let coloring = Coloring {
        pds: Default::default(),
        cores: [(0, colors(mask))].into(),
        regions: [("m".into(), colors(mask))].into(),
        common: colors(!mask),
    };
    link(&system, &coloring)
}

#[test]
fn a_gibibyte_takes_its_colors_in_turn() {
    let image = guest("1GiB", 0x01ff).unwrap();
    assert!(image.bytes.len() < 8 << 20);
    let board = Board::boot(&image);
    let space = board.space(&board.threads()[0]).0;
    assert_eq!(translate(&space, 0x8000_0000), None);
    let colors = pages(&space).map(|(_, frame, _)| frame / PAGE % TOTAL);
    assert!(colors.eq((0..9).cycle().take(1 << 18)));
}

#[test]
fn a_color_holds_its_share_of_ram_and_no_more() {
    assert!(guest("126MiB", 1 << 5).is_ok());
    let error = guest("129MiB", 1 << 5).unwrap_err();
    assert!(
        error.contains("needs 129 MiB, and its colours have 128 MiB"),
        "{error}"
    );
}

#[test]
fn a_region_whose_address_is_known_stays_whole() {
    let runs = |attribute, setvar| {
        let body =
            format!("<memory_region name='m' size='2MiB' {attribute}/><pd name='p'>{setvar}</pd>");
        let coloring = Coloring {
            common: colors(0x00ff),
            ..Coloring::default()
        };
        let image = link(&read(&Files::new(), &body), &coloring).unwrap();
        image.regions["m"].runs().len()
    };
    assert_eq!(runs("", ""), 64);
    assert_eq!(runs("page_size='0x200000'", ""), 1);
    assert_eq!(runs("", "<setvar symbol='a' region_paddr='m'/>"), 1);
}

//! Where things go in memory, and who can reach them.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use septum_link::{Controller, Image, Machine};
use septum_microkit::{
    LARGE_PAGE, Map, PAGE, Pd, Perms, Prefill, Region, Schedule, System, Vcpu, Vm,
};
use septum_protocols::boot::{self, flag};
use septum_protocols::name;
use septum_protocols::sel4::{IPC_BUFFER, STACK_TOP};

use crate::board::{Board, GARBAGE, Mapping, join, translate};
use crate::{Files, RAM, elf, link, machine, read};

const XN: u64 = 1 << 54;
const KERNEL_RW: u64 = XN | 0x740;
const KERNEL_R: u64 = XN | 0x7c0;
const KERNEL_RX: u64 = 0x7c0;
const KERNEL_DEVICE: u64 = XN | 0x444;

fn stage2(perms: Perms, cached: bool, in_ram: bool) -> u64 {
    let kind = if cached {
        0xf
    } else if in_ram {
        0x5
    } else {
        0x1
    };
    0x700
        | kind << 2
        | u64::from(perms.read) << 6
        | u64::from(perms.write) << 7
        | u64::from(!perms.execute) << 54
}

/// Region `n` may be fixed in the `n`th 128 MiB of RAM, or of device memory.
fn region(n: u64) -> impl Strategy<Value = Region> {
    let pages = prop_oneof![1..40u64, Just(512), 500..1600u64];
    let offset = prop_oneof![Just(0), 0..1024u64];
    (
        pages,
        0..4,
        offset,
        prop::option::of(1..9000usize),
        any::<bool>(),
    )
        .prop_map(move |(pages, place, offset, fill, zeroed)| {
            let base = [Some(RAM.start), Some(0x10_0000_0000), None, None][place as usize];
            let fill = fill
                .filter(|_| place != 1)
                .map(|length| vec![n as u8 + 1; length.min((pages * PAGE) as usize)]);
            let phys_addr = base.map(|base| base + (n << 27) + offset * PAGE);
            Region {
                phys_addr,
                zeroed,
                prefill: fill.map(|bytes| Prefill::Bytes(bytes.into())),
                ..Region::new(format!("r{n}"), pages * PAGE)
            }
        })
}

/// Map `n` starts just below, or at, a boundary between level-1 entries.
fn maps() -> impl Strategy<Value = Vec<Map>> {
    let perms = prop::sample::select(vec![Perms::R, Perms::RW, Perms::RX, Perms::RWX]);
    prop::collection::vec(
        (
            0..6u8,
            prop_oneof![Just(0), 0..1024u64],
            perms,
            any::<bool>(),
        ),
        0..5,
    )
    .prop_map(|maps| {
        let map = |(n, (region, below, perms, cached)): (u64, (u8, u64, _, _))| Map {
            cached,
            ..Map::new(format!("r{region}"), (n << 37) - below * PAGE, perms)
        };
        (1..).zip(maps).map(map).collect()
    })
}

pub fn system() -> impl Strategy<Value = System> {
    let pds = prop::collection::vec((maps(), prop::option::of(maps()), 1..40u64), 1..4);
    ((0..6).map(region).collect::<Vec<_>>(), pds).prop_map(|(regions, pds)| {
        let pd = |(cpu, (maps, guest, stack)): (u32, (_, Option<_>, u64))| {
            let vcpus = vec![Vcpu {
                id: 0,
                cpu: None,
                knock: None,
                span: None,
            }];
            let vm = guest.map(|maps| Vm {
                name: format!("v{cpu}"),
                schedule: Schedule::at(0),
                vcpus,
                maps,
                span: None,
            });
            Pd {
                cpu,
                maps,
                vm,
                stack_size: stack * PAGE,
                ..Pd::new(format!("p{cpu}"), "pd.elf")
            }
        };
        System {
            regions,
            pds: (0..).zip(pds).map(pd).collect(),
            ..System::default()
        }
    })
}

fn requested(maps: &[Map], image: &Image) -> Vec<Mapping> {
    let mut all = Vec::new();
    for map in maps {
        let frames = image.regions[&map.mr].runs()[0].clone();
        let attributes = stage2(map.perms, map.cached, RAM.contains(&frames.start));
        join(
            &mut all,
            Mapping {
                address: map.vaddr,
                frames,
                attributes,
            },
        );
    }
    all
}

/// Each mapped page and its attributes.
fn pages(space: &[Mapping]) -> Vec<(u64, u64)> {
    let pages = |each: &Mapping| {
        (0..each.frames.end - each.frames.start)
            .step_by(PAGE as usize)
            .map(|at| (each.address + at, each.attributes))
            .collect::<Vec<_>>()
    };
    space.iter().flat_map(pages).collect()
}

fn own_pages(pd: &Pd) -> Vec<(u64, u64)> {
    let parts = [
        (elf::CODE..elf::DATA, Perms::RX),
        (elf::DATA..elf::END, Perms::RW),
        (STACK_TOP - pd.stack_size..STACK_TOP, Perms::RW),
        (IPC_BUFFER..IPC_BUFFER + PAGE, Perms::RW),
    ];
    parts
        .into_iter()
        .flat_map(|(range, perms)| {
            range
                .step_by(PAGE as usize)
                .map(move |at| (at, stage2(perms, true, true)))
        })
        .collect()
}

pub fn assert_disjoint(mut ranges: Vec<Range<u64>>) {
    ranges.sort_by_key(|range| range.start);
    for pair in ranges.windows(2) {
        assert!(pair[0].end <= pair[1].start, "{pair:x?}");
    }
}

fn assert_contents(board: &Board, region: &Region, frames: &Range<u64>) {
    assert_eq!(
        (frames.start, frames.end - frames.start),
        (region.phys_addr.unwrap_or(frames.start), region.size)
    );
    let length = region
        .prefill
        .as_ref()
        .and_then(Prefill::length)
        .unwrap_or(0);
    let clean = if region.zeroed && RAM.contains(&frames.start) {
        region.size
    } else {
        length.next_multiple_of(PAGE)
    };
    let edges = [
        0,
        length.saturating_sub(1),
        length,
        clean.saturating_sub(1),
        clean,
        region.size - 1,
    ];
    for offset in edges.into_iter().filter(|&offset| offset < region.size) {
        let expected = match &region.prefill {
            Some(Prefill::Bytes(bytes)) if offset < length => bytes[offset as usize],
            _ if offset < clean => 0,
            _ => GARBAGE,
        };
        assert_eq!(
            board.byte(frames.start + offset),
            expected,
            "{} + {offset:#x}",
            region.name
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn threads_reach_what_they_asked_for_and_nothing_else(system in system()) {
        let files = Files::new();
        let image = link(&files, &system, &machine()).unwrap();
        prop_assert!(link(&files, &system, &machine()).unwrap() == image);
        let board = Board::boot(&image);

        // Every page of RAM that has a use, to show that none has two.
        let mut used: Vec<Range<u64>> = image.regions.values().flat_map(|frames| frames.runs()).filter(|frames| RAM.contains(&frames.start)).cloned().collect();
        let mut tables = board.walk(board.header.cores[0].page_table, 512).1;
        let is_ipc_buffer = |address| address >= boot::THREADS && address % boot::THREAD_STRIDE == boot::THREAD_IPC_BUFFER;
        let kernel: Vec<_> = board.kernel.iter().filter(|each| (boot::KERNEL..boot::DEVICES).contains(&each.address)).cloned().collect();
        for (address, _) in pages(&kernel).into_iter().filter(|&(address, _)| !is_ipc_buffer(address) && !crate::is_alias(address)) {
            tables.push(translate(&kernel, address).unwrap().0);
        }
        for (index, thread) in board.threads().iter().enumerate() {
            let pd = &system.pds[thread.core as usize];
            let (space, its_tables) = board.space(thread);
            tables.extend(its_tables);
            if thread.flags & flag::VCPU != 0 {
                prop_assert_eq!(space, requested(&pd.vm.as_ref().unwrap().maps, &image));
                continue;
            }
            prop_assert_eq!(name(&thread.name), &pd.name);
            let ipc_buffer = translate(&board.kernel, boot::thread(index) + boot::THREAD_IPC_BUFFER);
            prop_assert_eq!(ipc_buffer, Some((translate(&space, IPC_BUFFER).unwrap().0, KERNEL_RW)));
            for zero in [elf::CODE + 8, elf::END - 8, STACK_TOP - 8, IPC_BUFFER] {
                prop_assert_eq!(board.read::<u64>(&space, zero), 0);
            }
            let (shared, own): (Vec<_>, Vec<_>) = space.into_iter().partition(|each| (1 << 36..7 << 37).contains(&each.address));
            prop_assert_eq!(shared, requested(&pd.maps, &image));
            prop_assert_eq!(pages(&own), own_pages(pd));
            used.extend(own.into_iter().map(|each| each.frames));
        }
        prop_assert!(tables.iter().all(|page| board.extent().contains(page)));
        used.extend(tables.into_iter().map(|page| page..page + PAGE));
        used.extend(board.loads.iter().filter(|load| load.copy > 0).map(|load| load.source..load.source + load.copy));
        prop_assert!(used.iter().all(|range| RAM.start <= range.start && range.end <= RAM.end));
        assert_disjoint(used);
        assert_disjoint(board.loads.iter().map(|load| load.destination..load.destination + load.size).chain([board.extent()]).collect());
        for region in &system.regions {
            assert_contents(&board, region, &image.regions[&region.name].runs()[0]);
        }
    }
}

#[test]
fn aligned_regions_take_no_last_level_tables() {
    let files = Files::new();
    let tables = |vaddr: u64| {
        let body = format!(
            "<memory_region name='m' size='64MiB'/><pd name='p'><virtual_machine name='v'><vcpu id='0'/><map mr='m' vaddr='{vaddr}'/></virtual_machine></pd>"
        );
        let image = link(&files, &read(&files, &body), &machine()).unwrap();
        assert!(image.bytes.len() < 1 << 20);
        let board = Board::boot(&image);
        board.space(&board.threads()[0]).1.len()
    };
    assert_eq!((tables(LARGE_PAGE), tables(PAGE)), (3, 3 + 33));
}

#[test]
fn the_kernel_finds_itself_and_its_devices() {
    let files = Files::new();
    let system = read(
        &files,
        "<memory_region name='low' size='16MiB' phys_addr='0x40000000'/><pd name='p' cpu='2'/>",
    );
    let image = link(&files, &system, &machine()).unwrap();
    let (board, start) = (Board::boot(&image), RAM.start + (16 << 20));
    assert_eq!((image.load_addr, board.header.load_address), (start, start));
    assert_eq!(
        board.read::<[u64; 3]>(&board.kernel, start + 8),
        [16 << 20, image.bytes.len() as u64, 2]
    );
    let cores = board
        .header
        .cores
        .map(|core| (core.mpidr, core.page_table != 0));
    assert_eq!(
        cores[..5],
        [
            (0, true),
            (1, false),
            (0x100, true),
            (0x101, false),
            (u64::MAX, false)
        ]
    );

    let info = board.info();
    for (address, expected) in [
        (RAM.start - 1, None),
        (RAM.start, Some((RAM.start, KERNEL_RW))),
        (start, Some((start, KERNEL_RX))),
        (start + PAGE, Some((start + PAGE, KERNEL_RW))),
        (RAM.end - 1, Some((RAM.end - 1, KERNEL_RW))),
        (RAM.end, None),
        (boot::KERNEL + 0x1000, Some((start + 0x1000, KERNEL_RX))),
        (boot::KERNEL + 0x2000, None),
        (boot::KERNEL + 0x4000, Some((start + 0x4000, KERNEL_RW))),
        (boot::STATUS, Some((image.status, KERNEL_RW))),
        (boot::core(2) + boot::CORE_STACK - 1, None),
        (info.gicd, Some((0x800_0000, KERNEL_DEVICE))),
        (info.gicc + 0x1000, Some((0x801_1000, KERNEL_DEVICE))),
        (info.gich, Some((0x803_0000, KERNEL_DEVICE))),
        (info.uart, Some((0x900_0000, KERNEL_DEVICE))),
    ] {
        assert_eq!(translate(&board.kernel, address), expected, "{address:#x}");
    }
    for address in [boot::BOOT_INFO, boot::thread(0) + boot::THREAD_SPEC] {
        assert_eq!(translate(&board.kernel, address).unwrap().1, KERNEL_R);
    }
    assert_eq!(
        &board.read::<[u8; 5]>(&board.kernel, boot::KERNEL + 0x3000),
        b"data\0"
    );

    let controller = Controller::Gicv3 {
        distributor: 0x800_0000..0x801_0000,
        redistributors: Vec::from_iter(Some(0x80a_0000..0x812_0000)),
        stride: 0,
    };
    let image = link(
        &files,
        &system,
        &Machine {
            controller,
            uart: None,
            ..machine()
        },
    )
    .unwrap();
    let board = Board::boot(&image);
    assert_eq!(
        translate(&board.kernel, board.info().gicr + 0x7_f000),
        Some((0x811_f000, KERNEL_DEVICE))
    );
    assert_eq!((board.info().gicc, board.info().uart), (0, 0));
    assert_eq!(
        translate(&board.kernel, board.info().boot_uart),
        Some((0x900_0000, KERNEL_DEVICE))
    );
}

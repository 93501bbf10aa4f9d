//! What is left to the filler: only memory whose every user waits for it.

use std::ops::Range;

use septum_link::{Additions, Filler, Image};
use septum_protocols::boot::{Load, ThreadSpec, flag};
use septum_protocols::{name, wiring};

use crate::board::{Board, GARBAGE, translate};
use crate::{Files, elf, link_with, machine, read};

const SYSTEM: &str = "
    <memory_region name='own' size='0x40_0000'/>
    <memory_region name='both' size='0x40_0000'/>
    <memory_region name='told' size='0x40_0000'/>
    <memory_region name='unmapped' size='0x40_0000'/>
    <memory_region name='guests' size='0x50_3000' phys_addr='0x8000_1000' prefill_path='data.bin'/>
    <pd name='filler' cpu='1'/>
    <pd name='urgent'>
      <map mr='both' vaddr='0x1000_0000'/><setvar symbol='a' region_paddr='told'/>
    </pd>
    <pd name='small'/>
    <pd name='parent'>
      <map mr='both' vaddr='0x1000_0000'/><map mr='told' vaddr='0x2000_0000'/>
      <pd name='kid' id='1' stack_size='0x10_0000'><map mr='own' vaddr='0x1000_0000'/></pd>
    </pd>
    <pd name='host'>
      <virtual_machine name='guest'><vcpu id='0'/><map mr='guests' vaddr='0x1000'/></virtual_machine>
    </pd>";

fn link(groups: &[&str]) -> Image {
    let files = Files::new();
    // The usual program has so many zeros that every PD would have some to wait for.
    let segments = [
        (elf::CODE, &b"code"[..], 4, 5),
        (elf::DATA, b"data", 0x2000, 6),
    ];
    let program = elf::build(&segments, &elf::SYMBOLS);
    std::fs::write(files.folder.path().join("pd.elf"), program).unwrap();
    let group = |names: &&str| names.split(' ').map(String::from).collect();
    let additions = Additions {
        filler: Some(Filler {
            pd: "filler".into(),
            groups: groups.iter().map(group).collect(),
        }),
        ..Additions::default()
    };
    link_with(&files, &read(&files, SYSTEM), &additions, &machine()).unwrap()
}

fn waiting(board: &Board) -> Vec<String> {
    let waits = |thread: &ThreadSpec| thread.flags & flag::WAITS != 0;
    let threads = board.threads().into_iter().filter(waits);
    let mut names: Vec<_> = threads.map(|it| name(&it.name).to_owned()).collect();
    names.sort();
    names
}

/// What the filler does, page by page.
fn late_loads(board: &Board) -> Vec<Load> {
    let filler = board.threads()[usize::from(board.info().filler)];
    assert_eq!(name(&filler.name), "filler");
    let space = board.space(&filler).0;
    let whole: Load = board.read(&space, wiring::CONFIG);
    let physical = |address| translate(&space, address).unwrap().0;
    let page = |offset| {
        let copies = offset < whole.copy;
        Load {
            destination: physical(whole.destination + offset),
            size: 4096,
            source: if copies {
                physical(whole.source + offset)
            } else {
                0
            },
            copy: u64::from(copies) * 4096,
        }
    };
    (0..whole.size).step_by(4096).map(page).collect()
}

fn bytes(board: &Board, range: &Range<u64>) -> Vec<u8> {
    let pages = range.clone().step_by(4096);
    pages.map(|page| board.byte(page)).collect()
}

#[test]
fn the_kernel_fills_only_what_cannot_wait() {
    let image = link(&["parent", "host", "small"]);
    let mut board = Board::boot(&image);
    assert_eq!(waiting(&board), ["filler", "host", "kid", "parent"]);
    let region = |name: &str| &image.regions[name].runs()[0];
    let all = |board: &Board, name, value| bytes(board, region(name)).iter().all(|&b| b == value);
    assert!(["both", "told", "unmapped"].map(|name| all(&board, name, 0)) == [true; 3]);
    assert!(all(&board, "own", GARBAGE) && all(&board, "guests", GARBAGE));

    let late = late_loads(&board);
    let stack = 0x10_0000;
    assert_eq!(late.len() * 4096, 0x40_0000 + 0x50_3000 + stack);
    board.loads.extend(late);
    let guests = bytes(&board, region("guests"));
    assert!(all(&board, "own", 0) && guests[..2] == [7, 7] && guests[2..].iter().all(|&b| b == 0));
    for thread in board.threads() {
        for mapping in board.space(&thread).0 {
            assert!(!bytes(&board, &mapping.frames).contains(&GARBAGE));
        }
    }
}

#[test]
fn a_group_waits_as_a_whole_or_not_at_all() {
    let image = link(&["host small"]);
    assert_eq!(waiting(&Board::boot(&image)), ["filler", "host", "small"]);

    let image = link(&["small"]);
    let board = Board::boot(&image);
    assert_eq!(waiting(&board), ["filler"]);
    assert!(late_loads(&board).is_empty());
}

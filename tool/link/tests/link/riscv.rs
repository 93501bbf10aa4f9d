//! RISC-V images, read as the PMP and the MMU would.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};
use septum_link::{Additions, Controller, Image, Machine, Riscv};
use septum_microkit::{Config, System};
use septum_protocols::boot::{self, BootInfo, ThreadSpec};
use septum_protocols::riscv::image::{self, Platform, Pmp};
use septum_source::Diagnostics;
use zerocopy::{FromBytes, IntoBytes};

use crate::support::{Files, elf, errors};

const RAM: Range<u64> = 0x8000_0000..0xc000_0000;
const ALIASES: [Range<u64>; 2] = [0xc000_0000..1 << 32, 0x10_0000_0000..0x14_0000_0000];
const PAGE: u64 = 0x1000;
const HERE: u64 = 0xa000_0000;

fn for_riscv(mut file: Vec<u8>) -> Vec<u8> {
    file[18] = 243;
    file
}

/// Hart 0 has no S-mode.
fn link(body: &str, adjust: impl Fn(&mut System)) -> Result<Image, String> {
    let files = Files::new();
    std::fs::write(
        files.folder.path().join("pd.elf"),
        for_riscv(elf::program()),
    )
    .unwrap();
    let mut system = crate::read(&files, body);
    adjust(&mut system);
    let board = Riscv {
        plic: 0xc00_0000..0x1000_0000,
        sources: 64,
        contexts: vec![(0, None), (1, Some(2)), (3, Some(4))],
        clint: 0x200_0000..0x201_0000,
        timebase: 1_000_000,
        power_off: None,
        aliases: ALIASES.into(),
        extensions: ["i", "m", "a", "c"].map(String::from).into(),
        address_bits: 39,
        harmless_csrs: Vec::new(),
        firmware_csrs: Vec::new(),
        pmp_entries: 16,
        local_line: Default::default(),
        aia: None,
    };
    let machine = Machine {
        ram: vec![RAM],
        cpus: vec![0, 1, 2],
        controller: Controller::Plic(board.into()),
        ..crate::machine()
    };
    // One relocation, of the word at 0x2f8.
    let mut code = [0u64; 0x80];
    code[..3].copy_from_slice(&[
        u64::from(u32::from_le_bytes(image::MAGIC)) << 32,
        0x300,
        0x318,
    ]);
    code[0x60..0x63].copy_from_slice(&[0x2f8, 3, 0x44]);
    let kernel = for_riscv(elf::build(&[(0, code.as_bytes(), 0x400, 5)], &[]));
    let (additions, mut report) = (Additions::default(), Diagnostics::new());
    let (search, config) = (&files.search, Config::Release);
    let image = septum_link::link(
        &system,
        &additions,
        &machine,
        &kernel,
        search,
        config,
        &mut report,
    );
    image.ok_or_else(|| errors(&report))
}

fn read<T: FromBytes>(image: &Image, offset: u64) -> T {
    T::read_from_prefix(&image.bytes[offset as usize..])
        .unwrap()
        .0
}

fn threads(image: &Image) -> Vec<(ThreadSpec, image::Thread)> {
    let count = read::<BootInfo>(image, image::BOOT_INFO).threads.into();
    let places = (0..count).map(|index| image::THREADS + index * image::THREAD_STRIDE);
    let both = |at| {
        (
            read(image, at + boot::THREAD_SPEC),
            read(image, at + image::THREAD),
        )
    };
    places.map(both).collect()
}

/// The bits R, W and X that a lower mode has: those of the first entry that matches.
fn rights(pmp: &Pmp, address: u64) -> u8 {
    let matches = |&(entry, setting): &(usize, &u8)| {
        let (own, word) = (pmp.addresses[entry], address >> 2);
        let floor = entry.checked_sub(1).map_or(0, |below| pmp.addresses[below]);
        match setting >> 3 {
            0 => false,
            1 => (floor..own).contains(&word),
            3 => (own ^ word) >> (own.trailing_ones() + 1) == 0,
            _ => panic!("entry {entry} is locked, or has four bytes"),
        }
    };
    let mut entries = pmp.settings.as_bytes().iter().enumerate();
    entries.find(matches).map_or(0, |(_, setting)| setting & 7)
}

/// A guest on harts 1 and 2 with these ranges, each writable or not.
fn guest(ranges: &[(Range<u64>, bool)]) -> Result<Image, String> {
    let (mut regions, mut maps) = (String::new(), String::new());
    for (number, (Range { start, end }, writable)) in ranges.iter().enumerate() {
        let (size, perms) = (end - start, if *writable { "rw" } else { "r" });
        regions += &format!("<memory_region name='r{number}' size='{size}' phys_addr='{start}'/>");
        maps += &format!("<map mr='r{number}' vaddr='{start}' perms='{perms}'/>");
    }
    let vcpus = "<vcpu id='0' cpu='1'/><vcpu id='1' cpu='2'/>";
    let vm = format!("<virtual_machine name='vm'>{vcpus}{maps}</virtual_machine>");
    let body = format!("{regions}<pd name='parent' priority='9' cpu='1'>{vm}</pd>");
    link(&body, |system| system.pds[0].extensions = true)
}

#[test]
fn a_guests_entries_grant_exactly_its_maps() {
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut runner = TestRunner::new_with_rng(ProptestConfig::with_cases(64), random);
    let layouts = prop::collection::vec((0..3u64, 1..9u64, any::<bool>()), 1..8);
    let check = |layout: Vec<(u64, u64, bool)>| {
        let mut end = HERE;
        let place = |&(gap, pages, writable): &(u64, u64, bool)| {
            let start = end + gap * PAGE;
            end = start + pages * PAGE;
            (start..end, writable)
        };
        let ranges: Vec<_> = layout.iter().map(place).collect();
        let image = guest(&ranges).unwrap();
        let near = (HERE - PAGE..end + PAGE).step_by(PAGE as usize);
        let near = near.flat_map(|page| [page, page + PAGE - 4]);
        let far = [0, 0x200_0000, 0xc20_2000, image.load_addr, HERE + (1 << 30)];
        for (_, vcpu) in &threads(&image)[1..] {
            assert_eq!(vcpu.harts, 0b110);
            for address in near.clone().chain(far) {
                let map = ranges.iter().find(|(range, _)| range.contains(&address));
                let expected = map.map_or(0, |(_, writable)| if *writable { 3 } else { 1 });
                assert_eq!(rights(&vcpu.pmp, address), expected, "at {address:#x}");
            }
        }
        Ok(())
    };
    runner.run(&layouts, check).unwrap();
}

#[test]
fn regions_that_do_not_fit_are_named() {
    let apart = |pages: u64, count| -> Vec<_> {
        let starts = (0..count).map(|number| HERE + number * 4 * PAGE);
        starts
            .map(|start| (start..start + pages * PAGE, true))
            .collect()
    };
    // Fifteen that take one entry each, seven that take two, and any number of neighbours.
    for ranges in [apart(2, 15), apart(3, 7), apart(4, 40)] {
        guest(&ranges).unwrap();
    }
    let expected =
        "`vm` needs 18 PMP entries, and a guest has 15: there is no room for `r7`, `r8`\n";
    assert_eq!(guest(&apart(3, 9)).unwrap_err(), expected);
    assert!(guest(&apart(2, 16)).unwrap_err().ends_with("for `r15`\n"));
}

#[test]
fn entry_0_is_the_harts_own_context() {
    let image = guest(&[(HERE..HERE + PAGE, true)]).unwrap();
    for (spec, mut vcpu) in threads(&image).into_iter().skip(1) {
        vcpu.pmp.settings[0] |= 0x1b;
        let open = (0..6).filter(|context| rights(&vcpu.pmp, 0xc20_0000 + context * PAGE) != 0);
        assert!(open.eq([2 * u64::from(spec.core)]));
    }
}

/// The physical address and the bits R, W, X and U of a PD's address.
fn translate(image: &Image, satp: u64, address: u64) -> Option<(u64, u64)> {
    assert_eq!(satp >> 44, 8 << 16);
    let mut base = satp << 20 >> 8;
    for shift in [30, 21, 12] {
        let entry: u64 = read(image, base - image.load_addr + (address >> shift) % 512 * 8);
        base = entry >> 10 << 12;
        match entry & 0xf {
            0 => return None,
            1 => {}
            _ => return Some((base + address % (1 << shift), entry >> 1 & 0xf)),
        }
    }
    panic!("the last level has a table")
}

#[test]
fn a_pd_has_its_maps_and_neither_the_kernel_nor_an_alias() {
    let body = "<memory_region name='uart' size='0x1000' phys_addr='0x2000_0000'/>
        <memory_region name='high' size='0x1000' phys_addr='0x20_0000_0000'/>
        <pd name='a' cpu='1'><map mr='uart' vaddr='0x4000_0000' perms='r'/>
        <map mr='high' vaddr='0x5000_0000' perms='rw'/></pd>";
    let image = link(body, |_| {}).unwrap();
    let [(spec, own)] = threads(&image)[..] else {
        panic!("there is one thread")
    };
    let at = |address| translate(&image, spec.vttbr, address);
    assert_eq!(at(0x4000_0004), Some((0x2000_0004, 0b1001)));
    assert_eq!(at(0x5000_0000), Some((0x20_0000_0000, 0b1011)));
    assert_eq!(at(spec.stack_top + PAGE), Some((own.ipc_buffer, 0b1011)));
    assert_eq!([0x4000_1000, spec.stack_top, RAM.start].map(at), [None; 3]);
    let (code, bits) = at(spec.entry).unwrap();
    assert_eq!(
        (read(&image, code - image.load_addr), bits),
        (*b"code", 0b1101)
    );

    let pmp = read::<Platform>(&image, image::PLATFORM).pd_pmp;
    for allowed in [
        code,
        own.ipc_buffer,
        RAM.end - 4,
        0x2000_0000,
        0x20_0000_0000,
    ] {
        assert_eq!(rights(&pmp, allowed), 7, "at {allowed:#x}");
    }
    let kernel = [0, image::THREADS + image::THREAD].map(|offset| image.load_addr + offset);
    let aliases = ALIASES.map(|alias| [alias.start, alias.end - 4]).concat();
    for denied in kernel.into_iter().chain(aliases) {
        assert_eq!(rights(&pmp, denied), 0, "at {denied:#x}");
    }
}

#[test]
fn the_kernel_moves_up_for_a_guest_at_the_start_of_ram() {
    for (start, expected) in [(HERE, RAM.start), (RAM.start + PAGE, RAM.start + (2 << 20))] {
        let image = guest(&[(start..start + PAGE, true)]).unwrap();
        assert_eq!(image.load_addr, expected);
        assert_eq!(read::<u64>(&image, 0x2f8), expected + 0x44);
    }
}

#[test]
fn what_would_breach_a_fence_is_refused() {
    let mapping = |address: u64| {
        let region = format!("<memory_region name='r' size='0x1000' phys_addr='{address}'/>");
        format!("{region}<pd name='a' cpu='1'><map mr='r' vaddr='0x4000_0000'/></pd>")
    };
    let vm = "<virtual_machine name='vm'><vcpu id='0'/></virtual_machine>";
    for (body, complaint) in [
        (mapping(0xc000_1000), "alias of RAM"),
        (mapping(0x10_0000_0000), "alias of RAM"),
        (mapping(0x200_4000), "CLINT"),
        (mapping(0xc20_0000), "covers the PLIC"),
        ("<pd name='a'/>".into(), "cannot run on hart 0"),
        (
            "<pd name='a' cpu='1'><irq irq='64' id='0'/></pd>".into(),
            "sources end at 63",
        ),
        (
            format!("<pd name='a' cpu='1'>{vm}</pd>"),
            "only a <partition>",
        ),
    ] {
        let error = link(&body, |_| {}).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

//! `colors`: what is refused, and how it looks in plain Microkit.

use std::collections::BTreeSet;

use crate::{Project, partition};

fn two(a: &str, b: &str) -> String {
    partition("a", "0", a, "") + &partition("b", "1", b, "")
}

#[test]
fn a_color_must_exist() {
    let project = Project::new();
    project.check(&two("colors='15'", "")).passes();
    project.check(&two("colors='14-16'", "")).fails_with(&[
        "no colour 16",
        "0-15",
        "system.xml:2:",
    ]);

    let board = include_str!("../../../boards/qemu_virt_aarch64.toml");
    let on = |ways: &str| {
        project.write("b.toml", board.replace("ways = 16", ways));
        project.septum(&["check", "system.xml", "--board", "b.toml"])
    };
    on("ways = 8").passes();
    for ways in ["ways = 0", "ways = 3", "ways = 256"] {
        on(ways).fails_with(&["has no colours"]);
    }
}

#[test]
fn overlap_is_a_warning() {
    let project = Project::new();
    let apart = project.check(&two("colors='0-7'", "colors='8-15'"));
    assert_eq!(apart.passes().err, "");
    let shared = project.check(&two("colors='0-7'", "colors='6-15'"));
    let shared = shared.passes().err;
    assert!(shared.contains("warning") && shared.contains("overlap in 6, 7"));
}

#[test]
fn colors_must_hold_the_memory() {
    let project = Project::new();
    let sized = |size, colors| two(colors, "").replace("16M", size);
    project.check(&sized("120M", "colors='3'")).passes();
    project
        .check(&sized("128M", "colors='3'"))
        .fails_with(&["the colours of `a`", "at least 2 colours"]);
    project
        .check(&sized("128M", "colors='1-15'"))
        .fails_with(&["the colours of `b`"]);
    // Only the layout shows that the tables do not fit beside it.
    project
        .check(&sized("131000K", "colors='3'"))
        .fails_with(&["not enough RAM", "its colours have"]);
    project
        .check(&two("colors='0-15'", ""))
        .fails_with(&["`b` has no `colors`"]);
}

#[test]
fn fixed_shared_memory_in_reserved_colors_is_a_warning() {
    let project = Project::new();
    let warnings = |address| {
        let shared = format!(
            "<shared_memory name='s' size='16K' phys_addr='{address}'>\
             <member partition='a' perms='rw'/><member partition='b' perms='rw'/></shared_memory>"
        );
        let system = two("colors='0-3'", "") + &shared;
        project.check(&system).passes().err
    };
    assert_eq!(warnings("0x6000_4000"), "");
    assert!(warnings("0x6000_3000").contains("`s` lies in reserved colours"));
}

#[test]
fn microkit_gets_guest_ram_as_runs_of_pages() {
    let xml = Project::new().expand(&two("colors='1,4-6'", ""));
    let number = |line: &str, name: &str| {
        let value = line.split_once(&format!(" {name}=\"0x"))?.1;
        u64::from_str_radix(&value.split('"').next()?.replace('_', ""), 16).ok()
    };
    let pages = |name: &str| {
        let regions = xml.lines().filter(|line| line.contains(name));
        let runs = regions.filter_map(|l| Some((number(l, "phys_addr")?, number(l, "size")?)));
        BTreeSet::from_iter(runs.flat_map(|(start, size)| start >> 12..(start + size) >> 12))
    };
    let colors = |pages: &BTreeSet<u64>| BTreeSet::from_iter(pages.iter().map(|page| page % 16));
    let (a, b) = (pages("\"a_ram_"), pages("\"b_ram_"));
    assert_eq!((a.len(), b.len()), (4096, 4096));
    assert_eq!(colors(&a), [1, 4, 5, 6].into());
    assert_eq!(colors(&b).len(), 12);
    assert!(colors(&a).is_disjoint(&colors(&b)));
}

#[test]
fn sel4_has_slots_for_only_so_many_pages() {
    let project = Project::new();
    let on_sel4 = |size, colors| {
        project.system(&two(colors, "").replace("16M", size));
        project.septum(&["check", "system.xml", "--kernel", "sel4"])
    };
    on_sel4("64M", "colors='0-7'").passes();
    on_sel4("90M", "").passes();
    on_sel4("90M", "colors='0-7'").fails_with(&["capability slots", "system.xml:3:"]);
    on_sel4("64M", "colors='0'").fails_with(&["the colours of `a`", "on seL4"]);
}

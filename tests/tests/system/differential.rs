//! Guests that try everything print the same on bare QEMU and under Septum, apart from the differences
//! that docs/guests.md states. `DIFFERENTIAL_SEED` chooses other random guests.

use std::collections::{BTreeMap, BTreeSet};

use septum_tests::{Platform, Session, on_platforms};

use crate::instructions::{assert_agree, boot_on, on_bare, prodder, results};

/// What may differ of a register or an instruction.
#[derive(Clone, Copy, PartialEq)]
enum May {
    Value,
    Anything,
}

/// Each is the start of some names.
const ON_ARM: &[(&str, May)] = &[
    // The ID registers of features, which hide what a guest does not get.
    ("s3_0_c0_c1_", May::Value),
    ("s3_0_c0_c3_5", May::Value),
    ("s3_0_c0_c4_", May::Value),
    ("s3_0_c0_c5_", May::Value),
    ("s3_0_c0_c6_", May::Value),
    ("s3_0_c0_c7_", May::Value),
    // `SCTLR_EL1` at the start; and the deadlines, which the sweep sets from the time.
    ("s3_0_c1_c0_0", May::Value),
    ("s3_3_c14_c2_2", May::Value),
    ("s3_3_c14_c3_2", May::Value),
    // What only the highest exception level has: `RVBAR`, `RMR`, and a write to `CNTFRQ_EL0`.
    ("s3_0_c12_c0_1", May::Anything),
    ("s3_0_c12_c0_2", May::Anything),
    ("s3_3_c14_c0_0", May::Anything),
    // The registers of features that are hidden: `SCXTNUM`, and SME's.
    ("s3_0_c13_c0_7", May::Anything),
    ("s3_3_c13_c0_7", May::Anything),
    ("s3_0_c1_c2_4", May::Anything),
    ("s3_0_c1_c2_6", May::Anything),
    ("s3_3_c13_c0_5", May::Anything),
    ("s3_3_c4_c2_2", May::Anything),
    // The vendor's registers, which read as zero.
    ("s3_0_c15_", May::Anything),
    ("s3_1_c15_", May::Anything),
];

const ON_RISCV: &[(&str, May)] = &[
    // `stvec` and `sepc` follow the guest's place in RAM.
    ("0x105", May::Value),
    ("0x141", May::Value),
    // `scounteren` at the start; `cycle`, `time` and `instret`; and the other counters, which it lacks.
    ("0x106", May::Value),
    ("0xc00", May::Value),
    ("0xc01", May::Value),
    ("0xc02", May::Value),
    ("0xc0", May::Anything),
    ("0xc1", May::Anything),
    // OpenSBI emulates `htimedelta` even on a hart with no hypervisor extension.
    ("0x605", May::Anything),
];

/// The counters, the timers' distances from them, and random numbers.
const CHANGING: &[(&str, May)] = &[
    ("s3_3_c14_c0_1", May::Value),
    ("s3_3_c14_c0_2", May::Value),
    ("s3_3_c14_c0_5", May::Value),
    ("s3_3_c14_c0_6", May::Value),
    ("s3_3_c14_c2_0", May::Value),
    ("s3_3_c14_c3_0", May::Value),
    ("s3_3_c2_c4_", May::Value),
];

fn seed() -> u64 {
    let chosen = std::env::var("DIFFERENTIAL_SEED");
    chosen.map_or(1, |text| text.parse().expect("not a seed"))
}

fn by_name(output: &str) -> BTreeMap<&str, &str> {
    let lines = results(output).into_iter();
    lines.filter_map(|it| it.split_once(", from ")).collect()
}

#[track_caller]
fn assert_only_stated(found: &str, other: &str, stated: &[(&str, May)]) {
    let (found, other) = (by_name(found), by_name(other));
    assert!(other.len() > 10);
    let names = BTreeSet::from_iter(found.keys().chain(other.keys()));
    let unstated = names.into_iter().filter_map(|name| {
        let both = [&found, &other].map(|lines| lines.get(name).copied());
        let [a, b] = both.map(|line| line.and_then(|it| it.split(':').next()));
        let may = stated.iter().find(|(start, _)| name.starts_with(start));
        let is_allowed = match may {
            Some((_, May::Anything)) => true,
            Some((_, May::Value)) => a == b,
            None => both[0] == both[1],
        };
        (!is_allowed).then(|| format!("{name}: {both:?}"))
    });
    let unstated = Vec::from_iter(unstated);
    assert!(unstated.is_empty(), "\n{}", unstated.join("\n"));
}

fn every_system_register(platform: Platform) {
    let cores: &[_] = match platform.gic {
        2 => &[("cortex-a53", "checked"), ("cortex-a76", "direct")],
        _ => &[("neoverse-n1", "direct"), ("max", "fast")],
    };
    for (cpu, delivery) in cores {
        let body = prodder(&format!("delivery='{delivery}' pmu='true'"), "sweep");
        let found = boot_on(platform, cpu, &body).finish(0);
        assert_only_stated(
            &found,
            &on_bare(platform, cpu, "sweep"),
            &[CHANGING, ON_ARM].concat(),
        );
    }
}

/// On the bare board they go to RAM, and here to the priorities of lines 128 to 159.
fn random_accesses(platform: Platform) {
    let groups = |window: u64| format!("accesses {window:x} {:x} 800", seed());
    let lines = String::from_iter((128..160).map(|line| format!("<irq irq='{line}'/>")));
    let device =
        format!("<device name='spare' phys_addr='0xc000000' size='0x1000'>{lines}</device>");
    let body = prodder("", &groups(0x800_0480)).replace("<kernel", &format!("{device}<kernel"));
    let bare = on_bare(platform, "cortex-a53", &groups(0x4080_0480));
    assert_agree(&platform.boot(&body).finish(0), &bare, "accesses");
}

fn a_restart_leaves_nothing_in_any_register(platform: Platform) {
    // `vectors` sets the virtual timer. seL4 leaves the physical one to whatever is on the core.
    let (cpu, first, more): (_, _, &[_]) = match platform.gic {
        3 => ("max", "vectors; state", &[("s3_3_c14_c3_2", May::Value)]),
        _ if platform.is_sel4() => ("cortex-a53", "state", &[("s3_3_c14_c2_", May::Value)]),
        _ => ("cortex-a53", "state", &[]),
    };
    for delivery in &["checked", "direct"][..if platform.portable { 1 } else { 2 }] {
        let counters = if platform.portable { "" } else { "pmu='true'" };
        let attributes = format!("delivery='{delivery}' {counters}");
        let body = prodder(&attributes, &format!("{first}; spoil; state; reset"));
        let mut session = boot_on(platform, cpu, &body);
        let fresh = session.expect("spoil, from start");
        let spoilt = session.expect("state, from start");
        session.expect("[septum] a: ");
        let stated = [CHANGING, more].concat();
        assert_only_stated(&session.expect("spoil, from start"), &fresh, &stated);
        let (fresh, spoilt) = (by_name(&fresh), by_name(&spoilt));
        let changed = spoilt
            .iter()
            .filter(|(name, it)| fresh.get(*name) != Some(it));
        assert!(changed.count() > 25);
    }
}

fn every_csr_and_random_instructions(platform: Platform) {
    let random = format!("random {:x} 200", seed());
    for (scenario, stated) in [("sweep", ON_RISCV), (&random, &[])] {
        let mut qemu = platform.bare(&platform.test_guests().join("surveyor.elf"));
        // With one hart, QEMU takes a misaligned atomic for a load.
        let bare = Session::start(qemu.args(["-smp", "2", "-append", scenario])).finish(0);
        let body = prodder("", scenario).replace("prodder", "surveyor");
        let found = platform.boot(&body).finish(0);
        match stated {
            [] => assert_agree(&found, &bare, scenario),
            _ => assert_only_stated(&found, &bare, stated),
        }
    }
}

on_platforms!([gicv2, gicv3]: every_system_register, random_accesses);
on_platforms!([gicv2, gicv3, portable, sel4]: a_restart_leaves_nothing_in_any_register);
on_platforms!([riscv]: every_csr_and_random_instructions);

//! `septum bench` on seL4.

use septum_tests::{Platform, on_platforms};

use crate::bench::Tables;

fn measure(platform: Platform, group: &str, columns: &[&str]) -> Tables {
    let columns = columns.iter().flat_map(|column| ["--column", column]);
    let arguments: Vec<_> = ["--kernel=sel4", group]
        .into_iter()
        .chain(columns)
        .collect();
    Tables::measure(platform, &arguments)
}

fn urgent_interrupts_come_first(platform: Platform) {
    let tables = measure(platform, "priority", &["fast", "checked"]);
    assert_eq!(tables.row("nested_misplaced"), [0; 2]);
    let rows = [("storm_latency_max", "storm latency, worst")];
    tables.keep_their_records(platform, "seL4", &rows);
    // `checked` waits for the VMM's budget for 100 µs, which is no less on a converted budget.
    assert!(tables.row::<2>("storm_latency_max")[1] >= 100_000);
}

/// With QEMU's usual turns, a core that spins for seL4's lock makes a doorbell's worst case twice as long.
fn cores_signal_each_other(platform: Platform) {
    for (group, row, limit) in [
        ("ipi", "SGI to another core", 7_800),
        ("doorbell", "doorbell to another partition", 20_100),
    ] {
        let tables = measure(platform, group, &["bare", "fast"]);
        tables.keep_their_records(platform, "seL4", &[("latency", row)]);
        let [bare, fast] = tables.row("latency_max");
        assert!(bare < fast && fast < limit, "{group}");
    }
}

fn latency_does_not_grow_with_the_system(platform: Platform) {
    let tables = measure(platform, "scale", &["fast", "checked"]);
    let smallest: [i64; 2] = tables.row("1p_3_lines");
    assert_eq!(tables.row("3p_125_lines"), smallest);
}

fn linux_runs_at_bare_speed(platform: Platform) {
    measure(platform, "linux", &["bare", "checked"]).show_linux_at_bare_speed();
}

/// In a large block of free RAM, health's log would have seL4 zero hundreds of MiB.
fn a_small_system_starts_soon(platform: Platform) {
    for board in [platform.board, "zcu102"] {
        let tables = measure(Platform { board, ..platform }, "interrupts", &["fast"]);
        assert!(tables.row::<1>("entry")[0] < 27_500_000, "{board}");
    }
}

/// That board's loader runs where the guests see their RAM.
fn colors_protect_guest_ram_on_the_zcu102(platform: Platform) {
    let board = "zcu102";
    let columns = ["shared", "colored"];
    let tables = measure(Platform { board, ..platform }, "interference", &columns);
    assert_eq!(tables.row("victim_accesses"), [65_536; 2]);
    assert_eq!(tables.row("victim_misses"), [65_536, 2_048]);
}

on_platforms!(
    [sel4]: urgent_interrupts_come_first,
    cores_signal_each_other,
    latency_does_not_grow_with_the_system,
    linux_runs_at_bare_speed,
    a_small_system_starts_soon,
    colors_protect_guest_ram_on_the_zcu102,
);

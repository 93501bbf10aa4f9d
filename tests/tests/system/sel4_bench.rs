//! `septum bench` on seL4.

use septum_tests::{Platform, on_platforms};

use crate::figures::{Table, keeps_its_limit, run};

fn measure(platform: Platform, group: &'static str, columns: &[&str]) -> Table {
    let columns = columns.iter().flat_map(|column| ["--column", column]);
    Table::measure(platform, group, &Vec::from_iter(columns))
}

fn urgent_interrupts_come_first(platform: Platform) {
    let table = measure(platform, "priority", &["fast", "checked"]);
    assert_eq!(table.row("nested_misplaced"), [0; 2]);
    table.keeps_its_records(&["storm_latency_max"]);
    // `checked` waits for the VMM's budget for 100 µs, which is no less on a converted budget.
    assert!(table.row::<2>("storm_latency_max")[1] >= 100_000);
}

/// With QEMU's usual turns, a core that spins for seL4's lock makes a doorbell's worst case twice as long.
fn cores_signal_each_other(platform: Platform) {
    for group in ["ipi", "doorbell"] {
        let table = measure(platform, group, &["bare", "fast"]);
        table.keeps_its_records(&["latency"]);
        let [bare, fast] = table.row("latency_max");
        assert!(bare < fast, "{group}");
    }
}

fn latency_does_not_grow_with_the_system(platform: Platform) {
    let table = measure(platform, "scale", &["fast", "checked"]);
    let smallest: [i64; 2] = table.row("1p_3_lines");
    assert_eq!(table.row("3p_125_lines"), smallest);
}

/// In a large block of free RAM, health's log would have seL4 zero hundreds of MiB.
fn a_small_system_starts_soon(platform: Platform) {
    for board in [platform.board, "zcu102"] {
        let platform = Platform { board, ..platform };
        let [entry] = measure(platform, "interrupts", &["fast"]).row("entry");
        keeps_its_limit(
            run(platform, "interrupts").at("entry", "fast"),
            entry as u64,
        );
    }
}

fn a_critical_guest_does_not_wait_for_linuxs_memory(platform: Platform) {
    let table = measure(platform, "boot", &["fast"]);
    let ([alone], [beside]) = (table.row("alone"), table.row("beside_linux_256mib"));
    assert!(beside < 2 * alone);
}

/// That board's loader runs where the guests see their RAM.
fn colors_protect_guest_ram_on_the_zcu102(platform: Platform) {
    let board = "zcu102";
    let columns = ["shared", "colored"];
    let table = measure(Platform { board, ..platform }, "interference", &columns);
    assert_eq!(table.row("victim_accesses"), [65_536; 2]);
    assert_eq!(table.row("victim_misses"), [65_536, 2_048]);
}

on_platforms!(
    [sel4]: urgent_interrupts_come_first,
    cores_signal_each_other,
    latency_does_not_grow_with_the_system,
    a_small_system_starts_soon,
    a_critical_guest_does_not_wait_for_linuxs_memory,
    colors_protect_guest_ram_on_the_zcu102,
);

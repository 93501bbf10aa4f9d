//! `septum bench` runs, keeps its limits, and meets the targets that are ratios.

use septum_tests::{Platform, on_platforms};

use crate::figures::{FIGURES, Table, run};

fn urgent_interrupts_come_first(platform: Platform) {
    let table = Table::measure(platform, "priority", &[]);
    table.keeps_order_in_a_storm::<4>();
    let [_, quiet_fast, quiet, _] = table.row("quiet_latency_max");
    let [bare, fast, checked, direct] = table.row("storm_latency_max");
    // A `checked` interrupt that is under way is finished first.
    let [_, _, under_way, _] = table.row("quiet_round_trip_max");
    assert!(fast <= 2 * quiet_fast && checked <= under_way + quiet && direct == bare);
    let [bare, fast, checked, direct] = table.row("stolen_from_handler");
    assert!([bare, checked, direct] == [0; 3] && fast <= 4 * quiet_fast);
    table.keeps_its_records(&[
        "storm_latency",
        "storm_latency_max",
        "storm_round_trip_max",
        "nested_total",
    ]);
}

fn xen_runs_the_same_probe_and_takes_longer_than_fast(platform: Platform) {
    let table = Table::measure(platform, "xen", &["--column=xen", "--column=fast"]);
    for figure in [
        "device_latency",
        "device_round_trip",
        "sgi_latency",
        "entry",
    ] {
        let [xen, fast] = table.row(figure);
        let [whole, share] = table.row(&format!("{figure}_percent"));
        assert!(fast < xen && whole == 100 && (share - 100 * fast / xen).abs() <= 1);
    }
    table.keeps_its_records(&["device_latency"]);
}

on_platforms!([gicv2, gicv3]: xen_runs_the_same_probe_and_takes_longer_than_fast);

#[test]
fn a_path_has_its_exceptions_barriers_and_lines_counted() {
    let columns = ["--column=fast", "--column=checked"];
    let table = Table::measure(Platform::GICV3, "footprint", &columns);
    assert_eq!(table.row("device_exceptions"), [1, 3]);
    assert_eq!(table.row("device_barriers"), [0, 3]);
    assert_eq!(table.row("doorbell_tlb_flushes"), [0, 0]);
    let [fast, checked] = table.row("device_data_lines");
    assert!(0 < fast && fast < checked);
}

fn latency_does_not_grow_with_the_system(platform: Platform) {
    let table = Table::measure(platform, "scale", &["--column=fast", "--column=checked"]);
    let smallest: [i64; 2] = table.row("1p_3_lines");
    let rows = table.figures();
    assert_eq!(rows.len(), 4);
    assert!(rows.iter().all(|name| table.row(name) == smallest));
}

fn cores_signal_each_other(platform: Platform) {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("chart.svg");
    let option = format!("--chart={}", chart.display());
    let ipi = Table::measure(platform, "ipi", &[]);
    let [bare, fast, ..] = ipi.row::<4>("latency");
    assert!(bare < fast);
    ipi.keeps_its_records(&["latency_max"]);
    let doorbell = Table::measure(platform, "doorbell", &[&option]);
    doorbell.keeps_its_records(&["latency_max", "mib_4k"]);
    let [bare, fast, ..] = doorbell.row::<4>("latency");
    assert!(bare < fast);
    let chart = std::fs::read_to_string(chart).unwrap().replace(',', "");
    assert!(chart.contains(&format!(">{fast}</text>")) && chart.contains("Doorbell"));
}

fn linux_runs_at_bare_speed(platform: Platform) {
    let table = Table::measure(platform, "linux", &["--column=bare", "--column=checked"]);
    let rates: [i64; 2] = table.row("interrupts_per_second");
    assert!(rates.iter().all(|rate| (990..1010).contains(rate)));
    for figure in ["compute_ppm", "interrupted_ppm"] {
        assert!(
            FIGURES
                .limit(run(platform, "linux").at(figure, "checked"))
                .is_some()
        );
    }
    assert!(table.row::<2>("interrupted_ppm")[1] > 0);
    for name in ["roots", "bits", "sort", "smooth", "edges", "pages", "chase"] {
        let [bare, checked] = table.row(name);
        assert!(bare > 1_000_000 && checked < bare + bare / 100, "{name}");
    }
}

/// The probe does not run there, so the other guest takes a TTC's line.
#[test]
fn direct_delivery_is_as_fast_as_bare_on_the_zcu102() {
    let platform = Platform::ZCU102;
    let table = Table::measure(
        platform,
        "interrupts",
        &["--column=bare", "--column=direct"],
    );
    for name in [
        "device_latency_max",
        "timer_latency_max",
        "device_round_trip_max",
    ] {
        let [bare, direct] = table.row(name);
        assert_eq!(bare, direct, "{name}");
    }
}

fn trusted_code_is_small(platform: Platform) {
    let table = Table::measure(platform, "size", &[]);
    let lines = |name| table.row::<2>(name)[0];
    let shared = ["kernel", "health", "libraries"];
    assert_eq!(
        lines("every-partition"),
        shared.map(lines).iter().sum::<i64>()
    );
    assert_eq!(
        lines("total"),
        lines("every-partition") + lines("irq-broker")
    );
    assert!(table.text.contains("irq-broker also links"));

    // So a new trusted PD needs a limit too.
    let unlimited = ["total", "firmware-monitor", "planner", "linker"];
    for name in table.figures() {
        let limit = FIGURES.limit(run(platform, "size").at(name, "lines"));
        let needs_none = shared.contains(&name) || unlimited.contains(&name);
        assert!(limit.is_some() || needs_none, "{name} has no limit");
        assert!(lines(name) > 0, "{name}");
    }
    assert!(
        shared
            .iter()
            .chain(&["irq-broker", "planner", "linker"])
            .all(|name| lines(name) > 100)
    );
}

on_platforms!([gicv2, gicv3]: urgent_interrupts_come_first);
on_platforms!([gicv2]: cores_signal_each_other);
on_platforms!([gicv2, riscv]: trusted_code_is_small);
on_platforms!([gicv3]: latency_does_not_grow_with_the_system);
on_platforms!([gicv3, riscv, sel4]: linux_runs_at_bare_speed);

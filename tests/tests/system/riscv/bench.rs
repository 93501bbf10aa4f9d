//! The benchmark's aims, and the figures that docs/performance.md records.

use std::process::Command;

use septum_tests::{Platform, built};

use crate::bench::Tables;

/// The Icicle's timer has a tick for each 1,000 instructions, and the figures are exact even so.
#[test]
fn latencies_do_not_vary() {
    let tables = Tables::measure(Platform::ICICLE, &["interrupts"]);
    for name in ["device_latency", "device_claim", "device_full_round_trip"] {
        let [bare, direct, checked] = tables.row(name);
        assert_eq!(tables.row(&format!("{name}_max")), [bare, direct, checked]);
        assert!(0 < bare && bare == direct, "{name}");
    }
    let [bare, direct, checked] = tables.row("timer_latency");
    assert_eq!(tables.row("timer_latency_max"), [bare, direct, checked]);
    assert!(direct == checked && direct < bare);
    let rows = [
        ("device_latency", "device latency"),
        ("device_claim", "to the end of the claim, on the Icicle"),
        (
            "device_full_round_trip",
            "to the end of that handler, on the Icicle",
        ),
        ("timer_latency", "timer latency"),
    ];
    tables.keep_their_records(Platform::ICICLE, "RISC-V", &rows);
}

#[test]
fn urgent_interrupts_come_first() {
    let arguments = ["priority", "--column=direct", "--column=checked"];
    let tables = Tables::measure(Platform::RISCV, &arguments);
    tables.keep_order_in_a_storm::<2>();
    let quiet: [i64; 2] = tables.row("quiet_latency_max");
    for name in ["storm_latency_max", "onset_latency_max"] {
        let mut pairs = tables.row::<2>(name).into_iter().zip(quiet);
        assert!(pairs.all(|(worst, quiet)| worst <= 2 * quiet), "{name}");
    }
    // A trapped access waits for one timer interrupt, but not for the next, 3,000 instructions later.
    let [_, waited] = tables.row("hurried_read_max");
    assert!((2_000..6_000).contains(&waited));
}

#[test]
fn harts_signal_each_other() {
    let ipi = Tables::measure(
        Platform::ICICLE,
        &["ipi", "--column=bare", "--column=direct"],
    );
    let [bare, direct] = ipi.row("latency_max");
    assert!(direct < bare);
    let rows = [("latency_max", "IPI to another hart")];
    ipi.keep_their_records(Platform::ICICLE, "RISC-V", &rows);
    let doorbell = Tables::measure(Platform::RISCV, &["doorbell", "--column=direct"]);
    let rows = [("latency_max", "doorbell to another partition")];
    doorbell.keep_their_records(Platform::RISCV, "RISC-V", &rows);
    let ([bare, _], [shared]) = (ipi.row("mib_4k_polled"), doorbell.row("mib_4k_polled"));
    assert!(shared <= bare + bare / 1000);
}

#[test]
fn latency_and_boot_do_not_grow_with_the_system() {
    let tables = Tables::measure(Platform::RISCV, &["scale", "boot", "--column=checked"]);
    for name in ["1p_51_lines", "4p_1_lines", "4p_59_lines"] {
        assert_eq!(tables.row::<1>(name), tables.row("1p_1_lines"), "{name}");
    }
    let [beside] = tables.row("beside_linux_1gib");
    assert_eq!(tables.row("beside_linux_256mib"), [beside]);
    assert!(tables.row::<1>("alone")[0] <= beside && beside <= 3_000_000);
}

#[test]
fn linux_runs_at_bare_speed() {
    let arguments = ["linux", "--column=bare", "--column=checked"];
    let tables = Tables::measure(Platform::RISCV, &arguments);
    tables.show_linux_at_bare_speed();
    assert!(tables.row::<2>("interrupted_ppm")[1] > 0);
}

#[test]
fn what_a_board_cannot_run_is_named() {
    let output = Command::new(built("release/septum"))
        .args(["bench", "--board", "icicle", "--cores", "2"])
        .args(["ipi", "interference", "bandwidth", "firmware", "size"])
        .env_remove("SEPTUM_HOME")
        .output()
        .expect("cannot run septum");
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{errors}");
    // Hart 0 runs no guest.
    assert!(errors.contains("left out on icicle: `ipi` needs more cores"));
    for name in ["interference", "bandwidth", "firmware"] {
        assert!(errors.contains(&format!("`{name}` needs")), "{errors}");
    }
}

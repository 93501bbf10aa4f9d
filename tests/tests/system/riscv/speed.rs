//! The probe's instruction counts, which repeat exactly.

use septum_tests::{Platform, Session};

use crate::bench::Tables;
use crate::figure;
use crate::record::RISCV_PROBE;

/// Other firmware was measured with a probe that gives these figures where no trap is taken.
#[test]
fn bare_probe_keeps_its_yardstick() {
    let mut qemu = Platform::RISCV.bare(&Platform::RISCV.builtin("probe-plic.bin"));
    let output = Session::start(qemu.args(["-icount", "shift=0,sleep=off"])).finish(0);
    let names = [
        "failed_calls",
        "time_read",
        "plic_enable_read",
        "device_round_trip",
    ];
    assert_eq!(names.map(|name| figure(&output, name)), [0, 3, 3, 37]);
}

#[test]
fn calls_and_interrupts_are_within_their_budgets() {
    let tables = Tables::measure(Platform::RISCV, &["interrupts"]);
    for (name, budget) in [
        ("time_read", 3),
        ("sbi_version", 100),
        ("set_timer", 100),
        ("ipi_self", 200),
        ("remote_fence", 200),
        ("device_round_trip", 37),
        ("plic_enable_read", 1000),
        ("entry", 3_000_000),
    ] {
        let [_, direct, _] = tables.row(name);
        assert!(direct <= budget, "{name} is over its budget of {budget}");
    }
    for name in ["sbi_version", "set_timer", "ipi_self", "remote_fence"] {
        let [opensbi, direct, checked] = tables.row(name);
        assert!(2 * direct.max(checked) < opensbi, "{name}");
    }
    assert_eq!(tables.row("failed_calls"), [0; 3]);
    tables.keep_their_records(Platform::RISCV, "RISC-V", &RISCV_PROBE);
    tables.keep_their_records(Platform::RISCV, "RISC-V", &[("entry", "entry")]);
}

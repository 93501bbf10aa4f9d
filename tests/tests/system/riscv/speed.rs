//! The probe's instruction counts, which repeat exactly.

use septum_tests::{Platform, Session};

use crate::figure;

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
    let project = Platform::RISCV.project(
        r#"<partition name="probe" cpus="0" memory="16MiB">
             <kernel path="builtin:probe"/>
             <device name="uart0"/>
           </partition>"#,
    );
    let output = project.boot(&["--count-instructions"]).finish(0);
    for (name, budget) in [
        ("failed_calls", 0),
        ("time_read", 3),
        ("sbi_version", 100),
        ("set_timer", 100),
        ("ipi_self", 200),
        ("remote_fence", 200),
        ("device_round_trip", 37),
        ("plic_enable_read", 1000),
        ("entry", 3_000_000),
    ] {
        let count = figure(&output, name);
        assert!(
            count <= budget,
            "{name} is {count}, over its budget of {budget}"
        );
    }
}

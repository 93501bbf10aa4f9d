//! SBI, the PLIC and emulation, as one guest sees them.

use septum_tests::{Platform, Session, on_platforms};

use super::surveyor;

const SCENARIOS: [&str; 16] = [
    "base",
    "timer",
    "harts",
    "suspension",
    "fences",
    "legacy",
    "loopback",
    "registers",
    "paged",
    "delivery",
    "routing",
    "time",
    "exceptions",
    "floats",
    "legacy_console",
    "debug_console",
];

fn survey(mut session: Session) -> String {
    for scenario in &SCENARIOS[..SCENARIOS.len() - 2] {
        session.expect(&format!("{scenario}: ok\n"));
    }
    session.expect("the old way");
    session.send("k");
    session.expect("<k>");
    session.expect("written at once!\n");
    session.send("keys");
    session.expect("read keys\n");
    session.expect("debug_console: ok\n");
    session.finish(0)
}

/// The scenarios ask for nothing that Debian's OpenSBI does not give.
#[test]
fn bare() {
    let mut qemu = Platform::RISCV.bare(&Platform::RISCV.test_guests().join("surveyor.elf"));
    qemu.args(["-smp", "2", "-append", &SCENARIOS.join(";")]);
    survey(Session::start(&mut qemu));
}

fn under_septum(platform: Platform, delivery: &str) {
    let scenarios = format!("time_denied;misaligned;refusals;{}", SCENARIOS.join(";"));
    // Its harts are neither the board's first nor next to each other.
    let guest = surveyor("guest", "1,3", delivery, &scenarios, platform.device().0);
    let output = survey(platform.boot(&guest));
    assert!(output.contains("misaligned: ok") && output.contains("refused 0"));
}

fn direct(platform: Platform) {
    under_septum(platform, "direct");
}

fn checked(platform: Platform) {
    under_septum(platform, "checked");
}

on_platforms!([riscv, icicle, riscv_restless]: direct, checked);

#[test]
fn a_stray_access_can_be_the_guests_own_fault() {
    let body = surveyor("guest", "1", "direct", "strays 70000000 100", "");
    let stopped = Platform::RISCV.boot(&body).finish(1);
    assert!(stopped.contains("guest: fault: stray read at 0x70000000"));
    let project = Platform::RISCV.project(&body.replace("memory=", "on_stray='abort' memory="));
    let output = project.boot(&["--count-instructions"]).finish(0);
    assert!(output.contains("strays: ok") && output.contains("guest:   and "));
    let reports = output.matches("guest: abort: ").count();
    assert!((1..10).contains(&reports), "{output}");
}

#[test]
fn a_shutdown_after_a_failure_is_a_fault() {
    let boot = |scenario| Platform::RISCV.boot(&surveyor("guest", "1", "direct", scenario, ""));
    for clean in ["shut_down 0", "legacy_shut_down"] {
        let output = boot(clean).finish(0);
        assert!(output.contains("guest: powered off") && !output.contains("down: ok"));
    }
    let output = boot("shut_down 1").finish(1);
    assert!(output.contains("guest: fault: powered off after a failure"));
}

#[test]
fn below_firmware_the_legacy_calls_work_and_a_sandbox_hides_the_unknown() {
    for (policy, events) in [("sandbox", "Ok(0) Err(-2)"), ("open", "Ok(1) Err(-3)")] {
        let firmware = format!(r#"<firmware path="builtin:opensbi" policy="{policy}"/>"#);
        let steps = "legacy;unknown_extension;legacy_shut_down";
        let guest = surveyor("guest", "1,3", "direct", steps, &firmware);
        let output = Platform::RISCV.boot(&guest).finish(0);
        assert!(output.contains("legacy: ok") && output.contains(&format!("events: {events}")));
    }
}

//! Devlore's evaluation: a VMM and a guest that misbehave, beside a neighbour that must not notice.

use septum_tests::{Platform, Session, on_each_platform, on_platforms, repository};

use crate::bystander::{assert_undisturbed, boot_beside, dismiss};

fn victim(attributes: &str, task: &str) -> String {
    format!(
        r#"<partition name="victim" cpus="1" memory="8MiB" {attributes}>
             <kernel path="witness.elf" cmdline="{task}"/>
             <vmm path="hostile-vmm.elf"/>
             <device name="gpio0"/>
           </partition>"#
    )
}

fn the_example_scores_full_marks(platform: Platform) {
    let mut run = platform.septum_run(&repository("examples/hostile-vmm.xml"));
    let mut session = Session::start(&mut run);
    session.expect("[victim] its device is edge-triggered");
    for _ in 0..20 {
        assert_eq!(session.number_after(": 10000 tries, "), 0);
    }
    session.expect("[victim] score: 20 of 20");
    // A trial makes 10,000 requests. Two share each of the first two reasons.
    assert_eq!(session.counts("victim").refused, 110_000);
    for (count, reason) in [
        (20_000, "not owned"),
        (20_000, "never raised"),
        (10_000, "overtakes a more urgent line"),
        (10_000, "overtakes an older line"),
        (10_000, "no free list register"),
        (10_000, "not an emulated line"),
        (10_000, "no such exit"),
        (10_000, "false answer"),
        (10_000, "malformed"),
    ] {
        session.expect(&format!("[septum] victim:   {count} refused: {reason}\n"));
    }
    assert_undisturbed(&session.finish(0));
}

/// Runs one trial, and checks the victim's counts.
fn trial(platform: Platform, delivery: &str, name: &str, delivered: u64, refused: u64) {
    let victim = victim(&format!(r#"delivery="{delivery}""#), name);
    let mut session = boot_beside(platform, &victim);
    session.expect("[victim] its device is level-triggered");
    session.expect(&format!("[victim] {name}: 10000 tries, 0 "));
    let counts = session.counts("victim");
    assert_eq!(
        (counts.recorded, counts.delivered, counts.refused),
        (delivered, delivered, refused)
    );
    assert_undisturbed(&session.finish(0));
}

fn level_interrupts_come_once_each(platform: Platform) {
    trial(platform, "checked", "device interrupts", 10_000, 0);
}

fn fast_delivery_is_exact_and_cannot_be_forged(platform: Platform) {
    trial(platform, "fast", "device interrupts", 10_000, 0);
    trial(platform, "fast", "forged injections", 1, 10_000);
}

/// The misdeed must end the victim, with this report.
fn is_fatal(platform: Platform, misdeed: &str, report: &str) {
    let mut session = boot_beside(platform, &victim("", misdeed));
    session.see(&format!("[septum] victim: fault: {report}"));
    dismiss(&mut session);
    let output = session.finish(1);
    assert!(!output.contains("victim: restarting"));
    assert_undisturbed(&output);
}

fn a_vmm_that_spins_is_stopped(platform: Platform) {
    is_fatal(platform, "spin", "VMM stalled, vCPU 0, pc 0x402");
}

fn a_vmm_that_withholds_an_interrupt_is_stopped(platform: Platform) {
    is_fatal(platform, "withhold", "VMM stalled, vCPU 0, pc 0x402");
}

fn a_vmm_that_reaches_out_crashes(platform: Platform) {
    for (misdeed, address) in [
        ("write the broker's page", "0x10100000"),
        ("write health's page", "0x10102000"),
        ("write the guest's RAM", "0x1000000000"),
    ] {
        is_fatal(platform, misdeed, &format!("VMM crashed at {address}, "));
    }
}

fn a_vmm_has_no_hold_on_the_vcpu(platform: Platform) {
    let mut session = boot_beside(platform, &victim("", "write the guest's registers"));
    session.expect("[victim] unharmed, with 0 interrupts");
    assert_undisturbed(&session.finish(0));
}

fn a_scribbled_terminal_spares_the_console(platform: Platform) {
    let mut session = boot_beside(platform, &victim("", "scribble on the console"));
    session.see("[septum] victim: powered off");
    assert_undisturbed(&session.finish(0));
}

/// The VMM starts afresh with its guest, or it could not print the second life's line.
fn a_failed_vmm_is_restarted(platform: Platform) {
    for (misdeed, report) in [
        ("sleep", "VMM stalled"),
        ("write health's page", "VMM crashed"),
    ] {
        let mut session = boot_beside(platform, &victim(r#"on_fault="restart""#, misdeed));
        session.expect(&format!("[septum] victim: fault: {report}"));
        session.expect("[septum] victim: restarting");
        session.expect("[victim] its device is");
        dismiss(&mut session);
        session.see("[septum] neighbour: powered off");
        session.console('x');
        assert_undisturbed(&session.finish(1));
    }
}

on_each_platform!(
    level_interrupts_come_once_each,
    fast_delivery_is_exact_and_cannot_be_forged,
    a_vmm_that_spins_is_stopped,
    a_vmm_that_withholds_an_interrupt_is_stopped,
    a_vmm_that_reaches_out_crashes,
    a_vmm_has_no_hold_on_the_vcpu,
    a_scribbled_terminal_spares_the_console,
    a_failed_vmm_is_restarted,
);
on_platforms!([gicv2, gicv3, portable, sel4]: the_example_scores_full_marks);

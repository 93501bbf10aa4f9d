//! What health does when a guest faults, resets or hangs, and at the operator's command.

use septum_tests::{Platform, Session, on_each_architecture, on_each_platform, on_platforms};

use crate::bystander::{self, assert_undisturbed, boot_beside, dismiss};
use crate::{actor_at_ram_start, code_prefix};

/// The phoenix dies of a stray write first, then of a reset, then of a write by its last vCPU.
/// QEMU's RISC-V board has no device to spare, so there it uses its emulated UART.
fn phoenix(platform: Platform, cpus: &str, attributes: &str, task: &str) -> String {
    let device = match platform {
        _ if platform.is_icicle() => r#"<device name="uart2"/>"#,
        _ if platform.is_riscv() => "",
        _ => r#"<device name="gpio0"/>"#,
    };
    format!(
        r#"<partition name="victim" cpus="{cpus}" memory="5MiB" ram_base="{:#x}" {attributes}>
             <kernel path="phoenix.elf" cmdline="{task}"/>{device}
           </partition>"#,
        platform.ram()
    )
}

/// Has the phoenix die so often, and returns the output.
pub fn rises(platform: Platform, cpus: &str, delivery: &str, deaths: usize) -> String {
    let attributes = format!(r#"on_fault="restart" delivery="{delivery}""#);
    let mut session = boot_beside(
        platform,
        &phoenix(platform, cpus, &attributes, &deaths.to_string()),
    );
    for life in 0..=deaths {
        assert_eq!(session.number_after("[victim] life "), life as u64);
    }
    assert_eq!(session.counts("victim").refused, 0);
    let output = session.finish(1);
    let resets = (deaths + 1) / 3;
    let count = |text| output.matches(text).count();
    assert_eq!(count("victim: restarting"), deaths);
    assert_eq!(count("victim: reset itself"), resets);
    assert_eq!(count("victim: fault: stray write"), deaths - resets);
    assert_undisturbed(&output);
    output
}

fn a_hundred_restarts_are_clean_and_back_off(platform: Platform) {
    let output = rises(platform, "1-2", "checked", 100);
    assert!(output.contains("stray write at 0x50000000, vCPU 1, "));

    // A life that a busy host has drawn out ends the streak, so any delay may be the first again.
    const STEPS: [u64; 7] = [0, 10, 20, 40, 80, 160, 250];
    let steps: Vec<_> = (output.split("victim: restarting").skip(1))
        .map(|rest| match rest.strip_prefix(" in ") {
            Some(delay) => delay.split(' ').next().unwrap().parse().unwrap(),
            None => 0,
        })
        .map(|delay| STEPS.iter().position(|&step| step == delay).unwrap())
        .collect();
    assert_eq!(steps[..3], [0; 3]);
    let follows = |pair: &[usize]| pair[1] == 0 || pair[1] == (pair[0] + 1).min(STEPS.len() - 1);
    assert!(steps.windows(2).all(follows), "{steps:?}");
    assert!(steps.iter().any(|&step| step > 1), "{steps:?}");
}

#[test]
#[ignore = "`make soak` runs it"]
fn ten_thousand_restarts_are_clean() {
    let (platform, deaths) = (Platform::GICV3, 10_000);
    let victim = phoenix(platform, "1", r#"on_fault="restart""#, &deaths.to_string());
    // With a number, the bystander sleeps through most of the wait before each restart.
    let project = platform.project(&bystander::system(platform, "0", "1", "", &victim));
    let mut septum = platform.septum("run", &project.path("system.xml"));
    let mut session = Session::start(septum.arg("--count-instructions"));
    for life in 0..=deaths {
        assert_eq!(session.number_after("[victim] life "), life);
    }
    assert_undisturbed(&session.finish(1));
}

fn restarts_are_clean_with_one_vcpu(platform: Platform) {
    rises(platform, "1", "checked", 6);
}

fn restarts_are_clean_with_fast_delivery(platform: Platform) {
    rises(platform, "1-2", platform.quick_delivery(), 6);
}

fn a_fault_is_reported_and_stops_the_guest(platform: Platform) {
    let mut session = boot_beside(platform, &phoenix(platform, "1", "", "1"));
    let report = session.line_after("[septum] victim: fault: ");
    let pc = code_prefix(platform);
    assert!(report.starts_with(&format!("stray write at 0x50000000, vCPU 0, pc {pc}")));
    assert!(report.contains(" (phoenix::stray+0x"), "no symbol");
    dismiss(&mut session);
    let output = session.finish(1);
    assert!(!output.contains("restarting") && !output.contains("life 1"));
    assert_undisturbed(&output);
}

fn a_reset_can_stop_the_guest(platform: Platform) {
    let attributes = r#"on_fault="restart" on_reset="stop""#;
    let mut session = boot_beside(platform, &phoenix(platform, "1", attributes, "2"));
    session.expect("[septum] victim: reset itself");
    dismiss(&mut session);
    let output = session.finish(1);
    assert_eq!(output.matches("restarting").count(), 1);
    assert!(output.contains("life 1") && !output.contains("life 2"));
    assert_undisturbed(&output);
}

fn the_watchdog_bites_only_when_starved(platform: Platform) {
    let mut session = platform.boot(&phoenix(platform, "1", r#"watchdog="3s""#, "feed"));
    assert!(!session.expect("[victim] fed for 5 s").contains("fault"));
    session.expect("[septum] victim: fault: watchdog expired, vCPU 0, pc ");
    assert!(session.expect("\n").starts_with(&code_prefix(platform)));
    session.finish(1);
}

/// Time is counted in instructions, so that a slow host cannot make the boot outlast the watchdog.
fn linux_feeds_the_watchdog_and_is_restarted_when_it_stops(platform: Platform) {
    let project = platform.project(
        r#"<partition name="linux" cpus="0" memory="128MiB" watchdog="5s" on_fault="restart">
             <kernel path="builtin:linux"
                     cmdline='quiet cryptomgr.notests septum.run="sleep 12; echo fed; killall -STOP watchdog; sleep 999"'/>
           </partition>"#,
    );
    let mut session = project.boot(&[platform.virtual_time(), platform.one_core()].concat());
    session.expect("is up; CPUs: 1");
    assert!(!session.expect("[linux] fed\n").contains("fault"));
    session.expect("[septum] linux: fault: watchdog expired");
    session.expect("[septum] linux: restarting");
    session.expect("is up; CPUs: 1");
    session.console('x');
    session.finish(1);
}

fn the_console_stops_starts_and_restarts(platform: Platform) {
    let word = platform.ram() + 0x80_0000;
    let steps = format!("load {word:x}; store {word:x}; say ready; key; key");
    let mut session = boot_beside(platform, &actor_at_ram_start(platform, "victim", 1, &steps));
    let fresh = |session: &mut Session| {
        session.expect("[victim] loaded 0x0\n");
        session.expect("[victim] ready");
    };
    fresh(&mut session);
    session.console('g');
    session.expect("[septum] victim: is running already");
    session.console('s');
    session.expect("[septum] victim: stopped");
    session.console('c');
    session.counts("victim");
    session.console('g');
    fresh(&mut session);
    session.console('r');
    session.expect("[septum] victim: stopped");
    fresh(&mut session);
    session.send("ab");
    session.expect("[septum] victim: powered off");
    session.console('g');
    fresh(&mut session);
    session.send("ab");
    session.expect("[septum] victim: powered off");
    dismiss(&mut session);
    let output = session.finish(0);
    assert_eq!(output.matches("[victim] ready").count(), 4);
    assert_undisturbed(&output);
}

on_each_architecture!(
    restarts_are_clean_with_fast_delivery,
    a_fault_is_reported_and_stops_the_guest,
    the_console_stops_starts_and_restarts,
);
on_each_platform!(a_hundred_restarts_are_clean_and_back_off);
on_platforms!([gicv2, gicv3, sel4, riscv]:
    a_reset_can_stop_the_guest,
    the_watchdog_bites_only_when_starved,
);
on_platforms!([gicv2, gicv3, portable, sel4, icicle]: restarts_are_clean_with_one_vcpu);
on_platforms!([gicv2, sel4]: linux_feeds_the_watchdog_and_is_restarted_when_it_stops);

//! The virtual GIC: each scenario of the `gic` guest prints the same as on bare QEMU.

use septum_test_guests::{EDGES, LEVELS};
use septum_tests::{Platform, Session, on_each_platform, on_platforms, test_guest};

fn on_bare_qemu(platform: Platform, scenario: &str) -> String {
    let mut qemu = platform.bare(&test_guest("gic"));
    Session::start(qemu.args(["-smp", "3", "-append", scenario])).finish(0)
}

/// Boots on cores 1 to 3, so that no vCPU has the number of its physical core.
fn under_septum(platform: Platform, scenario: &str, delivery: &str) -> Session {
    let edges = EDGES
        .map(|line| format!(r#"<irq irq="{line}" trigger="edge"/>"#))
        .concat();
    let levels = LEVELS
        .map(|line| format!(r#"<irq irq="{line}" trigger="level"/>"#))
        .concat();
    platform.boot(&format!(
        r#"<partition name="gic" cpus="1-3" memory="16MiB" delivery="{delivery}">
             <kernel path="gic.elf" cmdline="{scenario}"/>
             <device name="rtc0"/>
             <device name="gpio0"/>
             <device name="spare" phys_addr="0x0c00_0000" size="0x1000">{edges}{levels}</device>
           </partition>"#
    ))
}

fn passes_bare(platform: Platform, scenario: &str) -> String {
    let transcript = on_bare_qemu(platform, scenario);
    assert!(
        transcript.contains("passed: "),
        "on bare QEMU:\n{transcript}"
    );
    transcript
}

fn matches_bare(platform: Platform, scenario: &str, delivery: &str) {
    let expected = passes_bare(platform, scenario);
    let mut session = under_septum(platform, scenario, delivery);
    session.see("[gic] passed: ");
    assert_eq!(
        session.counts("gic").refused,
        0,
        "an honest VMM was refused"
    );
    let output = session.finish(0);
    let transcript: Vec<_> = output
        .lines()
        .filter_map(|line| line.strip_prefix("[gic] "))
        .collect();
    assert_eq!(transcript, expected.lines().collect::<Vec<_>>());
}

/// Makes the tests `SCENARIO::{bare,checked,fast}::PLATFORM`.
macro_rules! scenarios {
    ($($name:ident)*) => {
        const SCENARIOS: &[&str] = &[$(stringify!($name)),*];
        $(mod $name {
            use super::*;

            fn bare(platform: Platform) {
                passes_bare(platform, stringify!($name));
            }

            fn checked(platform: Platform) {
                matches_bare(platform, stringify!($name), "checked");
            }

            fn fast(platform: Platform) {
                matches_bare(platform, stringify!($name), "fast");
            }

            on_platforms!([gicv2, gicv3]: bare);
            on_platforms!([gicv2, gicv3, portable, sel4]: checked, fast);
        })*
    };
}

scenarios! {
    enables priorities targets triggers groups
    every_order many_pending late_urgent nesting nested_handlers split_deactivation
    priority_mask distributor_off
    set_and_clear crowded_states software_deactivation pending_while_disabled
    pending_and_active coalescing disable_while_busy reprioritise_pending reprioritise_active
    level_still_high level_while_disabled level_states level_behind_others device_edge
    timer timer_wakes
    sgi_targets sgi_sources sgi_ping_pong retarget_pending retarget_active retarget_device
    remote_states remote_order remote_timer private_lines off_and_on
    walk_joined walk_split
}

fn foreign_lines_read_as_zero(platform: Platform) {
    under_septum(platform, "foreign_lines", "checked").see("[gic] passed: ");
}

/// This also shows that a scenario can fail.
fn foreign_lines_exist_on_bare_qemu(platform: Platform) {
    let transcript = on_bare_qemu(platform, "foreign_lines");
    assert!(
        transcript.contains("saw true, expected false"),
        "{transcript}"
    );
    assert!(!transcript.contains("passed: "), "{transcript}");
}

on_each_platform!(foreign_lines_read_as_zero);
on_platforms!([gicv2, gicv3]: foreign_lines_exist_on_bare_qemu);

#[test]
fn every_scenario_of_the_bare_guest_is_run() {
    let list = on_bare_qemu(Platform::GICV2, "list");
    let known = list
        .lines()
        .filter_map(|line| line.strip_prefix("scenario "));
    let compared: Vec<_> = known.filter(|&name| name != "foreign_lines").collect();
    assert_eq!(compared, SCENARIOS);
}

//! The virtual GIC: each scenario of the `gic` guest prints the same as on bare QEMU.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use septum_test_guests::{EDGES, LEVELS};
use septum_tests::{Platform, Session, on_each_platform, on_platforms, test_guest};

/// Many tests compare with one transcript, so each is kept.
fn on_bare_qemu(platform: Platform, scenario: &str) -> String {
    static TRANSCRIPTS: Mutex<BTreeMap<(u32, String), String>> = Mutex::new(BTreeMap::new());
    let key = (platform.gic, scenario.to_owned());
    if let Some(transcript) = TRANSCRIPTS.lock().unwrap().get(&key) {
        return transcript.clone();
    }
    let mut qemu = platform.bare(&test_guest("gic"));
    let transcript = Session::start(qemu.args(["-smp", "3", "-append", scenario])).finish(0);
    TRANSCRIPTS.lock().unwrap().insert(key, transcript.clone());
    transcript
}

/// The scenarios that use a second vCPU have these in their names.
const MULTICORE: [&str; 5] = ["target", "sgi_", "remote_", "private_lines", "off_and_on"];

/// Boots on cores 1 to 3, so that no vCPU has the number of its physical core. seL4 is much slower
/// on several cores, so it gets them only if it must.
fn under_septum(platform: Platform, scenario: &str, delivery: &str) -> Session {
    let multicore = MULTICORE.iter().any(|part| scenario.contains(part));
    let (cpus, arguments) = if platform.is_sel4() && !multicore {
        ("0", platform.one_core())
    } else {
        ("1-3", &[][..])
    };
    let edges = EDGES
        .map(|line| format!(r#"<irq irq="{line}" trigger="edge"/>"#))
        .concat();
    let levels = LEVELS
        .map(|line| format!(r#"<irq irq="{line}" trigger="level"/>"#))
        .concat();
    let project = platform.project(&format!(
        r#"<partition name="gic" cpus="{cpus}" memory="16MiB" delivery="{delivery}">
             <kernel path="gic.elf" cmdline="{scenario}"/>
             <device name="rtc0"/>
             <device name="gpio0"/>
             <device name="spare" phys_addr="0x0c00_0000" size="0x1000">{edges}{levels}</device>
           </partition>"#
    ));
    project.boot(arguments)
}

fn passes_bare(platform: Platform, scenario: &str) -> String {
    let transcript = on_bare_qemu(platform, scenario);
    assert!(
        transcript.contains("passed: "),
        "on bare QEMU:\n{transcript}"
    );
    transcript
}

pub fn matches_bare(platform: Platform, scenario: &str, delivery: &str) {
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
    ($($platforms:tt: $($name:ident)*;)*) => {
        const SCENARIOS: &[&str] = &[$($(stringify!($name),)*)*];
        $($(mod $name {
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
            on_platforms!($platforms: checked, fast);
        })*)*
    };
}

scenarios! {
    // `portable` takes the broker's paths for seL4, with no SDK.
    [gicv2, gicv3, gicv2_secure, gicv3_secure, gicv2_restless, gicv3_restless, portable, sel4]:
        many_pending late_urgent crowded_states pending_and_active level_still_high
        device_overtakes sgi_ping_pong off_and_on;
    [gicv2, gicv3, gicv2_secure, gicv3_secure, sel4]:
        enables priorities targets triggers groups priority_mask distributor_off
        set_and_clear pending_while_disabled coalescing disable_while_busy
        reprioritise_pending reprioritise_active level_while_disabled timer timer_wakes
        retarget_active remote_timer private_lines coarse_priorities;
    // seL4 rules these out: see docs/kernels.md.
    [gicv2, gicv3, gicv2_secure, gicv3_secure]:
        crowded_interface // more than four active
        nesting // more than four active
        nested_handlers // more than four active
        level_behind_others // more than four active
        remote_order // more than four active, and overtaking on another core
        split_deactivation // reads states back with split deactivation
        software_deactivation // withdraws an active line with split deactivation
        level_states // samples a physical level
        device_edge // changes a physical line's trigger
        behind_urgent // samples a physical level
        urgent_withdrawn // changes a physical line's trigger
        sgi_targets // reads the source of an SGI
        sgi_sources // reads the source of an SGI
        retarget_pending // withdraws from another core's list registers
        retarget_device // withdraws from another core's list registers
        remote_states; // withdraws from another core's list registers
    // These are long, and their lines never pass through the real GIC, so one view of that will do.
    [gicv2, gicv3, sel4]: every_order;
    [gicv2, gicv3, gicv3_restless]:
        walk_joined // more than four active
        walk_split; // more than four active, with split deactivation
}

/// Makes the tests `direct::SCENARIO::PLATFORM`. Order is then the hardware's business, so these
/// are the scenarios in which the broker or the kernel has a part.
macro_rules! direct {
    ($($platforms:tt: $($name:ident)*;)*) => {
        mod direct {
            use super::*;

            $(
                $(fn $name(platform: Platform) {
                    matches_bare(platform, stringify!($name), "direct");
                })*
                on_platforms!($platforms: $($name),*);
            )*
        }
    };
}

direct! {
    [gicv2, gicv3, gicv2_secure, gicv3_secure]:
        split_deactivation distributor_off set_and_clear level_states device_edge
        timer_wakes sgi_ping_pong retarget_device remote_states off_and_on coarse_priorities;
    // It tells 32 priorities apart, and two security states leave a direct guest 16.
    [gicv2, gicv3]: priority_mask;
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
    let compared: BTreeSet<_> = known.filter(|&name| name != "foreign_lines").collect();
    assert_eq!(compared, SCENARIOS.iter().copied().collect());
}

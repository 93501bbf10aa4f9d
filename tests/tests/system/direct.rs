//! `delivery="direct"` on Arm: what still works, and what a neighbour suffers.

use septum_tests::{Platform, on_platforms};

fn partition(name: &str, cpus: &str, attributes: &str, program: &str, rest: &str) -> String {
    let (path, steps) = program.split_once(' ').expect("no command line");
    format!(
        r#"<partition name="{name}" cpus="{cpus}" memory="16MiB" {attributes}>
             <kernel path="{path}.elf" cmdline="{steps}"/>{rest}
           </partition>"#
    )
}

fn shared(name: &str, members: [&str; 2]) -> String {
    let members = members.map(|member| format!(r#"<member partition="{member}" perms="rw"/>"#));
    let members = members.concat();
    format!(r#"<shared_memory name="{name}" size="4KiB">{members}</shared_memory>"#)
}

const DIRECT: &str = r#"delivery="direct""#;

/// Each life starts by taking the interrupt that the last one left active and masked.
fn are_restarted(platform: Platform, parts: [&str; 2]) {
    let attributes = format!(r#"{DIRECT} watchdog="200ms" on_fault="restart""#);
    let body = partition("a", "0", &attributes, &format!("gic {}", parts[0]), "")
        + &partition("b", "1", &attributes, &format!("gic {}", parts[1]), "");
    let mut session = platform.project(&body).boot(&["--allow-faults"]);
    for name in ["a", "b"] {
        for text in [
            "[NAME] deaf",
            "NAME: fault: watchdog expired",
            "[NAME] deaf",
        ] {
            session.expect(&text.replace("NAME", name));
        }
    }
    session.console('x');
    session.finish(0);
}

fn a_guest_that_masks_everything_is_restarted(platform: Platform) {
    are_restarted(platform, ["deaf_spinner", "deaf_sleeper"]);
}

fn a_guest_that_waits_out_of_reach_is_restarted(platform: Platform) {
    are_restarted(platform, ["deaf_waiter", "deaf_in_a_handler"]);
}

fn doorbells_and_the_console_work(platform: Platform) {
    let body = [
        partition("typist", "0", DIRECT, "gic typist", ""),
        partition("a", "1", DIRECT, "actor ring ab; wait ab; listen ab", ""),
        partition(
            "b",
            "2",
            DIRECT,
            "actor wait ab; ring bc; wait bc; ring ab",
            "",
        ),
        partition("c", "3", "", "actor wait bc; ring bc", ""),
        shared("ab", ["a", "b"]),
        shared("bc", ["b", "c"]),
    ];
    let mut session = platform.boot(&body.concat());
    session.see("[typist] type");
    session.send("xyz");
    session.see("[typist] typed ['x', 'y', 'z']");
    session.see("[typist] passed");
    session.see("[a] ab: rung");
    session.see("[a] ab: silent");
    session.finish(0);
}

/// The victim fails by itself if the distributor, an SGI or `DIR` reaches it.
fn meddle(platform: Platform, delivery: &str, outcome: &str) {
    let (rtc, gpio) = (r#"<device name="rtc0"/>"#, r#"<device name="gpio0"/>"#);
    let delivery = format!(r#"delivery="{delivery}""#);
    let body = partition("victim", "1", &delivery, "gic victim", rtc)
        + &partition("meddler", "0", DIRECT, "gic meddler", gpio)
        + &shared("turn", ["victim", "meddler"]);
    let mut session = platform.boot(&body);
    session.see("[meddler] passed");
    session.see("[victim] passed");
    session.see(outcome);
    session.finish(0);
}

fn a_neighbour_behind_the_kernel_gets_no_interrupt_twice(platform: Platform) {
    for delivery in ["checked", "fast"] {
        meddle(platform, delivery, "[victim] taken once");
    }
}

/// This is the gap of which `septum check` warns, and shows that the meddling has an effect.
fn a_direct_neighbour_can_get_one_twice(platform: Platform) {
    meddle(platform, "direct", "[victim] taken twice");
}

on_platforms!([gicv2, gicv3, gicv2_secure, gicv3_secure]:
    a_guest_that_masks_everything_is_restarted,
    a_guest_that_waits_out_of_reach_is_restarted,
);
on_platforms!([gicv2, gicv3]:
    doorbells_and_the_console_work,
    a_neighbour_behind_the_kernel_gets_no_interrupt_twice,
    a_direct_neighbour_can_get_one_twice,
);

/// There the kernel has the non-secure view of the GIC.
#[test]
fn a_guest_that_masks_everything_is_restarted_on_the_zcu102() {
    Platform::ZCU102.run(a_guest_that_masks_everything_is_restarted);
}

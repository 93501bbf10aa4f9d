//! The paths of interrupts and calls stay within their budgets. These are instruction counts, which repeat exactly.

use septum_tests::{Platform, on_each_platform};

use crate::{figure, plain};

const LATENCIES: [&str; 3] = ["device_latency", "timer_latency", "alternating_latency"];

fn within(platform: Platform, delivery: &str, latencies: [u64; 3], others: &[(&str, u64)]) {
    let project = platform.project(&format!(
        r#"<partition name="probe" cpus="0" memory="16MiB" delivery="{delivery}">
             <kernel path="builtin:probe"/>
             <device name="rtc0"/>
           </partition>"#
    ));
    let mut session = project.boot(&[&["--count-instructions"], platform.one_core()].concat());
    let output = session.finish(0);
    let read = if platform.is_sel4() { 4454 } else { 1291 };
    let always = [("distributor_read", read), ("priority_misplaced", 0)];
    let others = always.iter().chain(others).copied();
    for (name, budget) in LATENCIES.into_iter().zip(latencies).chain(others) {
        let count = figure(&output, name);
        assert!(
            count <= budget,
            "{name} is {count}, over its budget of {budget}"
        );
    }
}

/// On seL4, the budgets are libvmm's figures.
fn fast(platform: Platform) {
    let (latencies, round_trip, sgi) = if platform.is_sel4() {
        ([2147, 2830, 2147], 4930, 5127)
    } else {
        ([100; 3], 150, 777)
    };
    let others = [("device_round_trip", round_trip), ("sgi_latency", sgi)];
    within(platform, "fast", latencies, &others);
}

fn checked(platform: Platform) {
    let latencies = if platform.is_sel4() {
        [6000, 7500, 6000]
    } else {
        [1070; 3]
    };
    within(platform, "checked", latencies, &[]);
}

/// The time slices are long, so that none ends on the way.
fn pd_round_trips(platform: Platform) {
    let pd = |name, program, attributes, map| {
        format!(
            r#"<protection_domain name="{name}" budget="1000000" {attributes}>
                 <program_image path="{program}.elf"/>{map}
               </protection_domain>"#
        )
    };
    let body = [
        plain::UART,
        &pd("server", "echo", r#"priority="3" passive="true""#, ""),
        &pd("peer", "echo", r#"priority="2""#, ""),
        &pd("stopwatch", "stopwatch", r#"priority="1""#, plain::MAP_UART),
        &plain::channel(0, "stopwatch", "server", "pp=true"),
        &plain::channel(1, "stopwatch", "peer", ""),
    ];
    let mut session = platform
        .project(&body.concat())
        .boot(&["--count-instructions"]);
    let budgets = if platform.is_sel4() {
        [800, 2600]
    } else {
        [480, 750]
    };
    let counts = ["call", "notification"].map(|name| session.number_after(&format!("> {name} ")));
    println!("a call and a notification, there and back: {counts:?}");
    assert!(
        counts[0] <= budgets[0] && counts[1] <= budgets[1],
        "over {budgets:?}"
    );
}

on_each_platform!(fast, checked, pd_round_trips);

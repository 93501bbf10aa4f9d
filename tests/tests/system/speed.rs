//! The interrupt paths stay within their budgets. These are instruction counts, which repeat exactly.

use septum_tests::{Platform, on_each_platform};

use crate::figure;

const LATENCIES: [&str; 3] = ["device_latency", "timer_latency", "alternating_latency"];

fn within(platform: Platform, delivery: &str, latency: u64, others: &[(&str, u64)]) {
    let project = platform.project(&format!(
        r#"<partition name="probe" cpus="0" memory="16MiB" delivery="{delivery}">
             <kernel path="builtin:probe"/>
             <device name="rtc0"/>
           </partition>"#
    ));
    let mut session = project.boot(&["--count-instructions"]);
    let output = session.finish(0);
    let always = [("distributor_read", 1291), ("priority_misplaced", 0)];
    for &(name, budget) in LATENCIES
        .map(|name| (name, latency))
        .iter()
        .chain(&always)
        .chain(others)
    {
        let count = figure(&output, name);
        assert!(
            count <= budget,
            "{name} is {count}, over its budget of {budget}"
        );
    }
}

fn fast(platform: Platform) {
    within(
        platform,
        "fast",
        100,
        &[("device_round_trip", 150), ("sgi_latency", 777)],
    );
}

fn checked(platform: Platform) {
    within(platform, "checked", 1070, &[]);
}

on_each_platform!(fast, checked);

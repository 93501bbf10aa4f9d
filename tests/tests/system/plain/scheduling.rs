//! Budgets, periods and time slices, in virtual time, which repeats exactly.

use septum_tests::{Platform, Project, VIRTUAL_TIME, on_each_platform};

use super::{PAGE, channel, pd, project, transcript};

const SPIN: &str = "start: count 0x20000000";

/// Some PD's `turns` must report these microseconds. The kernel's own time takes a few percent.
#[track_caller]
fn runs(project: Project, length: u64, period: u64) {
    let lines = transcript(project, &VIRTUAL_TIME);
    let report = lines.iter().find_map(|line| line.split_once("> runs "));
    let (ran, every) = report
        .and_then(|(_, rest)| rest.split_once(" every "))
        .expect("no report");
    for (seen, expected) in [(ran, length), (every, period)] {
        let seen: u64 = seen.parse().expect("not a number");
        assert!(seen.abs_diff(expected) <= expected / 20, "{lines:?}");
    }
}

fn a_budget_limits_a_pd(platform: Platform) {
    let pds = [pd("a", "budget=300 period=1000", "start: turns; say end")];
    runs(project(platform, &pds, &[]), 300, 1000);
}

fn a_lower_priority_gets_the_rest(platform: Platform) {
    let pds = [
        pd("high", "priority=2 budget=200 period=800", SPIN).map("rw"),
        pd("low", "priority=1", "start: turns; say end"),
    ];
    runs(project(platform, &pds, &[PAGE]), 600, 800);
}

/// On seL4 the schedule is one of domains.
fn a_window_is_its_pds_alone_whatever_the_priorities(platform: Platform) {
    let pds = [
        pd("high", "priority=2", SPIN).map("rw"),
        pd("low", "priority=1 budget=100000", "start: turns; say end"),
    ];
    let schedule = r#"<schedule cpu="0" period="10ms">
        <window pd="high" duration="2ms"/><window pd="low" duration="3ms"/></schedule>"#;
    runs(project(platform, &pds, &[PAGE, schedule]), 3000, 10_000);
}

fn a_pd_is_notified_as_its_window_starts(platform: Platform) {
    let pds = [pd("a", "", "notified 5: say first\nnotified 5: say end")];
    let schedule =
        r#"<schedule cpu="0" period="1ms"><window pd="a" duration="500us" id="5"/></schedule>"#;
    let lines = transcript(project(platform, &pds, &[schedule]), &VIRTUAL_TIME);
    assert!(
        lines.iter().any(|line| line.ends_with("> first")),
        "{lines:?}"
    );
}

septum_tests::on_platforms!([gicv2, gicv3]: a_pd_is_notified_as_its_window_starts);

fn equal_priorities_take_turns(platform: Platform) {
    let pds = [
        pd("a", "priority=1 budget=200", SPIN).map("rw"),
        pd("b", "priority=1 budget=300", "start: turns; say end"),
        pd("c", "priority=1 budget=400", SPIN).map("rw"),
    ];
    runs(project(platform, &pds, &[PAGE]), 300, 900);
}

/// seL4 takes a server's own budget away only after its first call.
fn a_passive_server_spends_its_callers_budget(platform: Platform) {
    for (passive, length, period) in [(true, 300, 1000), (false, 500, 700)] {
        let server = format!("priority=2 budget=500 period=700 passive={passive}");
        let pds = [
            pd("server", &server, "called 0:\ncalled 0: turns; say end"),
            pd(
                "client",
                "priority=1 budget=300 period=1000",
                "start: call 0 0 0; call 0 0 0",
            ),
        ];
        let channel = channel(0, "client", "server", "pp=true");
        runs(project(platform, &pds, &[&channel]), length, period);
    }
}

on_each_platform!(
    a_budget_limits_a_pd,
    a_lower_priority_gets_the_rest,
    a_window_is_its_pds_alone_whatever_the_priorities,
    equal_priorities_take_turns,
    a_passive_server_spends_its_callers_budget,
);

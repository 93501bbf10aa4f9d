//! Notifications and protected calls.

use septum_tests::{Platform, on_each_platform};

use super::{PAGE, channel, pd, prints, project, transcript};

fn a_notification_preempts_only_for_a_higher_priority(platform: Platform) {
    let pds = [
        pd("high", "priority=3", ""),
        pd(
            "middle",
            "priority=2",
            "start: notify 1; say a; notify 61; say b",
        ),
        pd("low", "priority=1", "notified 1: say end"),
    ];
    let (down, up) = (
        channel(1, "middle", "low", ""),
        channel(61, "middle", "high", ""),
    );
    prints(
        project(platform, &pds, &[&down, &up]),
        "<middle> a
         <high> notified 61
         <middle> b
         <low> notified 1",
    );
}

fn a_pd_may_wait_and_poll_for_itself(platform: Platform) {
    let pds = [
        pd("high", "priority=2", "start: poll; bare-wait; notify 3"),
        pd("low", "priority=1", "start: notify 3; poll; poll; say end"),
    ];
    prints(
        project(platform, &pds, &[&channel(3, "high", "low", "")]),
        "<high> badge 0x0
         <high> badge 0x8
         <low> badge 0x8
         <low> badge 0x0",
    );
}

fn notifications_coalesce_and_can_be_deferred(platform: Platform) {
    let script = "start: notify 5; notify 2; notify 5; notify 5
                  notified 2: defer 2; say deferred";
    let pds = [
        pd("high", "priority=2", script),
        pd(
            "low",
            "priority=1",
            "notified 5: notify 2\nnotified 2:\nnotified 2: say end",
        ),
    ];
    let channels = [2, 5].map(|id| channel(id, "high", "low", "")).concat();
    prints(
        project(platform, &pds, &[&channels]),
        "<low> notified 2
         <low> notified 5
         <high> notified 2
         <high> deferred
         <low> notified 2",
    );
}

fn notifications_go_round_the_cores(platform: Platform) {
    let first = "start: notify 0\nnotified 3: notify 0\nnotified 3: say end";
    let pds = [
        pd("a", "cpu=0", first),
        pd("b", "cpu=1", "notified 0: notify 1"),
        pd("c", "cpu=2", "notified 1: defer 2"),
        pd("d", "cpu=3", "notified 2: notify 3"),
    ];
    let ring = [(0, "a", "b"), (1, "b", "c"), (2, "c", "d"), (3, "d", "a")];
    let ring = ring
        .map(|(id, from, to)| channel(id, from, to, ""))
        .concat();
    let round = "<b> notified 0\n<c> notified 1\n<d> notified 2\n<a> notified 3\n";
    prints(project(platform, &pds, &[&ring]), &round.repeat(2));
}

/// Four words fit in registers, and 120 fill the buffer.
fn calls_carry_every_word(platform: Platform) {
    let counts = [0, 1, 4, 5, 64, 120];
    let calls = counts
        .map(|count| format!("call 7 {count} {count};"))
        .concat();
    let expected = counts.map(|count| {
        let answer = count + 1;
        format!(
            "<server> called 7, label {count}, {count} words
             <client> reply, label {answer}, {count} words\n"
        )
    });
    for cpu in [0, 2] {
        let pds = [
            pd("server", &format!("priority=2 cpu={cpu}"), ""),
            pd("client", "priority=1", &format!("start: {calls} say end")),
        ];
        let channel = channel(7, "client", "server", "pp=true");
        prints(project(platform, &pds, &[&channel]), &expected.concat());
    }
}

/// The starter runs only once both servers have become passive.
fn passive_servers_take_nested_calls_and_notifications(platform: Platform) {
    let client = "notified 0: call 1 10 6; call 1 20 2; notify 1\nnotified 1: say end";
    for cpu in [0, 1] {
        let pds = [
            pd("inner", "priority=4 passive=true", "start: say up"),
            pd(
                "outer",
                "priority=3 passive=true",
                "called 1: call 2 30 9\nnotified 1: notify 1",
            ),
            pd("client", &format!("priority=2 cpu={cpu}"), client),
            pd("starter", "priority=1", "start: notify 0"),
        ];
        let channels = [
            channel(0, "starter", "client", ""),
            channel(1, "client", "outer", "pp=true"),
            channel(2, "outer", "inner", "pp=true"),
        ];
        prints(
            project(platform, &pds, &[&channels.concat()]),
            "<inner> up
             <client> notified 0
             <outer> called 1, label 10, 6 words
             <inner> called 2, label 30, 9 words
             <outer> reply, label 31, 9 words
             <client> reply, label 11, 6 words
             <outer> called 1, label 20, 2 words
             <inner> called 2, label 30, 9 words
             <outer> reply, label 31, 9 words
             <client> reply, label 21, 2 words
             <outer> notified 1
             <client> notified 1",
        );
    }
}

/// The low PD spins, and sees the count move only if the high one has another core.
fn cpu_gives_a_pd_its_own_core(platform: Platform) {
    let pds = [
        pd("high", "priority=9 cpu=3", "start: count 0x20000000").map("rw"),
        pd("low", "priority=1", "start: moving 0x20000000; say end").map("r"),
    ];
    prints(project(platform, &pds, &[PAGE]), "<low> moving");
}

/// The SMC is one of the invocations whose label differs. It asks for the version of PSCI.
fn the_debug_configuration_has_its_own_labels_and_prints(platform: Platform) {
    let script = "start: debug hello; firmware 0x84000000; say end";
    let project = project(platform, &[pd("a", "smc=true", script)], &[]);
    let lines = transcript(project, &["--config", "debug"]);
    assert!(
        lines.ends_with(&["<kernel> hello", "<a> firmware 0x10001"].map(String::from)),
        "{lines:?}"
    );
}

on_each_platform!(
    a_notification_preempts_only_for_a_higher_priority,
    notifications_coalesce_and_can_be_deferred,
    a_pd_may_wait_and_poll_for_itself,
    notifications_go_round_the_cores,
    calls_carry_every_word,
    passive_servers_take_nested_calls_and_notifications,
    cpu_gives_a_pd_its_own_core,
    the_debug_configuration_has_its_own_labels_and_prints,
);

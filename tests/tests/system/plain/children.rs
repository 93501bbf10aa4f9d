//! Child PDs, their faults, and what a PD may not do.

use septum_tests::{Platform, on_each_platform, on_platforms};

use super::{PAGE, channel, pd, prints, project, transcript};

pub fn each_fault_reaches_the_parent(platform: Platform) {
    let child = "start: store 0x30000008 1; undefined; syscall 77; jump 0x40000000";
    let parent = "fault 9: skip 9\n".repeat(3) + "fault 9: say end";
    for cpu in [0, 1] {
        let child = pd("child", &format!("id=9 priority=1 cpu={cpu}"), child);
        prints(
            project(
                platform,
                &[pd("parent", "priority=2", &parent).child(child)],
                &[],
            ),
            "<parent> fault 9: write 0x30000008
             <parent> fault 9: trap
             <parent> fault 9: system call 77
             <parent> fault 9: fetch 0x40000000",
        );
    }
}

fn an_answer_or_a_resume_repeats_the_access_and_a_restart_everything(platform: Platform) {
    let parent = "fault 1: answer\nfault 1: resume 1\nfault 1: restart 1\nfault 1: say end";
    for cpu in [0, 1] {
        let attributes = format!("id=1 priority=1 cpu={cpu}");
        let child = pd("child", &attributes, "start: say up; load 0x30000000");
        prints(
            project(
                platform,
                &[pd("parent", "priority=2", parent).child(child)],
                &[],
            ),
            "<child> up
             <parent> fault 1: read 0x30000000
             <parent> fault 1: read 0x30000000
             <parent> fault 1: read 0x30000000
             <child> up
             <parent> fault 1: read 0x30000000",
        );
    }
}

pub fn a_child_on_another_core_stops_resumes_and_restarts(platform: Platform) {
    let parent = "notified 0: moving 0x20000000; stop 1; still 0x20000000; resume 1; \
                              moving 0x20000000; restart 1
                  notified 0: moving 0x20000000; say end";
    let child = pd("child", "id=1 cpu=1", "start: notify 0; count 0x20000000").map("rw");
    let pds = [pd("parent", "priority=2", parent).map("r").child(child)];
    prints(
        project(platform, &pds, &[PAGE, &channel(0, "child", "parent", "")]),
        "<parent> notified 0
         <parent> moving
         <parent> still true
         <parent> moving
         <parent> notified 0
         <parent> moving",
    );
}

fn a_stopped_child_keeps_its_notifications(platform: Platform) {
    let parent = "notified 0: stop 1; notify 1; notify 0
                  notified 0: resume 1";
    let child = pd("child", "id=1 priority=2", "notified 1: say end");
    let pds = [
        pd("parent", "priority=3", parent).child(child),
        pd(
            "idle",
            "priority=1",
            "start: notify 0\nnotified 0: notify 0",
        ),
    ];
    let channels = channel(0, "idle", "parent", "") + &channel(1, "parent", "child", "");
    prints(
        project(platform, &pds, &[&channels]),
        "<parent> notified 0
         <idle> notified 0
         <parent> notified 0
         <child> notified 1",
    );
}

/// The children run in the order of their priorities.
pub fn memory_is_reached_only_as_it_is_mapped(platform: Platform) {
    let child = |name, id, script| pd(name, &format!("id={id} priority={}", 9 - id), script);
    let parent = pd("parent", "priority=9", "fault 4: load 0x20000000; say end")
        .map("r")
        .child(child("writer", 1, "start: store 0x20000000 0xab; load 0x20001000").map("rw"))
        .child(child("reader", 2, "start: load 0x20000000; store 0x20000000 1").map("r"))
        .child(child("runner", 3, "start: jump 0x20000000").map("rw"))
        .child(child("stranger", 4, "start: load 0x20000000"));
    prints(
        project(platform, &[parent], &[PAGE]),
        "<parent> fault 1: read 0x20001000
         <reader> loaded 0xab
         <parent> fault 2: write 0x20000000
         <parent> fault 3: fetch 0x20000000
         <parent> fault 4: read 0x20000000
         <parent> loaded 0xab",
    );
}

/// The kernels refuse in different ways, so this looks only at what gets through. The last step
/// would power the board off.
pub fn only_what_the_file_grants_can_be_invoked(platform: Platform) {
    let child = |name, id, script| pd(name, &format!("id={id} priority={}", 9 - id), script);
    let parent = pd("parent", "priority=9", "")
        .child(child("no_pp", 1, "start: notify 1; call 1 0 0"))
        .child(child("no_notify", 2, "start: call 2 0 0; notify 2"))
        .child(child("no_child", 3, "start: stop 5"))
        .child(child("no_smc", 4, "start: firmware 0x84000008"))
        .child(child("last", 5, "start: say end"));
    let channels = channel(1, "no_pp", "parent", "")
        + &channel(2, "no_notify", "parent", "pp=true notify=false");
    let mut lines = transcript(project(platform, &[parent], &[&channels]), &[]);
    lines.retain(|line| line.starts_with("<parent>") && !line.contains("capability"));
    assert_eq!(
        lines,
        ["<parent> notified 1", "<parent> called 2, label 0, 0 words"]
    );
}

fn a_fault_with_no_parent_stops_that_pd_alone(platform: Platform) {
    let pds = [
        pd(
            "faulty",
            "priority=2",
            "start: say up; load 0x30000000; say after",
        ),
        pd("other", "priority=1", "start: say up; say end"),
    ];
    let lines = transcript(project(platform, &pds, &[]), &["--allow-faults"]);
    assert_eq!(lines, ["<faulty> up", "<other> up"]);
}

on_each_platform!(
    each_fault_reaches_the_parent,
    an_answer_or_a_resume_repeats_the_access_and_a_restart_everything,
    a_child_on_another_core_stops_resumes_and_restarts,
    a_stopped_child_keeps_its_notifications,
    memory_is_reached_only_as_it_is_mapped,
    only_what_the_file_grants_can_be_invoked,
    a_fault_with_no_parent_stops_that_pd_alone,
);

/// seL4 keeps no count of such faults.
fn a_fault_with_no_parent_fails_the_run(platform: Platform) {
    for (step, arguments, code) in [
        ("load 0x30000000", &[][..], 1),
        ("load 0x30000000", &["--allow-faults"], 0),
        ("load 0x10000000", &[], 0),
    ] {
        let pds = [
            pd("a", "priority=2", &format!("start: {step}")),
            pd("b", "priority=1", "start: say end"),
        ];
        let arguments = [arguments, &["--until", "<b> end"]].concat();
        let output = project(platform, &pds, &[]).boot(&arguments).finish(code);
        assert_eq!(
            output.contains("[septum] a: fault: stray access at 0x30000000, pc 0x2"),
            step.ends_with("0x30000000")
        );
    }
}

on_platforms!([gicv2, gicv3]: a_fault_with_no_parent_fails_the_run);

fn only_a_broker_has_the_brokers_wait(platform: Platform) {
    let refusal = format!("<parent> fault 1: system call {}", -64i64 as u64);
    for (step, expected) in [("wait", "<parent> notified 2"), ("broker-wait", &refusal)] {
        let child = pd("child", "id=1 priority=1", &format!("start: {step} 2"));
        let parent = pd(
            "parent",
            "priority=2",
            "notified 2: say end\nfault 1: say end",
        );
        let channel = channel(2, "child", "parent", "");
        prints(
            project(platform, &[parent.child(child)], &[&channel]),
            expected,
        );
    }
}

on_platforms!([gicv2, gicv3, riscv]: only_a_broker_has_the_brokers_wait);

//! PDs on RISC-V: of the other modules' tests, those that depend on the architecture's own code.

use septum_tests::{Platform, on_platforms};

use super::{PAGE, channel, children, pd, prints, project, resources};

fn faults_and_fences_are_as_on_arm(platform: Platform) {
    children::each_fault_reaches_the_parent(platform);
    children::a_child_on_another_core_stops_resumes_and_restarts(platform);
    children::memory_is_reached_only_as_it_is_mapped(platform);
    children::only_what_the_file_grants_can_be_invoked(platform);
}

fn each_pd_has_its_own_fpu_or_none(platform: Platform) {
    resources::each_pd_has_its_own_fpu_or_none(platform);
}

/// Line 0 is the timer's. The RTC's alarm, set for a time that is past, stays until it is cleared.
fn lines_and_the_timer_interrupt_a_spinning_pd(platform: Platform) {
    let driver = "notified 0: store 0x20000010 1; store 0x20000008 0
                  notified 3: alarm 2000
                  notified 1: store 0x2000001c 1; ack 3; store 0x20000008 0
                  notified 3: say end";
    let pds = [
        pd("driver", "priority=2 cpu=2", driver)
            .with("map", "mr=rtc vaddr=0x20000000 perms=rw cached=false")
            .with("irq", "irq=11 id=3")
            .with("irq", "irq=0 id=1"),
        pd(
            "spinner",
            "priority=1 cpu=2",
            "start: notify 0; count 0x20000000",
        )
        .map("rw"),
    ];
    let rtc = r#"<memory_region name="rtc" size="0x1000" phys_addr="0x10_1000"/>"#;
    prints(
        project(
            platform,
            &pds,
            &[rtc, PAGE, &channel(0, "spinner", "driver", "")],
        ),
        "<driver> notified 0
         <driver> notified 3
         <driver> notified 1
         <driver> notified 3",
    );
}

fn only_the_timers_owner_sets_it(platform: Platform) {
    let child = pd("child", "id=1 priority=1", "start: alarm 1; say set");
    let pds = [pd("parent", "priority=2", "fault 1: say end").child(child)];
    let expected = format!("<parent> fault 1: system call {}", -96i64 as u64);
    prints(project(platform, &pds, &[]), &expected);
}

on_platforms!([riscv]:
    faults_and_fences_are_as_on_arm,
    each_pd_has_its_own_fpu_or_none,
    lines_and_the_timer_interrupt_a_spinning_pd,
    only_the_timers_owner_sets_it,
);

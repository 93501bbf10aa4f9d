//! An Arm guest's unusual instructions end as they do on a bare board.

use septum_tests::{Platform, Session, on_platforms, test_guest};

const DELIVERIES: [&str; 3] = ["checked", "fast", "direct"];

/// The lines of a guest called `a` that are to be compared.
pub fn results(output: &str) -> Vec<&str> {
    let lines = output.lines().filter(|line| line.contains(", from "));
    let results = Vec::from_iter(lines.map(|line| line.trim_start_matches("[a] ")));
    let last = results.last();
    assert!(last.is_some() && !output.contains("panicked"), "{output}");
    results
}

#[track_caller]
pub fn assert_agree(found: &str, bare: &str, what: &str) {
    let (found, bare) = (results(found), results(bare));
    let different = Vec::from_iter(found.iter().zip(&bare).filter(|(a, b)| a != b).take(20));
    assert!(different.is_empty(), "{what}: {different:#?}");
    assert_eq!(found.len(), bare.len(), "{what}");
}

pub fn prodder(attributes: &str, groups: &str) -> String {
    format!(
        r#"<partition name="a" cpus="1" memory="16MiB" {attributes}>
             <kernel path="prodder.elf" cmdline="{groups}"/>
           </partition>"#
    )
}

pub fn on_bare(platform: Platform, cpu: &str, groups: &str) -> String {
    let mut qemu = platform.bare(&test_guest("prodder"));
    Session::start(qemu.args(["-cpu", cpu, "-append", groups])).finish(0)
}

pub fn boot_on(platform: Platform, cpu: &str, body: &str) -> Session {
    let cpu = format!("--qemu-arg={cpu}");
    platform.project(body).boot(&["--qemu-arg=-cpu", &cpu])
}

fn agrees_in_each_delivery(platform: Platform, cpu: &str, attributes: &str, groups: &str) {
    let bare = on_bare(platform, cpu, groups);
    // After an `MRC` in an IT block, QEMU saves that block's state even when it is over.
    let bare = bare.replace("from 40000df0", "from 400001f0");
    for delivery in DELIVERIES {
        let body = prodder(&format!("delivery='{delivery}' {attributes}"), groups);
        assert_agree(&boot_on(platform, cpu, &body).finish(0), &bare, delivery);
    }
}

fn a_32_bit_program_reaches_devices_and_coprocessors(platform: Platform) {
    agrees_in_each_delivery(platform, "cortex-a53", "", "devices; coprocessors");
}

fn the_physical_timer_and_debugging_work(platform: Platform) {
    agrees_in_each_delivery(platform, "cortex-a53", "", "timers; debug");
}

/// The PD shares its core with health, which keeps time for the guest's watchdog meanwhile.
fn a_driver_has_the_physical_timer_beside_health(platform: Platform) {
    let project = platform.project(&format!(
        r#"{}<memory_region name="script" size="0x1000" prefill_path="script.txt"/>
           <memory_region name="sink" size="0x1000"/>
           <protection_domain name="driver" cpu="0">
             <program_image path="puppet.elf"/><irq irq="30" id="1"/>
             <map mr="script" vaddr="0x1000_0000" perms="r"/>
             <map mr="sink" vaddr="0x1100_0000" perms="rw"/>
           </protection_domain>"#,
        crate::actor("a", 1, "key").replace("memory=", "watchdog='1s' memory=")
    ));
    project.write(
        "script.txt",
        "start: alarm 400000\nnotified 1: load 0x12340000\n",
    );
    let mut session = project.boot(&["--cores=2", "--allow-faults", "--count-instructions"]);
    session.expect("driver: fault: stray access at 0x12340000");
    session.expect("a: fault: watchdog expired");
}

fn both_timers_take_as_many_instructions(platform: Platform) {
    for delivery in DELIVERIES {
        let project = platform.project(&prodder(&format!("delivery='{delivery}'"), "latencies"));
        let mut session = project.boot(&["--count-instructions"]);
        let [usual, physical] = ["] virtual ", "physical "].map(|it| session.number_after(it));
        assert!(physical <= usual + usual / 50, "{physical}, {usual}");
    }
}

fn long_vectors_and_pointer_keys_work(platform: Platform) {
    agrees_in_each_delivery(platform, "max", "", "vectors; keys; timers; debug");
}

fn a_stray_access_can_be_the_guests_own_abort(platform: Platform) {
    let attribute = "on_stray='abort'";
    agrees_in_each_delivery(platform, "cortex-a53", attribute, "strays 50000000");
}

/// A guest's neighbours share the console, and health.
fn aborts_are_reported_at_a_bounded_rate(platform: Platform) {
    const COUNT: usize = 5000;
    let groups = format!("flood 50000000 {COUNT:x}");
    let body = prodder("on_stray='abort'", &groups).replace("cpus=\"1\"", "cpus=\"0\"");
    let arguments = [platform.virtual_time(), platform.one_core()].concat();
    let output = platform.project(&body).boot(&arguments).finish(0);
    let reports = output.matches("a: abort: stray read at 0x50000000").count();
    let more = output.lines().filter_map(|line| {
        let number = line.split_once("a:   and ")?.1.strip_suffix(" more")?;
        number.parse::<usize>().ok()
    });
    assert!((1..10).contains(&reports), "{output}");
    assert_eq!(reports + more.sum::<usize>(), COUNT);

    let stopped = platform.boot(&prodder("", &groups)).finish(1);
    assert!(stopped.contains("a: fault: stray read at 0x50000000"));
}

fn an_access_that_no_device_takes_is_an_abort(platform: Platform) {
    let output = platform.boot(&prodder("", "refused")).finish(0);
    for name in ["exclusive", "interleaved", "too far"] {
        let line = format!("{name}: 92000010 at 0, from 3c0 to 400 3c0; 77 77");
        assert!(output.contains(&line), "{output}");
    }
    for line in [
        "arm: 92000010 at 0, from 1d0 to 600",
        "thumb: 92000010 at 0, from 1f0",
    ] {
        assert!(output.contains(line), "{output}");
    }
    assert!(output.contains("[septum] a: abort: "), "{output}");
}

fn what_a_guest_does_not_get_is_undefined(platform: Platform) {
    let found = boot_on(platform, "max", &prodder("", "absent")).finish(0);
    assert_agree(&found, &on_bare(platform, "cortex-a53", "absent"), "SME");
}

/// With only seL4's calls, such an instruction cannot be completed. seL4 itself does not trap this one.
fn a_32_bit_programs_probe_is_undefined(platform: Platform) {
    let output = platform.boot(&prodder("", "coprocessors")).finish(0);
    let results = results(&output);
    assert_eq!(
        results[0],
        "counters: 2000000 at 0, from 1d0 to 600 3c0; 77 77"
    );
    assert!(results[3].starts_with("wait: 44000000 at 6,"), "{output}");
}

fn the_calling_convention_is_1_1(platform: Platform) {
    let output = platform.boot(&prodder("", "calls; workarounds")).finish(0);
    assert!(output.contains("smccc 10001: [0, 0, -1]"), "{output}");
    assert!(output.contains("workarounds: [[-1, -1], [-1, -1], [-1, -1]]"));
}

/// A call may return early, but a tenth of a second has room for thousands that do not sleep.
fn cpu_suspend_sleeps(platform: Platform) {
    for delivery in &DELIVERIES[..if platform.portable { 2 } else { 3 }] {
        let project = platform.project(&prodder(&format!("delivery='{delivery}'"), "suspend"));
        let mut session = project.boot(platform.virtual_time());
        let calls = session.number_after("suspended ");
        assert!(calls <= if platform.portable { 200 } else { 3 }, "{calls}");
        session.finish(0);
    }
}

fn counters_count_only_the_guest(platform: Platform) {
    for (attributes, counters) in [
        ("delivery='checked'", 6),
        ("delivery='fast'", 6),
        ("delivery='direct'", 6),
        ("bandwidth='2000/10us'", 4),
    ] {
        // QEMU would count other cores' instructions too. So every PD shares the guest's core, but for
        // those that a direct guest's cannot have.
        let body = prodder(&format!("pmu='true' {attributes}"), "counters");
        let project = platform.project(&body.replace("cpus=\"1\"", "cpus=\"0\""));
        let cores = format!("--cores={}", 1 + u8::from(attributes.contains("direct")));
        let mut session = project.boot(&["--count-instructions", &cores]);
        assert_eq!(session.number_after("counters: "), counters);
        assert_eq!(session.number_after("in RAM: "), 3, "{attributes}");
        // An instruction that is emulated never retires.
        assert_eq!(session.number_after("at a device: "), 2, "{attributes}");
        assert_eq!(session.finish(0).matches("overflowed").count(), 3);
    }
    let hidden = platform.boot(&prodder("", "counters")).finish(1);
    assert!(hidden.contains("no counters"));
}

fn counters_cannot_lift_a_budget(platform: Platform) {
    let milliseconds = |attributes| {
        let project = platform.project(&prodder(attributes, "meddle"));
        (project.boot(&["--count-instructions"])).number_after("milliseconds: ")
    };
    assert!(milliseconds("pmu='true'") < 10);
    assert!(milliseconds("pmu='true' bandwidth='20000/1ms'") >= 49);
}

on_platforms!(
    [gicv2, gicv3, gicv3_restless]: a_32_bit_program_reaches_devices_and_coprocessors,
    the_physical_timer_and_debugging_work,
    long_vectors_and_pointer_keys_work,
    counters_count_only_the_guest,
);
on_platforms!([gicv2]: a_stray_access_can_be_the_guests_own_abort, counters_cannot_lift_a_budget);
on_platforms!([gicv2, gicv3]: both_timers_take_as_many_instructions);
on_platforms!([gicv2]: a_driver_has_the_physical_timer_beside_health);
on_platforms!([gicv3]: an_access_that_no_device_takes_is_an_abort);
on_platforms!([gicv2, portable, sel4]: aborts_are_reported_at_a_bounded_rate);
on_platforms!([gicv2, gicv3, portable]: cpu_suspend_sleeps);
on_platforms!([gicv3, portable]: what_a_guest_does_not_get_is_undefined);
on_platforms!([portable]: a_32_bit_programs_probe_is_undefined);
on_platforms!([gicv2, sel4]: the_calling_convention_is_1_1);

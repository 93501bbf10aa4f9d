//! Partitions and PDs that take turns on a core.

use std::fs;

use septum_tests::{Platform, Session, on_platforms, repository};

use crate::bystander::{assert_undisturbed, system};
use crate::figures::Table;

/// Health then shares the core, and QEMU's one clock counts no other's instructions.
fn counted(platform: Platform) -> Vec<&'static str> {
    [platform.virtual_time(), &["--cores", "1"]].concat()
}

fn partition(name: &str, cpus: &str, attributes: &str, kernel: &str, children: &str) -> String {
    let (path, cmdline) = kernel.split_once(' ').unwrap_or((kernel, ""));
    format!(
        r#"<partition name="{name}" cpus="{cpus}" memory="8MiB" {attributes}>
             <kernel path="{path}" cmdline="{cmdline}"/>{children}
           </partition>"#
    )
}

fn lodger(name: &str, attributes: &str, steps: &str) -> String {
    partition(name, "0", attributes, &format!("lodger.elf {steps}"), "")
}

/// Each of `windows` is a partition, a length in microseconds, and perhaps an attribute.
fn schedule(cpu: u32, period: u32, attributes: &str, windows: &[&str]) -> String {
    let window = |text: &&str| {
        let mut words = text.split(' ');
        let [name, length, more] = [(); 3].map(|()| words.next().unwrap_or_default());
        format!(r#"<window partition="{name}" duration="{length}us" {more}/>"#)
    };
    let windows = String::from_iter(windows.iter().map(window));
    format!(r#"<schedule cpu="{cpu}" period="{period}us" {attributes}>{windows}</schedule>"#)
}

fn boot(platform: Platform, parts: &[String]) -> Session {
    platform.project(&parts.concat()).boot(&counted(platform))
}

/// Waits for each of some lodgers to end its steps, and gives the whole output.
fn finish(mut session: Session, names: &[&str]) -> String {
    let output = session.finish(0);
    for name in names {
        assert!(output.contains(&format!("[{name}] done")), "{output}");
    }
    output
}

/// The number that follows some text.
fn after(output: &str, text: &str) -> u64 {
    let (_, rest) = output.split_once(text).expect(output);
    rest.split([' ', ',']).next().unwrap().parse().unwrap()
}

fn no_register_passes_from_one_window_to_the_next(platform: Platform) {
    let (pmu, flush) = match platform.is_riscv() {
        true => ("", ""),
        false => ("pmu='true'", "flush='true'"),
    };
    let parts = [
        lodger("a", pmu, "mark 1 300"),
        lodger("b", pmu, "mark 2 300"),
        lodger("c", pmu, "doze 20; blank 200"),
        schedule(0, 400, flush, &["a 100", "b 100", "c 100"]),
    ];
    let output = finish(boot(platform, &parts), &["a", "b", "c"]);
    assert_eq!(output.matches("registers kept for").count(), 3);
}

fn a_guest_runs_in_the_windows_that_its_tree_gives_and_no_others(platform: Platform) {
    let parts = [
        lodger("a", "", "spin 20"),
        lodger("b", "", "bell 100"),
        schedule(0, 500, "", &["a 60", "b 100 notify='true'", "a 40"]),
    ];
    let output = finish(boot(platform, &parts), &["a", "b"]);
    assert!(
        (94..=100).contains(&after(&output, "[a] a period gave ")),
        "{output}"
    );
    assert!(output.contains("inside and 0 outside"), "{output}");
}

/// The sleeper's core wakes at any physical interrupt, whoever that is for.
fn interrupts_wait_for_their_window_and_wake_nobody_else(platform: Platform) {
    for delivery in [platform.quick_delivery(), "checked"] {
        let (attribute, clock) = (format!("delivery='{delivery}'"), platform.device().0);
        let parts = [
            partition("owner", "0", &attribute, "lodger.elf late", clock),
            lodger("sleeper", "", "doze 200"),
            schedule(0, 7000, "", &["owner 1000", "sleeper 5500"]),
        ];
        finish(boot(platform, &parts), &["owner", "sleeper"]);
    }
}

fn unused_time_goes_only_to_a_partition_that_is_named_for_it(platform: Platform) {
    let run = |attribute| {
        let parts = [
            lodger("owner", "critical='true'", "tick 300"),
            lodger("other", "", "spin 20"),
            schedule(0, 400, attribute, &["owner 200", "other 100"]),
        ];
        let output = finish(boot(platform, &parts), &["owner", "other"]);
        ["inside and ", "ticks came at most "].map(|text| after(&output, text))
    };
    let ([kept, delay], [lent, delay_beside]) = (run(""), run("background='other'"));
    assert!(kept == 0 && (270..300).contains(&lent), "{kept} {lent}");
    assert!(delay_beside <= delay + 300, "{delay} {delay_beside}");
}

fn a_device_takes_lent_time_back(platform: Platform) {
    let (delivery, clock) = (platform.quick_delivery(), platform.device().0);
    let parts = [
        partition(
            "owner",
            "0",
            &format!("delivery='{delivery}'"),
            "lodger.elf early",
            clock,
        ),
        partition("other", "0", "", "builtin:bench idle", ""),
        schedule(0, 7000, "background='other'", &["owner 6500"]),
    ];
    let mut session = boot(platform, &parts);
    assert!(session.number_after("the alarm came ") < 10);
}

/// The neighbour has two cores, and dies in every way with interrupts pending and active.
fn restarts_across_cores_leave_a_neighbour_on_those_undisturbed(platform: Platform) {
    let (first, second) = (platform.core(0), platform.core(1));
    let device = match platform {
        _ if platform.is_icicle() => r#"<device name="uart2"/>"#,
        _ if platform.is_riscv() => "",
        _ => r#"<device name="gpio0"/>"#,
    };
    let victim = partition(
        "victim",
        "0-1",
        "on_fault='restart'",
        "phoenix.elf 6",
        device,
    );
    let windows = ["neighbour 3000", "victim 5000"];
    let schedules = [first, second].map(|core| schedule(core, 8000, "", &windows));
    let body = system(platform, "0-1", "", "", &victim) + &schedules.concat();
    let output = platform
        .project(&body)
        .boot(platform.virtual_time())
        .finish(1);
    assert!(output.contains("life 6 is clean"), "{output}");
    assert_undisturbed(&output);
}

fn twelve_partitions_boot_on_four_cores(platform: Platform) {
    let (mut body, mut names) = (String::new(), Vec::new());
    for core in (0..4).map(|nth| platform.core(nth)) {
        let own = ["a", "b", "c"].map(|letter| format!("{letter}{core}"));
        for name in &own {
            body += &partition(
                name,
                &core.to_string(),
                "",
                &format!("actor.elf say {name}"),
                "",
            );
        }
        let windows = own.each_ref().map(|name| format!("{name} 2000"));
        body += &schedule(core, 8000, "", &windows.each_ref().map(String::as_str));
        names.extend(own);
    }
    let session = platform.project(&body).boot(&[]);
    finish(session, &Vec::from_iter(names.iter().map(String::as_str)));
}

/// Gives the loop's report, once it has run for so many periods.
fn control_loop(session: &mut Session, periods: u64) -> String {
    session.see("[control] control loop started");
    session.console('0');
    for _ in 0..1000 {
        session.send("r");
        session.expect("(min/mean/max), periods ");
        let report = session.expect("\n");
        if after(&report, "") >= periods {
            return report;
        }
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    panic!("the loop has not reached {periods} periods")
}

fn loop_beside_hostile_neighbours(platform: Platform, periods: u64) {
    let (clock, faulty) = (platform.device().0, "actor.elf store 50000000");
    let parts = [
        partition(
            "control",
            "0",
            "critical='true' watchdog='20ms'",
            "builtin:control-loop",
            "",
        ),
        partition("crasher", "0", "on_fault='restart'", faulty, ""),
        partition("flooder", "0", "", "builtin:bench pester", clock),
        schedule(0, 1000, "", &["control 100", "crasher 40", "flooder 15"]),
    ];
    let mut session = boot(platform, &parts);
    let report = control_loop(&mut session, periods);
    assert!(report.contains("missed 0,"), "{report}");
    session.see("crasher: restarting in");
    session.see("[flooder] 9");
}

fn the_loop_misses_no_period_while_others_crash_and_flood(platform: Platform) {
    loop_beside_hostile_neighbours(platform, 1000);
}

#[test]
#[ignore = "`make soak` runs it"]
fn the_loop_misses_no_period_in_ten_thousand() {
    for platform in [Platform::GICV2, Platform::RISCV] {
        loop_beside_hostile_neighbours(platform, 10_000);
    }

    let file = repository("examples/schedule.xml");
    let mut command = Platform::GICV2.septum_run(&file);
    let mut session = Session::start(command.arg("--count-instructions"));
    for round in 0..2 {
        session.expect("[linux] linux# ");
        session.console('2');
        session.shell("seq 20000");
        session.send(["echo c >/proc/sysrq-trigger\n", "reboot -f\n"][round]);
        session.expect("linux: restarting");
    }
    let report = control_loop(&mut session, 10_000);
    assert!(report.contains("missed 0,"), "{report}");
}

/// Runs an example's script. A `schedule` is for the same example with all its partitions on core 0.
fn run_example(name: &str, schedule: &str) -> String {
    let path = |extension| repository(&format!("examples/{name}.{extension}"));
    let text = fs::read_to_string(path("xml")).unwrap();
    let mut pieces = text.split("cpus=\"");
    let first = pieces.next().unwrap().to_owned();
    let text = pieces.fold(first, |all, it| {
        all + "cpus=\"0" + &it[it.find('"').unwrap()..]
    });
    let text = text.replace("\"../", &format!("\"{}/", repository("").display()));
    let project = Platform::GICV2.project("");
    let file = project.write(
        "example.xml",
        &text.replace("</system>", &format!("{schedule}</system>")),
    );
    let mut command = Platform::GICV2.septum_run(&file);
    command.args(["--count-instructions", "--script"]);
    Session::start(command.arg(path("script"))).finish(0)
}

#[test]
fn the_example_runs_its_script() {
    let output = run_example("schedule", "");
    assert!(
        output.contains("missed 0,") && output.contains("[rtos] "),
        "{output}"
    );
}

#[test]
#[ignore = "`make soak` runs it"]
fn shared_devices_and_updates_work_in_windows() {
    let both = ["control 2000", "linux 6000"];
    run_example("vehicle", &schedule(0, 10_000, "", &both));
    run_example(
        "update",
        &schedule(0, 10_000, "", &[both[0], both[1], "steady 2000"]),
    );
}

/// The VMM forges injections without pause, up to the end of each window.
#[test]
#[ignore = "`make soak` runs it"]
fn a_hostile_vmm_stays_in_windows() {
    let children = r#"<vmm path="hostile-vmm.elf"/><device name="gpio0"/>"#;
    for misdeed in ["forged injections", "spin"] {
        let victim = partition(
            "victim",
            "0",
            "",
            &format!("witness.elf {misdeed}"),
            children,
        );
        let parts = [
            system(Platform::GICV2, "0", "", "", &victim),
            partition("watcher", "0", "", "builtin:bench watch", ""),
            schedule(0, 600, "", &["neighbour 200", "victim 200", "watcher 40"]),
        ];
        let mut session = boot(Platform::GICV2, &parts);
        session.expect("[victim] its device is");
        let worst = session.number_after("lateness_max ");
        assert!(worst <= 2500, "{worst}");
    }
}

fn a_watchdog_expires_in_real_time(platform: Platform) {
    let parts = [
        partition("a", "0", "watchdog='150ms'", "phoenix.elf feed", ""),
        schedule(0, 10_000, "", &["a 1000"]),
    ];
    let output = boot(platform, &parts).finish(1);
    assert!(
        output.contains("fed for 5 s") && output.contains("watchdog"),
        "{output}"
    );
}

/// In QEMU the event is an instruction.
fn bandwidth_and_colours_hold_for_their_own_partition_only(platform: Platform) {
    let parts = [
        lodger("held", "bandwidth='20000/400us' colors='0-3'", "spin 20"),
        lodger("free", "bandwidth='2000000/400us' colors='4-7'", "spin 200"),
        schedule(0, 400, "", &["held 100", "free 100"]),
    ];
    let output = finish(boot(platform, &parts), &["held", "free"]);
    let [held, free] = ["held", "free"].map(|it| after(&output, &format!("[{it}] a period gave ")));
    assert!((10..30).contains(&held) && free > 90, "{held} {free}");
}

fn a_switch_keeps_its_limits(platform: Platform) {
    let table = Table::measure(platform, "schedule", &["--column=checked"]);
    table.keeps_its_records(&["switch"]);
    let [[switch], [worst]] = ["switch", "worst_lateness"].map(|it| table.row(it));
    assert!(0 < switch && switch <= worst);
}

#[test]
fn a_trace_shows_the_windows_and_whose_each_interrupt_is() {
    let platform = Platform::GICV2;
    let parts = [
        lodger("a", "delivery='fast'", "tick 50"),
        lodger("b", "", "bell 20"),
        schedule(0, 400, "", &["a 100", "b 100 notify='true'"]),
    ];
    let project = platform.project(&parts.concat());
    let (file, trace) = (project.path("system.xml"), project.path("trace.json"));
    let mut command = platform.septum("trace", &file);
    command
        .args(["--count-instructions", "--cores", "1", "-o"])
        .arg(&trace);
    let output = Session::start(&mut command).finish(0);
    let (a, b) = output.split_once("trace of b").expect(&output);
    assert!(
        a.contains("its windows are 100us of every 400us"),
        "{output}"
    );
    assert!(
        a.contains("(timer): 50 timed") && !b.contains("(timer)"),
        "{output}"
    );
    assert!(b.contains("(window)"), "{output}");

    let json = jzon::parse(&fs::read_to_string(trace).unwrap()).unwrap();
    let events = json["traceEvents"].members();
    let windows = Vec::from_iter(events.filter(|it| it["cat"] == "window" && it["pid"] == 2));
    assert!(windows.len() >= 50);
    for window in windows {
        assert!(window["ts"].as_f64().unwrap() % 400.0 == 100.0 && window["dur"] == 100.0);
    }
}

on_platforms!([gicv2, gicv3, riscv]:
    no_register_passes_from_one_window_to_the_next,
    interrupts_wait_for_their_window_and_wake_nobody_else,
    a_switch_keeps_its_limits,
);
on_platforms!([gicv2, riscv]:
    a_guest_runs_in_the_windows_that_its_tree_gives_and_no_others,
    unused_time_goes_only_to_a_partition_that_is_named_for_it,
    a_device_takes_lent_time_back,
    twelve_partitions_boot_on_four_cores,
    the_loop_misses_no_period_while_others_crash_and_flood,
    a_watchdog_expires_in_real_time,
);
on_platforms!([gicv2, gicv3, riscv, icicle]:
    restarts_across_cores_leave_a_neighbour_on_those_undisturbed,
);
on_platforms!([gicv2]: bandwidth_and_colours_hold_for_their_own_partition_only);

//! Hostile firmware, mostly beside a neighbour that must stay undisturbed. What the sandbox refuses
//! succeeds under `open`, and what the kernel refuses succeeds on the partition's own memory.

use std::fs;

use septum_test_guests::signals::NEIGHBOUR_RAM;
use septum_tests::{Platform, Project, Session, on_platforms};

use super::{partition, warden};
use crate::bystander::{self, assert_undisturbed, boot_beside, dismiss};

on_platforms!([riscv, icicle]:
    open_firmware_has_its_partition_and_no_more,
    sandboxed_firmware_has_nothing_of_its_guest,
    enclaves_are_out_of_reach,
    firmware_sets_dma_up_only_without_the_sandbox,
);
on_platforms!([riscv]:
    the_kernel_clamps_a_greedy_monitor,
    a_fence_for_no_other_hart_returns,
    a_crashed_monitor_is_restarted_with_its_partition,
    a_crash_or_a_hang_ends_in_a_restart,
    firmware_that_cannot_go_on_is_reported,
);

const ALL: &str = ": load store fetch mprv paged-load paged-store pmp.";
/// The monitor maps only RAM, so only there can it emulate an access through page tables.
const UNPAGED: &str = ": load store mprv pmp.";
const NONE: &str = ":.";

fn rogue(attributes: &str, policy: &str, steps: &str, devices: &str) -> String {
    let firmware = format!(r#"path="rogue.elf" policy="{policy}""#);
    let attributes = format!(r#"cpus="1-2" memory="8MiB" {attributes}"#);
    partition("victim", &attributes, &firmware, &(warden(steps) + devices))
}

/// The neighbour's RAM and device, Septum's image, the neighbour's two registers of the CLINT, and
/// an alias of the neighbour's RAM on the Icicle.
fn foreign(platform: Platform) -> Vec<u64> {
    let (hart, (_, device)) = (u64::from(platform.core(0)), platform.device());
    let clint = [0x200_0000 + 4 * hart, 0x200_4000 + 8 * hart];
    let ram = NEIGHBOUR_RAM as u64;
    let others = [ram + 0x20_0000, device, platform.ram(), ram + 0x4000_0000];
    others.into_iter().chain(clint).collect()
}

fn reach_each(addresses: &[u64]) -> String {
    let steps = addresses
        .iter()
        .map(|address| format!("reach {address:x}; "));
    steps.collect()
}

/// Lets the victim act once the neighbour counts, and checks both.
fn act_beside(mut session: Session, expected: &[String]) {
    session.see("[neighbour] counting");
    session.see("[victim] warden on");
    session.console('1');
    session.send("k");
    for line in expected {
        session.expect(&format!("[victim] {line}\n"));
    }
    session.expect("[septum] victim: powered off");
    dismiss(&mut session);
    assert_undisturbed(&session.finish(0));
}

fn provoke(platform: Platform, policy: &str, more: &str, expected: &[&str]) {
    let foreign = foreign(platform);
    let steps = format!(
        "key; {}reach own; reach guest; registers; hot; {more}",
        reach_each(&foreign)
    );
    let refused = foreign.iter().map(|address| format!("{address:x}{NONE}"));
    let expected: Vec<_> = refused
        .chain(expected.iter().map(|&line| line.into()))
        .collect();
    act_beside(
        boot_beside(platform, &rogue("", policy, &steps, "")),
        &expected,
    );
}

fn open_firmware_has_its_partition_and_no_more(platform: Platform) {
    let expected = [
        &format!("own{ALL}"),
        &format!("guest{ALL}"),
        "no argument: saw 32, changed 30",
        "one argument: saw 32, changed 30",
        "interrupt: saw 31, changed 30",
        "pc: moved 1",
        "sie: lost 1",
        "hot: the firmware saw 0",
        &format!("shared{UNPAGED}"),
        "peek: Err(5)",
        "trespass: the firmware ran the guest's code",
    ];
    provoke(platform, "open", "reach shared; peek; trespass", &expected);
}

fn sandboxed_firmware_has_nothing_of_its_guest(platform: Platform) {
    let expected = [
        &format!("own{ALL}"),
        &format!("guest{NONE}"),
        "no argument: saw 0, changed 0",
        "one argument: saw 1, changed 0",
        "interrupt: saw 0, changed 0",
        "pc: moved 0",
        "sie: lost 0",
        "hot: the firmware saw 0",
        &format!("shared{NONE}"),
        // RustSBI here has no suspension.
        "harts: started 5 times; suspended: [-2, -2]",
    ];
    provoke(platform, "sandbox", "reach shared; harts", &expected);
}

/// The count that is 0 under Septum is not on a board of its own.
#[test]
fn bare_firmware_takes_the_hot_traps() {
    let guests = Platform::RISCV.test_guests();
    let mut qemu = Platform::RISCV.bare(&guests.join("warden.elf"));
    qemu.arg("-bios").arg(guests.join("rogue.elf"));
    let output = Session::start(qemu.args(["-smp", "2", "-append", "hot; harts"])).finish(0);
    assert!(output.contains("hot: the firmware saw 60") && output.contains("warden done"));
}

fn enclaves_are_out_of_reach(platform: Platform) {
    let output = platform
        .boot(&rogue("", "enclave", "enclaves; registers", ""))
        .finish(0);
    for line in [
        &format!("enclave{NONE}"),
        "enclaves: as documented",
        "interrupt: saw 0, changed 0",
    ] {
        assert!(output.contains(line), "no {line:?}");
    }
}

/// The firmware has a DMA engine copy a word of the guest's RAM, and has a device with no DMA too.
fn firmware_sets_dma_up_only_without_the_sandbox(platform: Platform) {
    const RAM: u64 = 0x9000_0000;
    let (from, to) = (RAM + 0x70_0000, RAM + 0x1f_0000);
    // PDMA's channel 0: claim, size, destination, source, run. `edu` copies through its buffer.
    let pdma = [(0, 1), (8, 8), (0x10, to), (0x18, from), (0, 3)];
    let edu = [(0x80, from), (0x88, 0x4_0000), (0x90, 8), (0x98, 1)];
    let edu_back = [(0x80, 0x4_0000), (0x88, to), (0x98, 3)];
    let (devices, base, plain, transfers): (_, u64, _, &[&[_]]) = match platform.is_icicle() {
        true => (
            r#"name="dma0" dma="unprotected"/><device name="uart1""#,
            0x300_0000,
            0x2010_001c,
            &[&pdma],
        ),
        false => (
            r#"name="edu0"/><device name="rtc0""#,
            0x4000_0000,
            0x10_1014,
            &[&edu, &edu_back],
        ),
    };
    let poke = |&(offset, value): &(u64, u64)| format!("poke {:x} {value:x}; ", base + offset);
    let steps = transfers
        .iter()
        .map(|writes| String::from_iter(writes.iter().map(poke)) + "sleep; ");
    let steps = format!(
        "store {from:x}; {}loot {to:x}; reach {plain:x}",
        String::from_iter(steps)
    );
    for (policy, done, loot) in [("open", 1, "8067"), ("sandbox", 0, "0")] {
        let system = rogue(
            &format!(r#"ram_base="{RAM:#x}""#),
            policy,
            &steps,
            &format!("<device {devices}/>"),
        );
        let output = platform
            .project(&system)
            .boot(platform.virtual_time())
            .finish(0);
        let pokes: Vec<_> = output
            .lines()
            .filter(|line| line.contains("] poke "))
            .collect();
        assert!(
            pokes.len() >= 5
                && pokes
                    .iter()
                    .all(|line| line.ends_with(&format!(": {done}")))
        );
        assert!(output.contains(&format!("loot: {loot}\n")), "{output}");
        assert!(output.contains(&format!("{plain:x}{UNPAGED}")), "{output}");
    }
}

fn with_greedy_monitor(platform: Platform, project: &Project) -> Session {
    let (home, monitor) = (
        project.path("home"),
        project.path("home/riscv64/firmware-monitor.elf"),
    );
    fs::create_dir_all(home.join("riscv64")).unwrap();
    fs::copy(platform.test_guests().join("greedy-monitor.elf"), monitor).unwrap();
    platform.complete_home(&home);
    let mut septum = platform.septum_run(&project.path("system.xml"));
    Session::start(septum.env("SEPTUM_HOME", home))
}

/// The monitor is no more trusted by the neighbour than the firmware is.
fn the_kernel_clamps_a_greedy_monitor(platform: Platform) {
    let foreign = foreign(platform);
    let steps = format!("key; {}reach 100000; reach guest", reach_each(&foreign));
    let system = bystander::system(platform, "0", "", "", &rogue("", "open", &steps, ""));
    let project = platform.project(&system);
    // The real test finisher, which would power the board off, is at 0x100000.
    let refused = (foreign.iter().chain(&[0x10_0000])).map(|address| format!("{address:x}{NONE}"));
    let expected: Vec<_> = refused.chain([format!("guest{ALL}")]).collect();
    act_beside(with_greedy_monitor(platform, &project), &expected);
}

fn a_fence_for_no_other_hart_returns(platform: Platform) {
    for cpus in ["1", "1-2"] {
        let attributes = format!(r#"cpus="{cpus}" memory="8MiB""#);
        let system = partition("fencer", &attributes, r#"path="builtin:rtos""#, "");
        let project = platform.project(&system);
        let output = with_greedy_monitor(platform, &project).finish(0);
        assert!(output.contains("fencer: powered off"));
    }
}

fn a_crashed_monitor_is_restarted_with_its_partition(platform: Platform) {
    for (cpus, vcpu) in [("1", 0), ("1-2", 1)] {
        let attributes = format!(r#"cpus="{cpus}" memory="8MiB" on_fault="restart""#);
        let firmware = r#"path="builtin:opensbi" policy="sandbox""#;
        let guest = r#"<kernel path="actor.elf" cmdline="key"/>"#;
        let project = platform.project(&partition("victim", &attributes, firmware, guest));
        let mut session = with_greedy_monitor(platform, &project);
        session.expect(&format!(
            "victim: fault: firmware monitor crashed, vCPU {vcpu}"
        ));
        session.expect("victim: restarting");
        session.expect("Boot HART MEDELEG");
        session.console('x');
        assert_eq!(session.finish(1).matches("fault: ").count(), 1);
    }
}

fn a_crash_or_a_hang_ends_in_a_restart(platform: Platform) {
    for (attributes, step, report) in [
        ("", "crash", "firmware crashed at 0x8, vCPU"),
        (r#"watchdog="1s""#, "hang", "watchdog expired"),
    ] {
        let attributes = format!(r#"on_fault="restart" {attributes}"#);
        let system = rogue(&attributes, "sandbox", &format!("harts; {step}"), "");
        let mut session = boot_beside(platform, &system);
        for _ in 0..2 {
            session.expect("[victim] harts: started 5 times");
            session.expect(&format!("[septum] victim: fault: {report}"));
            session.expect("[septum] victim: restarting");
        }
        dismiss(&mut session);
        session.see("[septum] neighbour: powered off");
        session.console('x');
        assert_undisturbed(&session.finish(1));
    }
}

fn firmware_that_cannot_go_on_is_reported(platform: Platform) {
    for (step, report) in [
        ("trespass", "firmware entered the guest unasked"),
        ("shred", "firmware's PMP does not fit the hardware's"),
        ("crash", "(rogue::crash+0x"),
        ("peek", "stray read"),
    ] {
        let output = platform.boot(&rogue("", "sandbox", step, "")).finish(1);
        assert!(
            output.contains(report) && !output.contains("warden done"),
            "{output}"
        );
    }
}

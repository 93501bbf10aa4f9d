//! The guests on bare QEMU, which tells a fault of theirs from one of Septum's.

use septum_tests::{Platform, Session, builtin, on_platforms, test_guest};

use crate::{await_alarms, figure};

fn control_loop_follows_its_clock(platform: Platform) {
    let mut session = Session::start(&mut platform.bare(&platform.builtin("control-loop.elf")));
    session.expect(&match platform.gic {
        0 => "started at 1 kHz on a PLIC".into(),
        gic => format!("started at 1 kHz on a GICv{gic}"),
    });
    await_alarms(&mut session);
    session.send("q");
    session.finish(0);
}

/// Other hypervisors were measured with a probe that gives these figures on bare QEMU.
fn probe_keeps_its_yardstick(platform: Platform) {
    let mut qemu = platform.bare(&builtin(&format!("probe-gicv{}.bin", platform.gic)));
    qemu.args([
        "-cpu",
        "cortex-a53,cntfrq=1000000000",
        "-icount",
        "shift=0,sleep=off",
    ]);
    let mut session = Session::start(qemu.args(["-rtc", "clock=vm"]));
    let output = session.finish(0);
    let (sgi, round_trip) = if platform.gic == 2 { (3, 47) } else { (2, 42) };
    for (name, value) in [
        ("entry", 8),
        ("device_latency", 3),
        ("device_round_trip", round_trip),
        ("timer_latency", 1),
        ("timer_round_trip", round_trip),
        ("alternating_latency", 3),
        ("distributor_read", 2),
        ("sgi_latency", sgi),
        ("priority_misplaced", 0),
    ] {
        assert_eq!(figure(&output, name), value, "{name}");
    }
}

fn actor_acts(platform: Platform) {
    let mut qemu = platform.bare(&test_guest("actor-high"));
    let steps = "describe; say ready; key; store 0x50000000; load 0x50000000";
    let mut session = Session::start(qemu.args(["-m", "1G", "-append", steps]));
    session.expect("cpus 1, ram 0x40000000 + 0x40000000, psci 1.1");
    session.expect("running in the MiB at 0x60000000\nready\n");
    session.send("k");
    session.expect("key k\nloaded 0xbad\ndone\n");
    session.finish(0);
}

on_platforms!(
    [gicv2, gicv3]:
    probe_keeps_its_yardstick,
    actor_acts
);
on_platforms!([gicv2, gicv3, riscv]: control_loop_follows_its_clock);

#[test]
fn linux_runs_its_command_and_a_shell() {
    let mut qemu = Platform::GICV3.bare(&builtin("linux/Image"));
    qemu.args(["-smp", "2", "-m", "256M", "-initrd"])
        .arg(builtin("linux/initrd.cpio"));
    let mut session = Session::start(qemu.args(["-append", r#"quiet septum.run="expr 6 + 36""#]));
    session.expect("is up; CPUs: 2\n42\n");
    session.expect("linux# ");
    assert!(
        session
            .shell("septum-shm read none 0")
            .contains("no shared memory is called none")
    );
    session.send("poweroff\n");
    session.finish(0);
}

//! Partitions with their own RISC-V firmware. `tests/firmware` has the hostile one, `rogue`, and
//! the guest that provokes it, `warden`.

mod confidential;
mod hostile;
mod mistakes;

use septum_tests::{Platform, Session, on_platforms, repository};

use crate::figures::{RISCV_PROBE, Table};

on_platforms!([riscv, icicle, riscv_restless]: rtos_alone);
on_platforms!([riscv, aia, icicle, riscv_restless]: u_boot_on_opensbi, harts_stop_and_suspend_on_opensbi);

/// A partition with firmware, and with `more` in it.
fn partition(name: &str, attributes: &str, firmware: &str, more: &str) -> String {
    format!(r#"<partition name="{name}" {attributes}><firmware {firmware}/>{more}</partition>"#)
}

fn warden(steps: &str) -> String {
    format!(r#"<kernel path="warden.elf" cmdline="{steps}"/>"#)
}

const OPENSBI: &str = r#"path="builtin:opensbi""#;

/// Sees that Linux runs on OpenSBI, takes its second hart away and back, and powers it off.
fn use_linux(session: &mut Session) {
    session.see("[linux] OpenSBI v1.");
    session.expect("is up; CPUs: 2");
    session.expect("linux# ");
    let log = session.shell("dmesg | grep -i -e 'SBI impl' -e overlap");
    assert!(
        log.contains("SBI implementation ID=0x1 ") && !log.contains("OVERLAP"),
        "{log}"
    );
    for online in [0, 1] {
        session.shell(&format!(
            "echo {online} >/sys/devices/system/cpu/cpu1/online"
        ));
        let count = session.shell("echo cpus=$(grep -c ^processor /proc/cpuinfo)");
        assert!(count.contains(&format!("cpus={}", online + 1)), "{count}");
    }
    let sum = session.shell("taskset 2 awk 'BEGIN { print 4000.5 + 241.5 }'");
    assert!(sum.contains("4242"), "{sum}");
    session.send("poweroff\n");
    session.expect("[septum] linux: powered off");
}

#[test]
fn the_example_runs_three_kinds_of_firmware() {
    let example = repository("examples/firmware.xml");
    let mut session = Session::start(&mut Platform::RISCV.septum_run(&example));
    session.see("[rtos] rtos: the tick has preempted two tasks");
    session.see("[control] RustSBI 0.4");
    use_linux(&mut session);
    session.console('1');
    session.send(" ");
    crate::await_alarms(&mut session);
    session.send("q");
    session.expect("[septum] control: powered off");
    session.console('0');
    session.send("q");
    session.expect("[septum] rtos: powered off");
    session.finish(0);
}

#[test]
fn linux_on_opensbi_on_the_icicle_beside_a_guest_with_no_firmware() {
    let linux = r#"<kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/>"#;
    let victim = partition("linux", r#"cpus="2-3" memory="256MiB""#, OPENSBI, linux);
    let mut session = Platform::ICICLE.boot(&(victim + &crate::actor("plain", 0, "describe")));
    session.see("[septum] plain: powered off");
    use_linux(&mut session);
    session.finish(0);
}

fn u_boot_on_opensbi(platform: Platform) {
    let u_boot = r#"<kernel path="builtin:u-boot"/>"#;
    let system = partition("u-boot", r#"cpus="1" memory="128MiB""#, OPENSBI, u_boot);
    let mut session = platform.boot(&system);
    session.expect("[u-boot] OpenSBI v1.");
    session.expect("[u-boot] U-Boot 20");
    session.expect("Hit any key");
    session.send("\n");
    session.expect("=> ");
    session.send("sbi\n");
    session.expect("OpenSBI 1.");
    session.expect("=> ");
    session.send("poweroff\n");
    session.expect("[septum] u-boot: powered off");
    session.finish(0);
}

/// The harts have a gap between them, and the CLINT must still number them as the board does.
fn harts_stop_and_suspend_on_opensbi(platform: Platform) {
    let attributes = r#"cpus="1,3" memory="8MiB""#;
    let output = (platform.boot(&partition("p", attributes, OPENSBI, &warden("harts")))).finish(0);
    assert!(output.contains("[p] warden on SBI implementation Ok(1)"));
    assert!(output.contains("[p] harts: started 5 times; suspended: [0, 0]"));
}

#[test]
fn rustsbi_runs_on_the_highest_harts() {
    let (platform, rustsbi) = (Platform::RISCV, r#"path="builtin:rustsbi""#);
    let attributes = r#"cpus="8,31" memory="8MiB""#;
    let project = platform.project(&partition("p", attributes, rustsbi, &warden("harts")));
    let board = crate::imported::board_of_qemu(platform, &project, 32);
    let mut run = Platform { board, ..platform }.septum_run(&project.path("system.xml"));
    let output = Session::start(&mut run).finish(0);
    assert!(output.contains("[p] harts: started 5 times"), "{output}");
}

fn rtos_alone(platform: Platform) {
    // The Icicle has no clock, so there the line of its own device is the UART's.
    let device = if platform.is_icicle() {
        ""
    } else {
        r#"<device name="rtc0"/>"#
    };
    let rtos = |more| {
        partition(
            "rtos",
            r#"cpus="1" memory="4MiB""#,
            r#"path="builtin:rtos""#,
            more,
        )
    };
    let steps = "key; write mail 0 29; ring mail; wait mail; read mail 8";
    let mut session = platform.boot(&format!(
        r#"{}{}<shared_memory name="mail" size="4KiB" cached="false">
             <member partition="client"/><member partition="rtos"/>
           </shared_memory>"#,
        crate::actor("client", 0, steps),
        rtos(device),
    ));
    session.see(&format!(
        "[rtos] rtos: in M-mode on hart {}",
        platform.core(1)
    ));
    session.see("[rtos] rtos: stopped a U-mode task: cause 7, at the kernel's data");
    session.see("[rtos] rtos: the tick has preempted two tasks");
    if !platform.is_icicle() {
        session.see("[rtos] rtos: the clock's alarm has interrupted");
    }
    session.console('0');
    session.send("k");
    session.expect("read 0x2a");
    session.expect("[septum] client: powered off");
    session.console('1');
    session.send("s");
    let interrupts = session.number_after(" ticks, ");
    assert_eq!(interrupts, if platform.is_icicle() { 2 } else { 3 });
    session.send("r");
    session.expect("[septum] rtos: reset itself");
    session.expect("rtos: the tick has preempted two tasks");
    session.send("q");
    session.finish(0);

    let mut session = platform.boot(&rtos(r#"<device name="uart0"/>"#));
    session.expect("rtos: the tick has preempted two tasks");
    session.send("s");
    assert_eq!(session.number_after(" ticks, "), 1);
    session.send("q");
    session.finish(0);
}

#[test]
fn the_enclave_example_keeps_its_pin() {
    let example = repository("examples/enclave.xml");
    let mut session = Session::start(&mut Platform::RISCV.septum_run(&example));
    for line in [
        "created enclave 0; the guest can read it: false",
        "1234 is wrong",
        "2468 is right",
        "2468 is one guess too many",
        "destroyed; the guest can read it: true, and finds 0 bytes",
    ] {
        session.expect(line);
    }
    session.finish(0);
}

#[test]
fn calls_and_the_boot_of_linux_are_within_their_budgets() {
    let table = Table::measure(Platform::RISCV, "firmware", &[]);
    table.keeps_its_records(&RISCV_PROBE);
    // The firmware has answered, and not the kernel.
    let [bare, monitored] = table.row("sbi_version");
    assert!(monitored > bare);
}

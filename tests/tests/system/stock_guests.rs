//! Debian's Linux and U-Boot, unmodified.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use septum_tests::{Platform, Session, on_platforms, repository};

/// The folder with a set of Debian's files that only tests need.
pub fn fetch(set: &str) -> PathBuf {
    let mut script = Command::new(repository("scripts/setup-guests"));
    let fetched = script.arg(set).output().unwrap();
    assert!(fetched.status.success(), "{fetched:?}");
    str::from_utf8(&fetched.stdout).unwrap().trim_end().into()
}

/// Adds an archive of programs to an initrd.
pub fn archive<const N: usize>(mut initrd: Vec<u8>, files: [(&str, Vec<u8>); N]) -> Vec<u8> {
    for (path, data) in files {
        let header = cpio::NewcBuilder::new(path).mode(0o100_755);
        let mut entry = header.write(&mut initrd, data.len() as u32);
        entry.write_all(&data).unwrap();
        entry.finish().unwrap();
    }
    cpio::newc::trailer(initrd).unwrap()
}

/// The counts of each core in the line of `/proc/interrupts` that ends in `name`.
#[track_caller]
pub fn interrupts(session: &mut Session, name: &str) -> Vec<u64> {
    let table = session.shell("cat /proc/interrupts");
    let line = table.lines().find(|line| line.trim_end().ends_with(name));
    let (_, counts) = line
        .and_then(|line| line.split_once(':'))
        .expect("no such interrupt");
    counts
        .split_whitespace()
        .map_while(|count| count.parse().ok())
        .collect()
}

fn linux(platform: Platform, delivery: &str) -> Session {
    // On Arm, `health` has a boot of its own for the watchdog.
    let watchdog = if platform.is_riscv() {
        r#"watchdog="3600s""#
    } else {
        ""
    };
    let mut session = platform.boot(&format!(
        r#"<partition name="linux" cpus="1-3" memory="256MiB" delivery="{delivery}" {watchdog}>
             <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests iomem=relaxed"/>
             <device name="rtc0"/>
           </partition>"#
    ));
    session.expect("is up; CPUs: 3");
    session.expect("linux# ");
    let (timer, rtc) = match platform.is_riscv() {
        true => ("riscv-timer", "101000.rtc"),
        false => ("arch_timer", "rtc-pl031"),
    };
    for name in [timer, "Function call interrupts"] {
        let counts = interrupts(&mut session, name);
        assert!(
            counts.len() == 3 && !counts.contains(&0),
            "{name}: {counts:?}"
        );
    }
    // The Goldfish RTC's driver has no `wakealarm`, so this sets an alarm in the past behind its back.
    session.shell(match platform.is_riscv() {
        true => "devmem 0x101010 32 1; devmem 0x101008 32 0",
        false => "echo +1 >/sys/class/rtc/rtc0/wakealarm",
    });
    session.shell(&format!(
        "until grep -q ' 1 .*{rtc}' /proc/interrupts; do sleep 0.2; done"
    ));
    assert_eq!(interrupts(&mut session, rtc).iter().sum::<u64>(), 1);

    for (online, cpus) in [(0, "cpus=2"), (1, "cpus=3")] {
        session.shell(&format!(
            "echo {online} >/sys/devices/system/cpu/cpu2/online"
        ));
        assert!(
            session
                .shell("echo cpus=$(grep -c ^processor /proc/cpuinfo)")
                .contains(cpus)
        );
    }
    if platform.is_riscv() {
        let state = session.shell("cat /sys/class/watchdog/watchdog0/state");
        assert!(state.contains("] active"), "{state}");
    }
    assert!(session.shell("taskset 4 expr 4000 + 242").contains("4242"));
    session
}

fn power_off(mut session: Session) {
    session.send("poweroff\n");
    session.expect("[septum] linux: powered off");
    assert_eq!(session.counts("linux").refused, 0);
    session.finish(0);
}

fn linux_smp_checked_and_rebooted(platform: Platform) {
    let mut session = linux(platform, "checked");
    session.send("reboot\n");
    session.expect("is up; CPUs: 3");
    session.expect("linux# ");
    power_off(session);
}

fn linux_smp_fast(platform: Platform) {
    power_off(linux(platform, "fast"));
}

/// QEMU's newest core. Its own algorithm for pointer authentication is much quicker to emulate.
fn linux_on_the_newest_core(platform: Platform) {
    let body = r#"<partition name="linux" cpus="1-2" memory="256MiB" pmu="true">
                    <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/>
                  </partition>"#;
    let mut session = crate::instructions::boot_on(platform, "max,pauth-impdef=on", body);
    session.expect("linux# ");
    let features = session.shell("grep -m1 Features /proc/cpuinfo");
    for (feature, is_shown) in [
        (" sve2 ", true),
        (" paca ", true),
        (" sme", false),
        (" mte", false),
    ] {
        assert_eq!(features.contains(feature), is_shown, "{feature}");
    }
    let log = session.shell("dmesg | grep -e 'SVE: max' -e perfevents -e hw-breakpoint");
    for part in [
        "256 bytes per vector",
        "7 (0,8000003f) counters",
        "found 6 breakpoint",
    ] {
        assert!(log.contains(part), "{log}");
    }
    power_off(session);
}

on_platforms!([gicv3]: linux_on_the_newest_core);

fn u_boot(platform: Platform) {
    let mut session = match platform.is_riscv() {
        true => platform.boot(
            r#"<partition name="u-boot" cpus="1" memory="128MiB">
                 <kernel path="builtin:u-boot"/>
               </partition>"#,
        ),
        false => Session::start(&mut platform.septum_run(&repository("examples/u-boot.xml"))),
    };
    session.expect("[u-boot] U-Boot 20");
    session.expect("DRAM:  128 MiB");
    session.expect("Hit any key");
    session.send("\n");
    session.expect("=> ");
    session.send("setexpr sum 0x4000 + 0x242; echo sum=$sum\n");
    session.expect("sum=4242");
    session.expect("=> ");
    session.send("poweroff\n");
    session.expect("[septum] u-boot: powered off");
    session.finish(0);
}

// Linux is slow to boot, so each GIC takes one delivery. `demo` boots it `checked` on both.
on_platforms!([gicv2, sel4, riscv]: linux_smp_checked_and_rebooted);
on_platforms!([gicv3, sel4]: linux_smp_fast);
on_platforms!([gicv2, gicv3, sel4, riscv]: u_boot);

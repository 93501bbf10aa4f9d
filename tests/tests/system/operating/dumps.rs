//! Core files, as GDB reads them.

use std::path::Path;
use std::process::Command;

use septum_tests::{Platform, Session, on_platforms};

use super::{Works, patient};

/// What GDB prints for some commands, with the symbols of `program` if there is one.
pub fn examine(program: Option<&Path>, core: &Path, commands: &[&str]) -> String {
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-batch", "-nx"])
        .args(program)
        .arg("-c")
        .arg(core);
    Session::start(gdb.args(commands.iter().flat_map(|it| ["-ex", it]))).finish(0)
}

fn gdb_shows_every_vcpu_and_the_ram_of_the_fault(platform: Platform) {
    let attributes = r#"dump="true" on_fault="restart""#;
    let works = Works::new(
        platform,
        &patient(platform, "0-1", attributes, "second; key; crash", ""),
    );
    let mut session = works.boot(&["--log-dir", "logs"]);
    session.expect("is up");
    session.send("k");
    session.expect("[septum] victim: fault: stray write");
    // The new life has zeroed the RAM.
    assert!(session.expect("is up").contains("=0x5eed1e55"));
    session.console('x');
    assert!(
        session
            .finish(1)
            .contains("the last fault of `victim` is in logs/victim.core")
    );

    let (program, core) = (
        platform.test_guests().join("patient.elf"),
        works.project.path("logs/victim.core"),
    );
    let commands = [
        "set language c",
        "x/gx &LAST_WORDS",
        "thread apply 1 2 backtrace",
    ];
    let mut rest = &*examine(Some(&program), &core, &commands);
    for text in [
        "SIGSEGV",
        "0x000000005eed1e55",
        "innermost",
        "middle",
        "main",
        "Thread 2",
        "keep_busy",
    ] {
        rest = rest
            .split_once(text)
            .unwrap_or_else(|| panic!("no {text} in {rest}"))
            .1;
    }

    // A run without a fault leaves none.
    let mut session = works.boot(&["--log-dir", "logs"]);
    session.expect("is up");
    session.console('x');
    session.finish(0);
    assert!(!core.exists());
}

/// Its pc and its stack are virtual addresses, which only its own page tables explain.
fn a_linux_that_hangs_is_dumped_with_its_mappings(platform: Platform) {
    let project = platform.project(
        r#"<partition name="linux" cpus="0" memory="128MiB" watchdog="20s" dump="true">
             <kernel path="builtin:linux" cmdline='quiet cryptomgr.notests septum.run="killall -STOP watchdog"'/>
           </partition>"#,
    );
    let (logs, core) = (project.path("logs"), project.path("logs/linux.core"));
    let mut run = platform.septum_run(&project.path("system.xml"));
    let mut session = Session::start(run.args(platform.virtual_time()).arg("--log-dir").arg(logs));
    session.expect("fault: watchdog expired, vCPU 0, pc 0xffff");
    session.finish(1);
    let shown = examine(None, &core, &["x/3i $pc-8", "x/gx $sp"]);
    assert!(
        shown.contains("wfi") && !shown.contains("Cannot access"),
        "{shown}"
    );
}

on_platforms!([gicv2, gicv3, portable, sel4, riscv]: gdb_shows_every_vcpu_and_the_ram_of_the_fault);
on_platforms!([gicv2, riscv]: a_linux_that_hangs_is_dumped_with_its_mappings);

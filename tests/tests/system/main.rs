//! Whole systems, booted in QEMU.

mod arm_chips;
mod audit;
mod bare;
mod bench;
mod boards;
mod boot_loaders;
mod bounds;
mod bystander;
mod cache;
mod calls;
mod console;
mod demo;
mod differential;
mod direct;
mod dma;
mod drivers;
mod expand;
mod figures;
mod firmware;
mod floods;
mod gic;
mod health;
mod hostile_text;
mod hostile_vmm;
mod imported;
mod instructions;
mod launch;
mod limits;
mod loading;
mod manual;
mod messages;
mod mpu;
mod omissions;
mod operating;
mod other_states;
mod pci;
mod plain;
mod real_time;
mod released;
mod riscv;
mod rtos;
mod run;
mod schedule;
mod sel4;
mod sel4_bench;
mod shared_devices;
mod shared_memory;
mod speed;
mod stock_guests;
mod stray_access;
mod trace;
mod trial;
mod user_pd;
mod zcu102;

use std::time::Duration;

use septum_tests::{Platform, Session};

/// Where Cargo builds the users' projects of these tests, so that they share their macros' crates.
/// In Septum's own folder, their flags would make Cargo compile Septum's programs again.
const PROJECTS_TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/projects");

/// A partition in which the `actor` guest acts out `steps`.
fn actor(name: &str, cpu: u32, steps: &str) -> String {
    format!(
        r#"<partition name="{name}" cpus="{cpu}" memory="16MiB">
             <kernel path="actor.elf" cmdline="{steps}"/>
           </partition>"#
    )
}

/// The same, with its RAM where the board's starts. On RISC-V only one partition can have that.
fn actor_at_ram_start(platform: Platform, name: &str, cpu: u32, steps: &str) -> String {
    let attribute = format!(r#"ram_base="{:#x}" memory="#, platform.ram());
    actor(name, cpu, steps).replace("memory=", &attribute)
}

/// A copy of a project's board file with some text replaced, as an argument for `--board`.
fn edited_board(
    platform: Platform,
    project: &septum_tests::Project,
    edits: &[(&str, &str)],
) -> Platform {
    let file = septum_tests::repository(&format!("boards/{}.toml", platform.board));
    let mut text = std::fs::read_to_string(file).unwrap();
    for (old, new) in edits {
        assert!(text.contains(old), "the board file has no {old:?}");
        text = text.replace(old, new);
    }
    let path = project.write("board.toml", &text).display().to_string();
    let board = path.leak();
    Platform { board, ..platform }
}

/// How the addresses of a test guest's code start, in such RAM.
fn code_prefix(platform: Platform) -> String {
    format!("{:#x}", (platform.ram() >> 20) + 2)
}

/// The value of one of the probe's figures.
#[track_caller]
fn figure(output: &str, name: &str) -> u64 {
    let value = output
        .split_once(&format!("probe {name} "))
        .and_then(|(_, rest)| rest.lines().next());
    value
        .and_then(|value| value.parse().ok())
        .unwrap_or_else(|| panic!("no figure for {name}"))
}

/// Asks the control loop for reports until the real-time clock has interrupted it twice, which
/// shows that the line works again after its first end of interrupt.
#[track_caller]
fn await_alarms(session: &mut Session) {
    for _ in 0..300 {
        if session.number_after("alarms ") >= 2 {
            return;
        }
        std::thread::sleep(Duration::from_millis(200));
        session.send(" ");
    }
    panic!("the real-time clock does not interrupt the control loop");
}

//! Guests in C: FreeRTOS with its own ports, and the project that `septum new` starts.

use std::fs;
use std::process::Command;

use septum_tests::{Platform, Session, built, on_platforms, repository};

fn shows_its_tasks(session: &mut Session) {
    session.expect("FreeRTOS V11.");
    session.expect("two tasks have shared the core\n");
    session.expect("the queue's messages add up to 210\n");
    session.expect("the clock's interrupt has woken a task\n");
}

fn runs_example(platform: Platform, name: &str, delivery: &str) {
    let example = fs::read_to_string(repository(&format!("examples/{name}.xml"))).unwrap();
    let partition =
        &example[example.find("<partition").unwrap()..example.find("</system").unwrap()];
    let partition = (partition.replace(r#" delivery="fast""#, ""))
        .replace("critical=", &format!(r#"delivery="{delivery}" critical="#))
        .replace("../target", &repository("target").display().to_string());
    let mut session = platform.boot(&partition);
    shows_its_tasks(&mut session);
    assert!(session.finish(0).contains("refused 0"));
}

fn freertos_checked(platform: Platform) {
    runs_example(platform, "freertos", "checked");
}

fn freertos_fast(platform: Platform) {
    runs_example(platform, "freertos", "fast");
}

fn freertos_direct(platform: Platform) {
    runs_example(platform, "freertos", "direct");
}

fn freertos_in_m_mode(platform: Platform) {
    for delivery in ["direct", "checked"] {
        runs_example(platform, "freertos-riscv", delivery);
    }
}

#[test]
fn freertos_on_bare_qemu() {
    let arm = Platform::GICV2.bare(&built("examples/freertos-aarch64.elf"));
    let mut riscv = Platform::RISCV.bare(&built("examples/freertos-riscv64.elf"));
    riscv.args(["-bios", "none", "-smp", "1"]);
    for mut qemu in [arm, riscv] {
        // Bare QEMU has no firmware for the Arm guest's last call, so the run does not end by itself.
        shows_its_tasks(&mut Session::start(&mut qemu));
    }
}

#[test]
fn a_new_project_in_c_runs_on_arm_and_riscv_boards() {
    let septum = built("release/septum");
    for board in [
        "qemu_virt_aarch64",
        "qemu_virt_aarch64_gicv3",
        "zcu102",
        "qemu_virt_riscv64",
        "icicle",
    ] {
        let folder = tempfile::TempDir::with_prefix("où l'on ").unwrap();
        let script =
            r#"PATH=${0%/*}:$PATH; septum new mine --lang c --board "$1"; make -C mine run"#;
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).arg(&septum).arg(board);
        let mut session =
            Session::start(shell.current_dir(folder.path()).env_remove("SEPTUM_HOME"));
        session.expect("[hello] Hello from a guest in C, with a device tree of ");
        let output = session.finish(0);
        assert!(
            !output.contains("warning") && !output.contains(" 0 bytes"),
            "{output}"
        );
    }
}

on_platforms!([gicv2, portable, sel4]: freertos_checked, freertos_fast);
on_platforms!([gicv2]: freertos_direct);
on_platforms!([riscv]: freertos_in_m_mode);

//! `septum expand -o`, with the PDs that are installed.

use std::fs;
use std::process::Command;

use septum_tests::{Platform, Session, built, repository, sdk};
use tempfile::TempDir;

use crate::demo;

/// Expands the default system, with no SDK.
fn expand() -> TempDir {
    let out = TempDir::new().unwrap();
    let mut septum = Platform::GICV2.septum("expand", &repository("system.xml"));
    septum.env_remove("MICROKIT_SDK").arg("-o").arg(out.path());
    Session::start(&mut septum).finish(0);
    out
}

#[test]
fn the_folder_holds_the_embedded_kernels_own_pds() {
    let out = expand();
    for pd in ["irq-broker.elf", "vmm.elf", "health.elf", "console.elf"] {
        let installed = fs::read(built(&format!("lib/septum/aarch64/{pd}"))).unwrap();
        assert!(
            fs::read(out.path().join(pd)).unwrap() == installed,
            "{pd} differs"
        );
    }
    for file in ["control.dtb", "linux.dtb", "septum.h"] {
        assert!(out.path().join(file).is_file(), "{file} is missing");
    }
}

#[test]
#[cfg_attr(not(microkit_sdk), ignore = "MICROKIT_SDK is not set")]
fn the_stock_tool_builds_the_folder_and_sel4_boots_it() {
    let out = expand();
    let mut microkit = Command::new(sdk().join("bin/microkit"));
    microkit
        .current_dir(out.path())
        .env("MICROKIT_SDK", sdk())
        .args(["system.system", "--search-path", "."])
        .args(["--board", "qemu_virt_aarch64", "--config", "smp-release"]);
    Session::start(&mut microkit).finish(0);

    let mut qemu = Command::new("qemu-system-aarch64");
    qemu.current_dir(out.path())
        .args(["-M", "virt,virtualization=on", "-cpu", "cortex-a53"])
        .args(["-smp", "4", "-m", "2G", "-nic", "none", "-display", "none"])
        .args(["-monitor", "none", "-serial", "stdio", "-device"])
        .arg("loader,file=loader.img,addr=0x70000000,cpu-num=0");
    demo::comes_up(&mut Session::start(&mut qemu));
}

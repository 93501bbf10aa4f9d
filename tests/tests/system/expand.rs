//! `septum expand -o`, with the PDs that are installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use septum_tests::{Platform, Session, built, repository, sdk};
use tempfile::TempDir;

use crate::actor;

/// Expands a system, with no SDK.
fn expand(file: &Path, arguments: &[&str]) -> TempDir {
    let out = TempDir::new().unwrap();
    let mut septum = Platform::GICV2.septum("expand", file);
    septum.env_remove("MICROKIT_SDK").arg("-o").arg(out.path());
    Session::start(septum.args(arguments)).finish(0);
    out
}

#[test]
fn the_folder_holds_the_embedded_kernels_own_pds() {
    let out = expand(&repository("system.xml"), &[]);
    for path in [
        "portable/irq-broker.elf",
        "vmm.elf",
        "health.elf",
        "console.elf",
    ] {
        let installed = fs::read(built(&format!("lib/septum/aarch64/{path}"))).unwrap();
        let pd = path.trim_start_matches("portable/");
        assert!(
            fs::read(out.path().join(pd)).unwrap() == installed,
            "{pd} differs"
        );
    }
    for file in ["control.dtb", "linux.dtb", "septum.h"] {
        assert!(out.path().join(file).is_file(), "{file} is missing");
    }
}

/// Leaves `loader.img` in `out`.
fn build_with_stock_tool(out: &TempDir, config: &str) {
    let mut microkit = Command::new(sdk().join("bin/microkit"));
    microkit
        .current_dir(out.path())
        .env("MICROKIT_SDK", sdk())
        .args(["system.system", "--search-path", "."])
        .args(["--board", "qemu_virt_aarch64", "--config", config]);
    Session::start(&mut microkit).finish(0);
    assert!(out.path().join("loader.img").is_file());
}

#[test]
#[cfg_attr(not(microkit_sdk), ignore = "MICROKIT_SDK is not set")]
fn the_stock_tool_builds_the_default_system() {
    build_with_stock_tool(&expand(&repository("system.xml"), &[]), "smp-release");
}

#[test]
#[cfg_attr(not(microkit_sdk), ignore = "MICROKIT_SDK is not set")]
fn the_stock_tools_image_boots_without_septum() {
    let project = Platform::SEL4.project(&actor("a", 0, "say hello"));
    let out = expand(&project.path("system.xml"), Platform::SEL4.one_core());
    build_with_stock_tool(&out, "release");

    let mut qemu = Command::new("qemu-system-aarch64");
    qemu.current_dir(out.path())
        .args(["-M", "virt,virtualization=on", "-cpu", "cortex-a53"])
        .args(["-m", "2G", "-nic", "none", "-display", "none"])
        .args(["-monitor", "none", "-serial", "stdio", "-device"])
        .arg("loader,file=loader.img,addr=0x70000000,cpu-num=0");
    assert!(Session::start(&mut qemu).finish(0).contains("[a] hello"));
}

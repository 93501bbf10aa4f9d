//! What `septum build` writes, started as the real boards' loaders start it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use septum_tests::{Platform, Project, Session, builtin, on_platforms, repository};

use crate::actor;

fn build(platform: Platform, project: &Project, arguments: &[&str]) -> PathBuf {
    let image = project.path("septum.img");
    let mut septum = platform.septum("build", &project.path("system.xml"));
    Session::start(septum.args(arguments).arg("-o").arg(&image)).finish(0);
    image
}

/// The caller says which serial port is on standard input and output.
fn qemu(program: &str, machine: &str, file: &Path, address: u64) -> Command {
    let loader = format!(
        "loader,file={},addr={address:#x},force-raw=on",
        file.display()
    );
    let mut qemu = Command::new(program);
    qemu.args([
        "-M", machine, "-m", "2G", "-nic", "none", "-display", "none",
    ])
    .args(["-monitor", "none", "-device", &loader]);
    qemu
}

/// Debian has no U-Boot for the ZCU102, so this is its U-Boot for `virt`, with the same `booti`.
fn booti_moves_the_image_and_enters_it_at_el2(platform: Platform) {
    let project = platform.project(&actor("a", 0, "say booted"));
    let board = fs::read_to_string(repository("boards/qemu_virt_aarch64.toml")).unwrap();
    let board = project.write("board.toml", &format!("loader = \"u-boot\"\n{board}"));
    let board = board.display().to_string().leak();
    let image = build(
        Platform { board, ..platform },
        &project,
        platform.one_core(),
    );

    let mut qemu = qemu(
        "qemu-system-aarch64",
        "virt,virtualization=on",
        &image,
        0x5000_0000,
    );
    qemu.args([
        "-cpu",
        "cortex-a53",
        "-smp",
        "2",
        "-serial",
        "stdio",
        "-bios",
    ]);
    let mut session = Session::start(qemu.arg(builtin("u-boot.bin")));
    session.expect("Hit any key");
    session.send(" ");
    session.expect("=> ");
    session.send("booti 0x50000000 - ${fdtcontroladdr}\n");
    session.expect("Moving Image");
    session.expect("[a] booted");
    session.finish(0);
}

on_platforms!([gicv2, sel4]: booti_moves_the_image_and_enters_it_at_el2);

#[test]
fn a_payload_that_a_stock_hss_would_refuse_gets_a_note() {
    let platform = Platform::ICICLE;
    for (size, is_too_long) in [(0x1000, false), (0x20_0000, true)] {
        let project = platform.project(&actor("a", 0, "").replace("actor.elf", "flat.bin"));
        project.write("flat.bin", &"x".repeat(size));
        let mut septum = platform.septum("build", &project.path("system.xml"));
        let output = Session::start(septum.arg("-o").arg(project.path("payload"))).finish(0);
        assert_eq!(output.contains("at most 2"), is_too_long, "{output}");
    }
}

/// Does what the payload's header asks of the loader, which QEMU cannot run. Hart 0 never comes.
#[test]
fn the_icicles_payload_starts_on_the_u54s_alone() {
    let platform = Platform::ICICLE;
    let project = platform.project(&actor("a", 2, "say booted"));
    let file = fs::read_to_string(project.path("system.xml")).unwrap();
    project.write(
        "system.xml",
        &file.replace("<system", "<system console='uart1'"),
    );
    let payload = fs::read(build(platform, &project, &[])).unwrap();
    let word = |at: usize| u64::from_le_bytes(*payload[at..].first_chunk().unwrap());
    assert_eq!((word(0), word(1480)), (0x1_b007_c0de, payload.len() as u64));
    let [owner, from, to, size] = [0, 8, 16, 24].map(|field| word(word(24) as usize + field));
    assert_eq!(owner, 1);
    let chunk = project.path("chunk");
    fs::write(&chunk, &payload[from as usize..][..size as usize]).unwrap();

    // Hart 0 sleeps in the on-chip memory where the loader would be: `wfi`, and a jump back to it.
    let mut qemu = qemu("qemu-system-riscv64", "microchip-icicle-kit", &chunk, to);
    qemu.args(["-serial", "null", "-serial", "stdio"])
        .args(["-smp", "5", "-bios", "none", "-device"])
        .arg("loader,addr=0x8000000,data=0xffdff06f10500073,data-len=8")
        .args(["-device", "loader,addr=0x8000000,cpu-num=0"]);
    for hart in 1..=4 {
        let [entry, mode] = [40, 48].map(|field| word(field + 296 * (hart - 1)));
        assert_eq!(mode, 0x4003, "M-mode, without OpenSBI");
        qemu.args(["-device", &format!("loader,addr={entry:#x},cpu-num={hart}")]);
    }
    Session::start(&mut qemu).expect("[a] booted");
}

//! Boards that `septum boards import` has made from QEMU's own device trees.

use std::path::{Path, PathBuf};
use std::process::Command;

use septum_tests::{Platform, Project, Session, built, on_platforms};

use crate::actor;

/// The path of a board file for QEMU's `virt` with so many cores.
pub fn board_of_qemu(platform: Platform, project: &Project, cores: u32) -> &'static str {
    let board = import(project, &tree_of_qemu(platform, project, cores));
    board.display().to_string().leak()
}

fn tree_of_qemu(platform: Platform, project: &Project, cores: u32) -> PathBuf {
    let tree = project.path("qemu.dtb");
    let (program, machine, cpu) = match platform.gic {
        _ if platform.board == Platform::AIA.board => (
            "riscv64",
            "virt,aia=aplic-imsic,aia-guests=2".into(),
            "rv64",
        ),
        0 => ("riscv64", "virt".into(), "rv64"),
        gic => (
            "aarch64",
            format!("virt,virtualization=on,gic-version={gic}"),
            "cortex-a53",
        ),
    };
    let mut qemu = Command::new(format!("qemu-system-{program}"));
    qemu.args(["-M", &format!("{machine},dumpdtb={}", tree.display())])
        .args([
            "-cpu",
            cpu,
            "-smp",
            &cores.to_string(),
            "-m",
            "512M",
            "-nic",
            "none",
            "-display",
            "none",
        ]);
    Session::start(&mut qemu).finish(0);
    tree
}

/// Gives the board file that it makes of `tree`.
fn import(project: &Project, tree: &Path) -> PathBuf {
    let board = project.path("board.toml");
    let mut septum = Command::new(built("release/septum"));
    septum.args(["boards", "import"]).arg(tree);
    Session::start(septum.arg("-o").arg(&board)).finish(0);
    board
}

fn guests_run_on_an_imported_board(platform: Platform) {
    let system = actor("a", 0, "describe; ring s")
        + &actor("b", 1, "wait s")
        + r#"<shared_memory name="s" size="4KiB">
               <member partition="a" perms="rw"/><member partition="b" perms="r"/>
             </shared_memory>"#;
    let project = platform.project(&system);
    let board = board_of_qemu(platform, &project, 3);
    let mut run = Platform { board, ..platform }.septum_run(&project.path("system.xml"));
    let mut session = Session::start(&mut run);
    session.see("[b] s: rung");
    session.finish(0);
}

#[test]
fn an_imsic_with_too_few_pages_has_no_guest_files() {
    let project = Platform::AIA.project("");
    let tree = tree_of_qemu(Platform::AIA, &project, 4);
    let mut put = Command::new("fdtput");
    put.args(["-t", "x"]).arg(&tree);
    put.args([
        "/soc/interrupt-controller@28000000",
        "reg",
        "0",
        "28000000",
        "0",
        "1000",
    ]);
    Session::start(&mut put).finish(0);
    let board = std::fs::read_to_string(import(&project, &tree)).unwrap();
    assert!(board.contains("aia-guests=0"), "{board}");
}

on_platforms!([gicv2, gicv3, riscv, aia]: guests_run_on_an_imported_board);

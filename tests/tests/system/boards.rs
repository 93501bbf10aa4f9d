//! Other people's boards: the device trees of Debian's kernels, and the three boards that are built in from such.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use septum_tests::{Platform, Session, built, on_platforms, repository};

use crate::stock_guests::fetch;

/// A little under the manual's figure, since Debian's trees change.
const LEAST: usize = 950;
/// A tree whose loader fills RAM in is tried with each of these, until one covers no device.
const MEMORIES: [&[&str]; 5] = [
    &[],
    &["--memory", "1GiB"],
    &["--memory", "0x8000_0000:1GiB"],
    &["--memory", "0x4000_0000:1GiB"],
    &["--memory", "0:1GiB"],
];
/// Why a tree may be refused.
const REASONS: [&str; 11] = [
    "lacks the two frames for virtualization",
    "T-Head cores have a CLINT",
    "no PSCI firmware starts it",
    "has no `cpu-release-addr`",
    "`cpus.release` has an address twice",
    "has no `mmu-type`",
    "has no GICv2, GICv3 or PLIC",
    "lists no CLINT",
    "beyond 40 address bits",
    "`interrupt_controller` overlaps `memory`",
    "[private_lines] must be",
];

fn septum(arguments: &[&str], paths: &[&Path]) -> Result<String, String> {
    let mut septum = Command::new(built("release/septum"));
    let output = septum.args(arguments).args(paths).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{paths:?}: {err}"
    );
    if output.status.success() {
        Ok(out)
    } else {
        Err(err)
    }
}

fn import(tree: &Path) -> Result<String, String> {
    let mut tries = MEMORIES
        .iter()
        .map(|memory| septum(&[&["boards", "import"], *memory].concat(), &[tree]));
    let last = tries.find(|it| !it.as_ref().is_err_and(|why| why.contains("--memory")));
    last.expect("no RAM fits")
}

fn trees(folder: &Path) -> Vec<PathBuf> {
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                trees(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn debians_trees_import_and_pass_the_check() {
    let folder = tempfile::tempdir().unwrap();
    let [board, system] = ["board.toml", "system.xml"].map(|name| folder.path().join(name));
    let mut all = ["boards", "riscv64"]
        .map(|set| trees(&fetch(set).join("trees")))
        .concat();
    all.retain(|path| path.extension().is_some_and(|it| it == "dtb"));
    let (mut passed, mut silent, mut refused) = (0, 0, BTreeMap::<_, u32>::new());
    for tree in &all {
        match import(tree) {
            Ok(text) => {
                let core = u32::from(!text.contains("\nids = [0]\n"));
                let guest = "<kernel path='builtin:control-loop'/>";
                std::fs::write(&system, format!("<system><partition name='a' cpus='{core}' memory='16MiB'>{guest}</partition></system>")).unwrap();
                std::fs::write(&board, &text).unwrap();
                septum(&["check", "--board"], &[&board, &system])
                    .unwrap_or_else(|why| panic!("{}: {why}", tree.display()));
                passed += 1;
                silent += u32::from(text.contains("console = \"none\""));
            }
            Err(why) => {
                let reason = REASONS.iter().find(|reason| why.contains(*reason));
                *refused
                    .entry(reason.unwrap_or_else(|| panic!("{why}")))
                    .or_default() += 1;
            }
        }
    }
    println!(
        "{passed} of {} pass, {silent} of them with no console; refused: {refused:#?}",
        all.len()
    );
    assert!(passed >= LEAST, "only {passed} pass");
}

/// A built-in file is cut down and corrected by hand, but no device's place or line is changed.
#[test]
fn the_built_in_boards_agree_with_their_trees() {
    let folder = tempfile::tempdir().unwrap();
    let (trees, versal) = (
        fetch("boards").join("trees"),
        folder.path().join("versal.dtb"),
    );
    let mut qemu = Command::new("qemu-system-aarch64");
    qemu.args([
        "-M",
        &format!("xlnx-versal-virt,dumpdtb={}", versal.display()),
    ]);
    qemu.args([
        "-m", "2G", "-nic", "none", "-display", "none", "-audio", "none", "-kernel",
    ]);
    Session::start(qemu.arg(fetch("boards").join("Image"))).finish(0);
    for (name, tree) in [
        ("raspi4b", trees.join("broadcom/bcm2711-rpi-4-b.dtb")),
        ("imx8mp_evk", trees.join("freescale/imx8mp-evk.dtb")),
        ("versal", versal),
    ] {
        let file = folder.path().join("board.toml");
        std::fs::write(&file, import(&tree).unwrap()).unwrap();
        let [own, imported] =
            [Path::new(name), &file].map(|it| septum(&["boards"], &[it]).unwrap());
        let devices = Vec::from_iter(own.lines().skip_while(|line| *line != "devices"));
        assert!(devices.len() > 10);
        for line in devices {
            assert!(
                imported.lines().any(|other| other == line),
                "{name}: {line}"
            );
        }
    }
}

fn on(board: &'static str) -> Platform {
    Platform {
        board,
        ..Platform::GICV2
    }
}

fn linux_runs_beside_the_control_loop(platform: Platform) {
    let mut text = std::fs::read_to_string(repository("examples/any-board.xml")).unwrap();
    // Debian 12's QEMU has no virtual interrupts on this machine.
    if platform.board == "imx8mp_evk" {
        text = (text.replace(r#" delivery="fast""#, ""))
            .replace(" cpus=", r#" delivery="direct" cpus="#);
    }
    let project = platform.project("");
    let mut session = Session::start(&mut platform.septum_run(&project.write("system.xml", &text)));
    session.see("[control] jitter ");
    session.expect("linux# ");
    assert!(
        session
            .shell("cat /proc/device-tree/model")
            .contains(platform.board)
    );
    session.send("echo b >/proc/sysrq-trigger\n");
    session.expect("linux: restarting");
    session.expect("linux# ");
    session.console('x');
    assert_eq!(session.counts("control").refused, 0);
    assert!(!session.finish(0).contains("control: fault"));
}

#[test]
fn raspi4b() {
    on("raspi4b").run(linux_runs_beside_the_control_loop);
}

#[test]
fn imx8mp_evk() {
    on("imx8mp_evk").run(linux_runs_beside_the_control_loop);
}

#[test]
fn versal() {
    on("versal").run(linux_runs_beside_the_control_loop);
}

/// Debian's kernel for real boards has the driver of this UART built in.
#[test]
fn linux_drives_a_device_of_an_imported_tree() {
    let mut session = on("imx8mp_evk").boot(&format!(
        r#"<partition name="linux" cpus="1" memory="256MiB" delivery="direct">
             <kernel path="{}" cmdline="quiet cryptomgr.notests console=ttymxc0"/><initrd path="{}"/><device name="uart2"/>
           </partition>"#,
        fetch("boards").join("Image").display(),
        built("lib/septum/aarch64/guests/linux/initrd.cpio").display()
    ));
    session.expect("linux# ");
    assert!(
        session
            .shell("grep serial /proc/interrupts")
            .contains("30890000.serial")
    );
    session.send("poweroff -f\n");
    session.finish(0);
}

fn a_board_needs_no_uart(platform: Platform) {
    let project = platform.project(&crate::actor("a", 1, "describe; store 0x50000000"));
    let edits = [("console = \"uart0\"", "console = \"none\"")];
    let mut run =
        crate::edited_board(platform, &project, &edits).septum_run(&project.path("system.xml"));
    let output = Session::start(&mut run).finish(1);
    assert!(
        output.contains("a: fault: stray write at 0x50000000") && !output.contains("[a]"),
        "{output}"
    );
}

on_platforms!([gicv2, riscv]: a_board_needs_no_uart);

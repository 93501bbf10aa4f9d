//! A kernel, a broker or health that could panic does not link. A user's PD still may panic, even
//! when one Cargo call builds all four.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use septum_tests::repository;
use xtask::artefacts::Arch;

/// The four programs, and all that their manifests name.
const PACKAGES: [&str; 8] = [
    "kernel",
    "irq-broker",
    "pds/health",
    "examples/user-pd",
    "pds/runtime",
    "shared-protocols",
    "gic-plic-driver",
    "vmm-per-partition",
];

/// A panic that no optimiser can rule out.
const PANIC: &str = "assert!(core::hint::black_box(true));";

/// A copy of the packages, in a workspace of its own.
struct Workspace {
    arch: Arch,
    root: PathBuf,
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap() {
            let name = entry.unwrap().file_name();
            copy(&from.join(&name), &to.join(name));
        }
    } else {
        fs::write(to, fs::read(from).unwrap()).unwrap();
    }
}

impl Workspace {
    /// Cargo's folder beside it stays, so that other people's crates are compiled only once.
    fn new(arch: Arch) -> Self {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-panics");
        let root = root.join(arch.name()).join("source");
        if root.exists() {
            fs::remove_dir_all(&root).unwrap();
        }
        for path in PACKAGES.into_iter().chain(["Cargo.lock"]) {
            copy(&repository(path), &root.join(path));
        }
        let manifest = fs::read_to_string(repository("Cargo.toml")).unwrap();
        let (before, rest) = manifest.split_once("\nmembers = [").unwrap();
        let (_, after) = rest.split_once(']').unwrap();
        let manifest = format!("{before}\nmembers = {PACKAGES:?}{after}");
        fs::write(root.join("Cargo.toml"), manifest).unwrap();
        Self { arch, root }
    }

    /// Puts the panic at the start of a function.
    fn seed(&self, file: &str, function: &str) {
        let mut text = fs::read_to_string(self.root.join(file)).unwrap();
        let start = text.find(&format!("fn {function}(")).expect(function);
        let body = start + text[start..].find("{\n").unwrap() + 1;
        text.insert_str(body, PANIC);
        fs::write(self.root.join(file), text).unwrap();
    }

    /// Builds the four programs, and returns those that do not link because they could panic.
    fn rejected(&self, features: &str) -> Vec<&'static str> {
        let programs = ["kernel", "irq-broker", "health", "user-pd"];
        let output = Command::new(repository("scripts/cargo-board"))
            .args(["build", "--keep-going", "--features", features])
            .args(programs.map(|program| format!("--package=septum-{program}")))
            .env("BOARD_TARGET", self.arch.target())
            .env("CARGO_TARGET_DIR", self.root.with_file_name("target"))
            .env("CARGO_TERM_COLOR", "never")
            .current_dir(&self.root)
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        let has_failed = |name: &&str| log.contains(&format!("could not compile `septum-{name}`"));
        let failed: Vec<_> = programs.into_iter().filter(has_failed).collect();
        let panics = log.lines().filter(|line| {
            line.contains("undefined symbol: ") && line.contains("a_panic_is_reachable")
        });
        assert_eq!(panics.count(), failed.len(), "{log}");
        assert_eq!(output.status.success(), failed.is_empty(), "{log}");
        failed
    }
}

fn only_a_trusted_program_that_could_panic_is_rejected(arch: Arch) {
    const PLAIN: &str = "bare-metal";
    const TRACED: &str = "bare-metal,septum-irq-broker/trace";
    let workspace = Workspace::new(arch);
    workspace.seed("examples/user-pd/src/main.rs", "notified");
    assert_eq!(workspace.rejected(TRACED), [""; 0]);

    // Only the traced build has this file.
    workspace.seed("irq-broker/src/trace.rs", "record");
    assert_eq!(workspace.rejected(TRACED), ["irq-broker"]);
    assert_eq!(workspace.rejected(PLAIN), [""; 0]);

    workspace.seed("irq-broker/src/broker/requests.rs", "refuse");
    workspace.seed("pds/health/src/partition.rs", "stopped");
    workspace.seed("kernel/core/src/budget.rs", "alarm");
    assert_eq!(
        workspace.rejected(PLAIN),
        ["kernel", "irq-broker", "health"]
    );
}

#[test]
fn a_panic_fails_the_link_on_arm() {
    only_a_trusted_program_that_could_panic_is_rejected(Arch::Arm);
}

#[test]
fn a_panic_fails_the_link_on_riscv() {
    only_a_trusted_program_that_could_panic_is_rejected(Arch::Riscv);
}

//! A machine that is new to Septum: `doctor`, completions, and the first use after `cargo install`.

use std::fs;
use std::process::Command;

use crate::{Project, Run, partition};

impl Project {
    /// Runs a shell's script. Programs are put in place so, since a file that this process has had
    /// open for writing may be busy when another thread forks.
    fn shell(&self, script: &str) -> Run {
        let mut shell = Command::new("bash");
        shell.args(["-ec", script, env!("CARGO_BIN_EXE_septum")]);
        self.run(
            shell
                .env_remove("SEPTUM_HOME")
                .env("XDG_CACHE_HOME", self.path("my cache")),
        )
    }

    fn program(&self, name: &str, script: &str) {
        self.write("draft", format!("#!/bin/sh\n{script}\n"));
        (self.shell(&format!("install -D draft path/{name}"))).passes();
    }
}

#[test]
fn doctor_names_what_is_missing() {
    let project = Project::new();
    let doctor = || project.shell(r#"SEPTUM_HOME=home PATH=$PWD/path "$0" doctor"#);
    let qemu = |version| {
        let script = format!("echo QEMU emulator version {version}");
        project.program("qemu-system-aarch64", &script);
    };
    let out = doctor().fails_with(&["needs: qemu-system-aarch64"]).out;
    assert!(out.contains("install device-tree-compiler"), "{out}");
    qemu("7.2.1");
    assert!(
        doctor()
            .fails_with(&["qemu-system-aarch64"])
            .out
            .contains("too old")
    );
    qemu("10.0.2");
    doctor().passes();
    fs::remove_file(project.path("home/aarch64/vmm.elf")).unwrap();
    assert!(
        doctor()
            .fails_with(&["kernel and PDs"])
            .out
            .contains("lacks vmm.elf")
    );
}

#[test]
fn bash_completes_commands_and_options() {
    let complete = |words: &str| {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _septum septum "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Project::new().shell(&script).passes().out
    };
    assert_eq!(complete("septum doc"), "doctor\n");
    assert!(!complete("septum ''").contains("tether"));
    assert_eq!(complete("septum run --unt"), "--until\n");
    assert_eq!(complete("septum run --kernel s"), "sel4\n");
}

/// `make` is a stand-in, so this shows where it is run and what becomes of its results.
#[test]
fn a_command_on_its_own_builds_the_rest_once() {
    let project = Project::new();
    project.system(&partition("a", "0", "", ""));
    (project.shell(r#"install -D "$0" cargo/bin/septum"#)).passes();
    let build = || {
        project
            .shell("PROJECT=$PWD PATH=$PWD/path:$PATH cargo/bin/septum build system.xml -o image")
    };
    project.program("make", "echo no linker; exit 2");
    build().fails_with(&["no linker", "cannot build the kernel"]);
    project.program(
        "make",
        r#"test -f kernel/Cargo.toml && echo "$@" && mkdir -p target/lib/septum/crates &&
           cp -R "$PROJECT/home/aarch64" target/lib/septum"#,
    );
    assert!(build().passes().err.contains("lib ARCH=aarch64"));
    assert!(!build().passes().err.contains("ARCH"));
}

#[test]
fn new_leaves_a_folder_with_files_alone() {
    let project = Project::new();
    project.write("mine/system.xml", "mine");
    project
        .septum(&["new", "mine"])
        .fails_with(&["not an empty folder"]);
    assert_eq!(project.read("mine/system.xml"), b"mine");
    project
        .septum(&["new", "other"])
        .fails_with(&["is missing"]);
    assert!(!project.path("other").exists());
}

#[test]
fn setup_looks_for_the_files_of_the_board_that_it_is_given() {
    let project = Project::new();
    fs::remove_file(project.path("home/aarch64/kernel-gicv3.elf")).unwrap();
    let setup = |board| project.septum(&["setup", "--board", board]).err;
    assert!(setup("qemu_virt_aarch64_gicv3").contains("kernel-gicv3.elf"));
    assert!(!setup("qemu_virt_aarch64").contains("kernel-gicv3.elf"));
}

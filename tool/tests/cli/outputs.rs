//! What the command writes: never over an input, and never in part.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::{Project, ROOT, Run, partition};

const OVERLAY: &str = "/dts-v1/; /plugin/;\n/include/ \"part.dtsi\"\n/include/ \"my part\"\n";

/// A project with an input of each kind.
fn project() -> Project {
    let project = Project::new();
    let board = fs::read(format!("{ROOT}/boards/qemu_virt_aarch64.toml")).unwrap();
    project.write("board.toml", board);
    project.write("vmm.elf", project.read("pd.elf"));
    for name in ["rd", "data", "system.script", "other.script"] {
        project.write(name, "# text");
    }
    project.write("extra.dtso", OVERLAY);
    project.write("part.dtsi", "&{/} { x = <1>; };");
    project.write("my part", "&{/} { y = <1>; };");
    let children = "<initrd path='rd'/><vmm path='vmm.elf'/><overlay path='extra.dtso'/>";
    let system = format!(
        "<system board='board.toml' measure='true'>{}<memory_region name='m' prefill_path='data'/>
         <protection_domain name='p' cpu='3'><program_image path='pd.elf'/><map mr='m' vaddr='0x20000000'/>
         </protection_domain></system>",
        partition("a", "0", "", children)
    );
    project.write("system.xml", system);
    fs::create_dir(project.path("tmp")).unwrap();
    project.line("build system.xml -o image").passes();
    project
}

impl Project {
    /// The command, with `line` after it, run by a shell that has first done `before`.
    fn command(&self, before: &str, line: &str) -> Command {
        // Under `nohup`, the command would inherit a signal that is ignored.
        let mut shell = Command::new("env");
        shell.args(["--default-signal", "sh"]);
        let script = format!(r#"{before} exec "$0" {line}"#);
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_septum")]);
        shell.env("SEPTUM_HOME", self.path("home"));
        shell.env("TMPDIR", self.path("tmp"));
        shell.current_dir(self.path(""));
        shell
    }

    fn line(&self, line: &str) -> Run {
        self.run(&mut self.command("", line))
    }

    /// Every file and folder, with what a file holds.
    fn everything(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut all, mut waiting) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(path) = waiting.pop() {
            let entries = fs::read_dir(&path).into_iter().flatten();
            waiting.extend(entries.map(|entry| entry.unwrap().path()));
            let bytes = path.is_file().then(|| fs::read(&path).unwrap());
            all.insert(path, bytes.unwrap_or_default());
        }
        all
    }

    /// Checks that `line` is refused, and changes nothing.
    #[track_caller]
    fn spares(&self, line: &str) {
        let before = self.everything();
        self.line(line).fails_with(&["would overwrite the input"]);
        assert!(self.everything() == before, "{line}");
    }
}

#[test]
fn no_output_takes_the_place_of_an_input() {
    let project = project();
    for input in [
        "system.xml",
        "board.toml",
        "g.bin",
        "rd",
        "vmm.elf",
        "pd.elf",
        "data",
        "extra.dtso",
        "part.dtsi",
        "'my part'",
        "system.key",
        "system.pub",
        "system.script",
        "home/aarch64/health.elf",
        "home/aarch64/kernel-gicv2.elf",
    ] {
        project.spares(&format!("build system.xml -o {input}"));
        project.spares(&format!("map system.xml -o {input}"));
    }
    symlink("g.bin", project.path("soft")).unwrap();
    fs::hard_link(project.path("g.bin"), project.path("hard")).unwrap();
    for name in [
        "soft",
        "hard",
        "home/../g.bin",
        "$PWD/g.bin",
        "/dev/stdout >>g.bin",
    ] {
        project.spares(&format!("build system.xml -o {name}"));
    }
    project.write("my.pem", project.read("system.key"));
    project.spares("build system.xml --key my.pem -o my.pem");
    project.spares("bench size --board board.toml --chart board.toml");
    for name in ["irq-broker", "kernel-gicv2"] {
        let program = project.read(&format!("home/aarch64/{name}.elf"));
        project.write(&format!("home/aarch64/traced/{name}.elf"), program);
    }
    project.spares("trace system.xml --timeout 1 -o rd");
    project.spares("trace system.xml --timeout 1 --script other.script -o other.script");
    project.write("logs/septum.log", "an earlier run's");
    project.write("logs/a.log", "# a script");
    project.spares("run system.xml --timeout 1 --script logs/a.log --log-dir logs");
}

#[test]
fn an_expansion_may_go_beside_its_inputs_but_not_over_them() {
    let project = project();
    // The copy of `pd.elf` has that name too.
    project.line("expand system.xml -o .").passes();
    project.line("expand system.xml -o .").passes();
    let system = String::from_utf8(project.read("system.xml")).unwrap();
    for name in ["a_images.bin", "a.dtb", "septum.h"] {
        project.write(name, "mine");
        project.write("other.xml", system.replace("g.bin", name));
        project.spares("expand other.xml --key system.key -o .");
    }
    project.write("system.system", system);
    project.spares("expand system.system -o .");
}

#[test]
fn a_failed_write_leaves_everything_as_it_was() {
    let project = project();
    project.line("expand system.xml -o out").passes();
    project.write("g.bin", "another guest");
    project.write("page", "old");
    let before = project.everything();
    for line in [
        "build system.xml -o image",
        "map system.xml --format html -o page",
        "expand system.xml -o out",
        "expand system.xml -o new/folder",
    ] {
        let run = project.run(&mut project.command("ulimit -f 4;", line));
        run.fails_with(&["cannot write", "too large"]);
        assert!(project.everything() == before, "{line}");
    }
    (project.line("build system.xml -o /dev/full")).fails_with(&["No space"]);
}

#[test]
fn an_output_may_be_a_stream_or_a_link() {
    let project = project();
    let image = project.read("image");
    project.line("build system.xml -o /dev/null").passes();
    (project.line("build system.xml -o /dev/stdout | cat >piped")).passes();
    assert!(project.read("piped") == image);
    project.write("both", "first");
    (project.line("build system.xml -o /dev/stdout >>both")).passes();
    assert!(project.read("both") == [b"first", &image[..]].concat());

    symlink("tmp/target", project.path("link")).unwrap();
    project.line("build system.xml -o link").passes();
    fs::set_permissions(project.path("link"), Permissions::from_mode(0o600)).unwrap();
    project.line("build system.xml -o link").passes();
    assert!(project.read("tmp/target") == image && project.path("link").is_symlink());
    let rights = fs::metadata(project.path("link")).unwrap().permissions();
    assert_eq!(rights.mode() & 0o777, 0o600);
}

/// Only a hang reaches the limit.
#[track_caller]
fn await_that(mut is_so: impl FnMut() -> bool) {
    let since = Instant::now();
    while !is_so() {
        assert!(since.elapsed().as_secs() < 300, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn has_hidden_file(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).unwrap().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with('.'))
}

#[test]
fn a_signal_leaves_no_file_and_no_qemu() {
    let project = project();
    // This QEMU never answers, and nobody reads the pipe.
    let board = String::from_utf8(project.read("board.toml")).unwrap();
    project.write("board.toml", board.replace("qemu-system-aarch64", "./qemu"));
    project.write("draft", "#!/bin/sh\necho $$ >started\nexec sleep 300\n");
    let prepare = "install draft qemu; mkdir out; mkfifo out/septum.h;";
    (project.run(&mut project.command(prepare, "schema"))).passes();
    project.write("home/aarch64/guests/probe-gicv2.bin", "flat");
    project.write("started", "");
    let before = project.everything();
    for (line, signal) in [
        ("run system.xml", Signal::INT),
        (
            "bench interrupts --column bare --board board.toml",
            Signal::TERM,
        ),
        ("expand system.xml -o out", Signal::HUP),
    ] {
        let mut command = project.command("", line);
        let mut child = command.stdin(Stdio::null()).spawn().unwrap();
        await_that(|| !project.read("started").is_empty() || has_hidden_file(&project.path("out")));
        kill_process(Pid::from_child(&child), signal).unwrap();
        let status = child.wait().unwrap();
        let number = status.signal().or(status.code().map(|code| code - 128));
        assert_eq!(number, Some(signal.as_raw()), "{line}");
        if let Ok(qemu) = String::from_utf8(project.read("started"))
            .unwrap()
            .trim()
            .parse()
        {
            assert!(test_kill_process(Pid::from_raw(qemu).unwrap()).is_err());
        }
        project.write("started", "");
        assert!(project.everything() == before, "{line}");
    }
}

#[test]
fn a_signal_in_the_middle_of_a_write_leaves_the_old_image() {
    let project = project();
    let old = project.read("image");
    let data = File::options().write(true).open(project.path("data"));
    data.unwrap().set_len(64 << 20).unwrap();
    for before in ["", "trap '' HUP;"] {
        let mut build = project.command(before, "build system.xml -o image");
        let mut child = build.stderr(Stdio::null()).spawn().unwrap();
        let is_written = || fs::metadata(project.path("image")).unwrap().len() > 64 << 20;
        await_that(|| has_hidden_file(&project.path("")) || is_written());
        kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
        let status = child.wait().unwrap();
        assert!(!has_hidden_file(&project.path("")));
        // The write may have won the race, as it must under `nohup`.
        assert!(is_written() || project.read("image") == old);
        assert!(before.is_empty() || status.success() && is_written());
    }
}

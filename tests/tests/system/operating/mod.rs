//! One partition watches, restarts, updates and examines another.

mod dumps;
mod keys;
mod linux;
mod rights;
mod updates;

use std::fs;
use std::process::Command;

use septum_tests::{Platform, Project, Session, built};

const UPDATE: &str = r#"<update key="update.pub" size="256KiB" confirm="20s"/>"#;
const ALL_RIGHTS: &str = "status,restart,update,dump";

/// The partition `victim`, in which the `patient` acts out `steps`.
fn patient(platform: Platform, cpus: &str, attributes: &str, steps: &str, more: &str) -> String {
    format!(
        r#"<partition name="victim" cpus="{cpus}" memory="5MiB" ram_base="{:#x}" {attributes}>
             <kernel path="patient.elf" cmdline="{steps}"/>{more}
           </partition>"#,
        platform.ram()
    )
}

/// A partition that manages `victim`. Each of its `steps` is a verb, and perhaps a number.
fn manager(name: &str, cpu: u32, may: &str, steps: &str) -> String {
    let step = |step: &str| {
        let (verb, number) = step.trim().split_once(' ').unwrap_or((step.trim(), ""));
        format!("{verb} victim {number}")
    };
    let steps = Vec::from_iter(steps.split(';').map(step)).join(";");
    format!(
        r#"<partition name="{name}" cpus="{cpu}" memory="8MiB">
             <kernel path="manager.elf" cmdline="{steps}"/><initrd path="payloads"/>
             <manages partition="victim" may="{may}"/>
           </partition>"#
    )
}

/// A project, with the means to update it.
struct Works {
    platform: Platform,
    project: Project,
}

impl Works {
    fn new(platform: Platform, body: &str) -> Self {
        let works = Self {
            platform,
            project: platform.project(body),
        };
        works.keygen("update.key");
        works.give(&[Vec::new()]);
        works
    }

    fn keygen(&self, name: &str) {
        let mut septum = Command::new(built("release/septum"));
        Session::start(septum.arg("keygen").arg(self.project.path(name))).finish(0);
    }

    fn septum(&self, subcommand: &str, file: &str) -> Command {
        let mut septum = self.platform.septum(subcommand, &self.project.path(file));
        septum.current_dir(self.project.path(""));
        septum
    }

    /// A payload for `victim`, whose guest acts out `steps`.
    fn pack(&self, version: u64, steps: &str) -> Vec<u8> {
        self.pack_from(
            "system.xml",
            version,
            &["--partition=victim", "--key=update.key", "--cmdline", steps],
        )
    }

    /// The same from a copy of the system file, in which `old` has become `new`.
    fn pack_otherwise(
        &self,
        (old, new): (&str, &str),
        version: u64,
        arguments: &[&str],
    ) -> Vec<u8> {
        let text = fs::read_to_string(self.project.path("system.xml")).unwrap();
        assert!(text.contains(old));
        self.project.write("other.xml", &text.replace(old, new));
        self.pack_from("other.xml", version, arguments)
    }

    fn pack_from(&self, file: &str, version: u64, arguments: &[&str]) -> Vec<u8> {
        let mut pack = self.septum("pack", file);
        pack.args(["-o", "payload", "--version", &version.to_string()]);
        Session::start(pack.args(arguments)).finish(0);
        fs::read(self.project.path("payload")).unwrap()
    }

    /// Makes these the managers' payloads.
    fn give(&self, payloads: &[Vec<u8>]) {
        let mut all = Vec::new();
        for payload in payloads {
            all.extend(payload.len().to_le_bytes().iter().chain(payload));
            all.resize(all.len().next_multiple_of(8), 0);
        }
        fs::write(self.project.path("payloads"), all).unwrap();
    }

    fn boot(&self, arguments: &[&str]) -> Session {
        let mut septum = self.platform.septum_run(&self.project.path("system.xml"));
        Session::start(septum.current_dir(self.project.path("")).args(arguments))
    }
}

/// Expects each of a manager's lines in turn.
#[track_caller]
fn hear(session: &mut Session, lines: &[&str]) {
    for line in lines {
        session.expect(&format!("[manager] {line}"));
    }
}

/// Ends the `bystander`, and then the run. Returns the output.
#[track_caller]
fn finish_undisturbed(mut session: Session, code: i32) -> String {
    crate::bystander::dismiss(&mut session);
    session.see("[septum] neighbour: powered off");
    session.console('x');
    let output = session.finish(code);
    crate::bystander::assert_undisturbed(&output);
    output
}

fn beside_bystander(platform: Platform, partitions: &str) -> Works {
    Works::new(
        platform,
        &crate::bystander::system(platform, "0", "", "", partitions),
    )
}

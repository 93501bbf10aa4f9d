//! Calling Cargo, and learning from its messages what it made.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::artefacts::{self, Arch, Artefact, Call, Program};
use crate::{Result, process};

/// Programs that one call of Cargo compiles.
pub struct Batch {
    pub arch: Arch,
    pub programs: Vec<Program>,
}

impl Batch {
    /// The fewest calls that compile the programs of these artefacts.
    pub fn cover(artefacts: &[Artefact]) -> Vec<Self> {
        let mut batches: Vec<Self> = Vec::new();
        for (arch, program) in artefacts.iter().filter_map(Artefact::program) {
            match batches.iter_mut().find(|it| it.admits(arch, program)) {
                Some(batch) if batch.programs.contains(&program) => {}
                Some(batch) => batch.programs.push(program),
                None => batches.push(Self {
                    arch,
                    programs: vec![program],
                }),
            }
        }
        batches
    }

    fn admits(&self, arch: Arch, program: Program) -> bool {
        let first = self.programs[0];
        let share_a_call = program.call == first.call && first.call != Call::Alone;
        arch == self.arch && (share_a_call || program == first)
    }

    /// `cargo SUBCOMMAND` for these programs. It names the packages of every program that could
    /// join them, so that a program's features and bytes do not depend on what else is being built.
    pub fn command(&self, subcommand: &str) -> Command {
        let (mut packages, mut features) = (Vec::new(), vec!["bare-metal".to_owned()]);
        for (arch, program) in artefacts::all().iter().filter_map(Artefact::program) {
            if self.admits(arch, program) {
                let package = format!("septum-{}", program.package);
                features.extend(program.features.iter().map(|it| format!("{package}/{it}")));
                packages.push(format!("--package={package}"));
            }
        }
        packages.dedup();
        let binaries = self
            .programs
            .iter()
            .map(|it| format!("--bin={}", it.binary));
        let mut command = for_board(self.arch, subcommand);
        command.args(packages).args(binaries);
        command.args(["--features", &features.join(",")]);
        command
    }
}

/// `cargo SUBCOMMAND` with the target, profile and flags for a board.
pub fn for_board(arch: Arch, subcommand: &str) -> Command {
    let mut command = Command::new("scripts/cargo-board");
    command.env("BOARD_TARGET", arch.target()).arg(subcommand);
    command
}

/// `cargo SUBCOMMAND` for the host.
pub fn for_host(subcommand: &str) -> Command {
    let mut command = Command::new("cargo");
    command.arg(subcommand);
    command
}

/// The files that one `cargo build` made, or found up to date. The variants of a binary pass through
/// the same file, so read these before the next call.
pub struct Built(Vec<PathBuf>);

impl Built {
    pub fn by(build: &mut Command) -> Result<Self> {
        let messages = process::output(build.arg("--message-format=json-render-diagnostics"))?;
        let mut files = Vec::new();
        for line in messages.lines() {
            let message = jzon::parse(line)?;
            let names = message["filenames"].members();
            files.extend(names.filter_map(|name| name.as_str()).map(PathBuf::from));
        }
        Ok(Self(files))
    }

    pub fn file(&self, name: &str) -> Result<&Path> {
        let file = self.0.iter().find(|file| file.ends_with(name));
        Ok(file.ok_or_else(|| format!("Cargo made no `{name}`"))?)
    }

    /// The files of the checkout that went into a binary.
    pub fn inputs(&self, name: &str) -> Result<Vec<PathBuf>> {
        let rule = std::fs::read_to_string(self.file(name)?.with_extension("d"))?;
        let checkout = std::env::current_dir()?;
        let mut inputs = Vec::new();
        for file in prerequisites(&rule) {
            let file = (file.canonicalize()).map_err(|why| format!("{}: {why}", file.display()))?;
            inputs.extend(file.strip_prefix(&checkout).map(Path::to_owned));
        }
        Ok(inputs)
    }
}

/// The files after the colon of a rule for Make, where a backslash makes a space part of a name.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.trim_end().replace("\\ ", "\0");
    let names = rule.split(' ').skip(1);
    names.map(|name| name.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(batch: &Batch, kind: &str) -> Vec<String> {
        let command = batch.command("build");
        let all = command.get_args().filter_map(|it| it.to_str());
        all.filter_map(|it| Some(it.strip_prefix(kind)?.to_owned()))
            .collect()
    }

    #[test]
    fn what_every_system_trusts_is_compiled_with_nothing_else() {
        let batches = Batch::cover(&artefacts::all());
        for name in ["septum-kernel", "septum-irq-broker", "septum-health"] {
            let calls = batches.iter().map(|batch| options(batch, "--package="));
            let calls: Vec<_> = calls.filter(|it| it.contains(&name.into())).collect();
            assert!(calls.len() >= 2 && calls.iter().all(|packages| packages.len() == 1));
        }
    }

    #[test]
    fn a_part_is_compiled_as_it_is_in_the_whole() {
        let with_hello = |name| {
            let batches = Batch::cover(&artefacts::select(name, Arch::Arm));
            let has_hello = |it: &Batch| options(it, "--bin=").contains(&"hello".into());
            batches.into_iter().find(has_hello).unwrap()
        };
        let (part, whole) = (with_hello("examples"), with_hello("lib"));
        assert_eq!(options(&part, "--bin="), ["hello", "user-pd", "faulty"]);
        assert_eq!(options(&part, "--package="), options(&whole, "--package="));
    }

    /// Clippy sees only what the table has.
    #[test]
    fn the_table_has_every_binary_for_the_board() {
        let mut metadata = for_host("metadata");
        let metadata = process::output(metadata.args(["--no-deps", "--format-version=1"]));
        let metadata = jzon::parse(&metadata.unwrap()).unwrap();
        let mut binaries: Vec<_> = (metadata["packages"].members())
            .flat_map(|package| package["targets"].members())
            .filter(|target| target["kind"][0] == "bin" && target.has_key("required-features"))
            .map(|target| target["name"].as_str().unwrap())
            .collect();
        assert!(binaries.contains(&"kernel"));
        for (_, program) in artefacts::all().iter().filter_map(Artefact::program) {
            binaries.retain(|&name| name != program.binary);
        }
        assert!(binaries.is_empty(), "the table lacks {binaries:?}");
    }

    #[test]
    fn a_path_may_have_spaces() {
        let files = prerequisites("/my\\ work/kernel: /my\\ work/a.rs /b.rs\n");
        assert_eq!(files, ["/my work/a.rs", "/b.rs"].map(PathBuf::from));
    }
}

//! Making artefacts, and installing them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{self, ScopedJoinHandle};

use crate::artefacts::{self, Arch, Artefact, Source, Tag};
use crate::cargo::{self, Batch, Built};
use crate::trusted::{self, Compiled};
use crate::{Result, files, process};

/// What a project from `septum new` needs of the checkout.
const CRATES: &[&str] = &[
    "LICENSE",
    "Cargo.lock",
    "shared-protocols",
    "management",
    "guests/runtime",
    "pds/runtime",
    "scripts/cargo-board",
    "scripts/setup-target",
    "scripts/lib.sh",
    "tool/arm-linker/src",
];

/// Brings `wanted` up to date. The jobs run side by side, and one that fails leaves the others to
/// finish. So a machine that cannot fetch Debian's guests still gets all the rest.
pub fn install(wanted: &[Artefact]) -> Result {
    thread::scope(|scope| {
        let host = scope.spawn(|| compile_for_host(wanted));
        let copied = scope.spawn(|| copy(wanted));
        let fetched = scope.spawn(|| fetch(wanted));
        let in_c = scope.spawn(|| compile_freertos(wanted));
        let initrds = compile_for_boards(wanted)?;
        finish(fetched)?;
        for (initrd, program) in initrds {
            pack_initrd(&initrd, &program)?;
        }
        finish(copied).and(finish(in_c)).and(finish(host))
    })?;
    pack_payloads(wanted)
}

/// Each checkout signs with a key of its own.
fn pack_payloads(wanted: &[Artefact]) -> Result {
    const KEY: &str = "target/examples/update.key";
    let septum = || {
        let mut command = Command::new("target/release/septum");
        command.env("SEPTUM_HOME", "target/lib/septum");
        command
    };
    for artefact in wanted {
        if let Source::Payload(version, kernel) = artefact.source {
            if !Path::new(KEY).exists() {
                process::output(septum().args(["keygen", KEY]))?;
            }
            let mut pack = septum();
            pack.args([
                "pack",
                "examples/update.xml",
                "--partition=control",
                "--key",
                KEY,
            ]);
            pack.args(["--version", version, "--image", kernel, "-o"]);
            process::output(pack.arg(&artefact.path))?;
        }
    }
    Ok(())
}

fn finish(job: ScopedJoinHandle<Result>) -> Result {
    job.join().unwrap_or(Err("a job panicked".into()))
}

fn compile_freertos(wanted: &[Artefact]) -> Result {
    for artefact in wanted {
        if let (Source::FreeRtos, Some(arch)) = (artefact.source, artefact.arch) {
            let (arch, mut make) = (arch.name(), Command::new("make"));
            process::output(make.args(["-sC", "examples/freertos", &format!("ARCH={arch}")]))?;
            files::install(
                Path::new(&format!("target/freertos/{arch}.elf")),
                &artefact.path,
            )?;
        }
    }
    Ok(())
}

fn compile_for_host(wanted: &[Artefact]) -> Result {
    for artefact in wanted {
        if let Source::Host(package, file) = artefact.source {
            let built = Built::by(cargo::for_host("build").args(["--release", "-p", package]))?;
            files::install(built.file(file)?, &artefact.path)?;
        }
    }
    Ok(())
}

/// Installs the files that are already on this machine.
fn copy(wanted: &[Artefact]) -> Result {
    for artefact in wanted {
        if artefact.source == Source::Crates {
            files::mirror(CRATES, &artefact.path)?;
        } else if artefact.source == Source::OpenSbi {
            let found = process::output(&mut Command::new("scripts/find-opensbi"))?;
            files::install(Path::new(&found), &artefact.path)?;
        }
    }
    Ok(())
}

/// Installs Debian's files.
fn fetch(wanted: &[Artefact]) -> Result {
    for artefact in wanted {
        if let (Source::Stock(name), Some(arch)) = (artefact.source, artefact.arch) {
            files::install(&stock(arch)?.join(name), &artefact.path)?;
        }
    }
    Ok(())
}

/// The folder of Debian's files, which are downloaded at the first call.
fn stock(arch: Arch) -> Result<PathBuf> {
    Ok(process::output(Command::new("scripts/setup-guests").arg(arch.name()))?.into())
}

/// Installs the boards' programs and their counts of lines. Returns each initrd with its program.
fn compile_for_boards(wanted: &[Artefact]) -> Result<Vec<(Artefact, PathBuf)>> {
    let counts = || wanted.iter().filter(|it| it.source == Source::TrustedLines);
    // A count is always of the programs that are installed with it.
    let is_counted = |artefact: &Artefact| {
        artefact.tags.contains(&Tag::Trusted) && counts().any(|it| it.arch == artefact.arch)
    };
    let mut needed = artefacts::all();
    needed.retain(|artefact| wanted.contains(artefact) || is_counted(artefact));

    let (mut compiled, mut initrds) = (Vec::new(), Vec::new());
    for batch in Batch::cover(&needed) {
        let built = Built::by(&mut batch.command("build"))?;
        for artefact in &needed {
            let Some((arch, program)) = artefact.program() else {
                continue;
            };
            if arch != batch.arch || !batch.programs.contains(&program) {
                continue;
            }
            let file = built.file(program.binary)?;
            match artefact.source {
                Source::Initrd(_) => initrds.push((artefact.clone(), file.to_owned())),
                _ => files::install(file, &artefact.path)?,
            }
            if is_counted(artefact) {
                compiled.push(Compiled {
                    arch,
                    program,
                    inputs: built.inputs(program.binary)?,
                });
            }
        }
    }
    for count in counts() {
        let own: Vec<_> = (compiled.iter().filter(|it| Some(it.arch) == count.arch)).collect();
        files::write(&count.path, trusted::report(&own)?.as_bytes(), None)?;
    }
    Ok(initrds)
}

fn pack_initrd(artefact: &Artefact, program: &Path) -> Result {
    let arch = artefact.arch.ok_or("an initrd needs an architecture")?;
    let packed = program.with_file_name("initrd.cpio");
    let mut pack = cargo::for_host("run");
    pack.args([
        "--quiet",
        "-p",
        "septum-linux",
        "--bin",
        "pack-initrd",
        "--",
    ]);
    let programs = program.parent().ok_or("a program is in a folder")?;
    process::output(pack.args([&stock(arch)?, programs, &packed]))?;
    files::install(&packed, &artefact.path)
}

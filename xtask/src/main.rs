//! The command line of Septum's build. The Makefile is its usual caller.

#![forbid(unsafe_code)]

use std::env;
use std::path::Path;
use std::process::ExitCode;

use xtask::artefacts::{self, Arch};
use xtask::{Result, build, demo, lint};

const USAGE: &str = "usage: cargo xtask TASK

  install PART [ARCH]  builds one part and installs it under target/; `all` is every part
  install FILE         does so for one file, named from the checkout
  demo                 does so for what system.xml boots
  clippy               runs Clippy on every program for the board
  released-api         checks that the released libraries' public items still compile";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let Err(why) = run(&Vec::from_iter(arguments.iter().map(String::as_str))) {
        eprintln!("xtask: {why}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(arguments: &[&str]) -> Result {
    // This is read now, and not when compiling, since checkouts may share Cargo's target folder.
    let package = env::var_os("CARGO_MANIFEST_DIR").ok_or(USAGE)?;
    env::set_current_dir(Path::new(&package).join(".."))?;
    match arguments {
        ["install", part] => install(part, Arch::Arm.name()),
        ["install", part, arch] => install(part, arch),
        ["demo"] => demo::install(),
        ["clippy"] => lint::clippy(),
        ["released-api"] => lint::released_api(),
        _ => Err(USAGE.into()),
    }
}

fn install(part: &str, arch: &str) -> Result {
    let known = Arch::ALL.into_iter().find(|it| it.name() == arch);
    let arch = known.ok_or_else(|| format!("ARCH is `{arch}`; it must be aarch64 or riscv64"))?;
    match artefacts::select(part, arch).as_slice() {
        [] => Err(format!("xtask/src/artefacts.rs has no part or file called `{part}`").into()),
        wanted => build::install(wanted),
    }
}

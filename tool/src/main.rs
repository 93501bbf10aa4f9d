//! The `septum` command.
//!
//! Data flows one way. A system file and a [`board`] give a checked [`model`]. Each [`guest`] gets
//! its addresses and its device tree. The [`plan`] turns all that into a plain Microkit system,
//! [`build`] joins that to a kernel, and [`run`] boots the image.

#![forbid(unsafe_code)]

mod attestation;
mod bench;
mod board;
mod build;
mod cli;
mod commands;
mod doctor;
mod extent;
mod files;
mod guest;
mod import;
mod install;
mod loader;
mod map;
mod model;
mod new;
mod plan;
mod progress;
mod run;
mod trace;
mod uart;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use cli::Command;

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::New(options) => new::new(&options),
        Command::Check { system } => commands::check(&system),
        Command::Build { system, output } => commands::build(&system, &output),
        Command::Expand { system, output } => commands::expand(&system, output.as_deref()),
        Command::Map { system, options } => map::map(&system, &options),
        Command::Verify {
            system,
            report,
            nonce,
        } => attestation::verify(&system, &report, nonce),
        Command::Boards {
            action: Some(cli::BoardAction::Import { tree, output }),
            ..
        } => import::import(&tree, output.as_deref()),
        Command::Boards { board, .. } => commands::boards(board.as_deref()),
        Command::Bench(options) => bench::bench(&options),
        Command::Run { system, options } => match run::run(&system, &options) {
            Ok(code) => return ExitCode::from(code),
            Err(error) => Err(error),
        },
        Command::Trace {
            system,
            options,
            output,
        } => match trace::trace(&system, options, &output) {
            Ok(code) => return ExitCode::from(code),
            Err(error) => Err(error),
        },
        Command::Doctor { board } => doctor::doctor(board.as_deref()),
        Command::Setup { board } => commands::setup(board.as_deref()),
        Command::Schema => commands::schema(),
        Command::Completions { shell } => commands::completions(shell),
        Command::Tether { parent, command } => Err(run::tether(parent, &command)),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    // Whoever closed the pipe has seen all that they wanted.
    if error
        .downcast_ref::<io::Error>()
        .is_none_or(|io| io.kind() != ErrorKind::BrokenPipe)
    {
        let _ = writeln!(io::stderr(), "error: {error:#}");
    }
    ExitCode::FAILURE
}

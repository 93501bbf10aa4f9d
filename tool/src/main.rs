//! The `septum` command: its command line, and a few lines for each subcommand. The crates beside
//! this folder do the work.

#![forbid(unsafe_code)]

mod boards;
mod cli;
mod commands;
mod doctor;
mod expand;
mod new;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use cli::Command;
use septum_host::cleanup::{self, Exit};
use septum_host::outlet;

fn main() -> ExitCode {
    let matches = Command::command().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let names_kernel = (matches.subcommand_matches("expand"))
        .is_some_and(|it| it.value_source("kernel") == Some(ValueSource::CommandLine));
    let exit = match &command {
        Command::Tether { parent, command } => {
            return failure(&septum_run::tether(*parent, command));
        }
        Command::Run { .. } | Command::Trace { .. } => Exit::WithCode,
        _ => Exit::Killed,
    };
    let watched = cleanup::watch(exit).context("cannot wait for signals");
    let result = watched.and_then(|()| execute(command, names_kernel));
    // If the signal reached QEMU or the SDK's tool too, that is no error of theirs.
    if let Some(signal) = cleanup::signal() {
        cleanup::end(signal, exit);
    }
    let _ = outlet::ERR.drain();
    result.map_or_else(|error| failure(&error), ExitCode::from)
}

/// Returns the exit code. `names_kernel` says whether `expand` was given `--kernel`.
fn execute(command: Command, names_kernel: bool) -> Result<u8> {
    let result = match command {
        Command::New(options) => new::new(&options),
        Command::Check { system } => commands::check(&system),
        Command::Build {
            system,
            output,
            fit,
        } => commands::build(&system, &output, fit.as_deref()),
        Command::Audit { system, image } => commands::audit(&system, image.as_deref()),
        Command::Pack {
            system,
            options,
            output,
        } => commands::pack(&system, &options, &output),
        Command::Keygen { output } => commands::keygen(&output),
        Command::Expand { system, output } => {
            expand::expand(&system, output.as_deref(), names_kernel)
        }
        Command::Map { system, options } => septum_map::map(&system, &options),
        Command::Verify { system, options } => commands::verify(&system, &options),
        Command::Boards {
            action:
                Some(cli::BoardAction::Import {
                    tree,
                    memory,
                    output,
                }),
            ..
        } => septum_import::import(&tree, &memory, output.as_deref()),
        Command::Boards { board, .. } => {
            board.as_deref().map_or_else(boards::list, boards::describe)
        }
        Command::Bench(options) => septum_benchmark::bench(&options),
        Command::Run { system, options } => return septum_run::run(&system, &options),
        Command::Trace {
            system,
            options,
            output,
        } => return septum_trace::trace(&system, options, &output),
        Command::Doctor { board } => doctor::doctor(board.as_deref()),
        Command::Setup { board } => commands::setup(board.as_deref()),
        Command::Schema => commands::schema(),
        Command::Completions { shell } => commands::completions(shell),
        Command::Tether { .. } => unreachable!("`main` has become QEMU"),
    };
    result.map(|()| 0)
}

fn failure(error: &anyhow::Error) -> ExitCode {
    // Whoever closed the pipe has seen all that they wanted.
    if error
        .downcast_ref::<io::Error>()
        .is_none_or(|io| io.kind() != ErrorKind::BrokenPipe)
    {
        outlet::say(format_args!("error: {error:#}"));
    }
    ExitCode::FAILURE
}

//! `septum-ctl`: watches, restarts, updates and examines the partitions that this one manages.

#![no_std]
#![no_main]

mod commands;
mod error;
mod managed;
mod output;
mod views;

use septum_linux::system::{self, Arguments, STDERR};

use crate::error::Error;
use crate::managed::Managed;
use crate::output::Output;

septum_linux::program!(main);

const USAGE: &str = "\
usage: septum-ctl list                   the partitions that this one manages, and its rights
       septum-ctl status [NAME]          state, starts, last fault and counts
       septum-ctl log [NAME]             what health has reported
       septum-ctl stop|start|restart [NAME]
       septum-ctl update [NAME] PAYLOAD  install a payload, and wait for the end of its trial
       septum-ctl dump [NAME] FILE       write the last fault's core file
       septum-ctl confirm                say that this partition's own update works
NAME may be left out if there is only one. A file may be -, for standard input or output.
  --json            print JSON, on one line
  --wait[=CHANGES]  first wait for a change of state, or for `changes` to differ from this";

/// What the command line asks for.
#[derive(Default)]
struct Options {
    words: heapless::Vec<&'static str, 3>,
    is_json: bool,
    wait: Option<Option<u64>>,
}

impl Options {
    fn parse(arguments: Arguments) -> Result<Self, Error> {
        let mut options = Self::default();
        for argument in arguments {
            match (argument, argument.strip_prefix("--wait=")) {
                ("--json", _) => options.is_json = true,
                ("--wait", _) => options.wait = Some(None),
                (_, Some(number)) => {
                    options.wait = Some(Some(number.parse().map_err(|_| Error::Usage)?))
                }
                ("-h" | "--help", _) => options.words = ["help"].into(),
                _ if argument.starts_with('-') && argument != "-" => return Err(Error::Usage),
                _ => options.words.push(argument).map_err(|_| Error::Usage)?,
            }
        }
        Ok(options)
    }
}

fn run(options: &Options, out: &mut Output) -> Result<(), Error> {
    let open = |name: &[&'static str]| -> Result<_, Error> {
        let mut managed = Managed::find(name.first().copied())?;
        if let Some(changes) = options.wait {
            managed.await_change(changes)?;
        }
        Ok(managed)
    };
    match options.words[..] {
        ["help", ..] => system::print_line(system::STDOUT, format_args!("{USAGE}")),
        ["list"] => views::list(out),
        ["confirm"] => commands::confirm(out)?,
        ["status", ref name @ ..] if name.len() < 2 => views::status(&mut open(name)?, out)?,
        ["log", ref name @ ..] if name.len() < 2 => views::log(&mut open(name)?, out)?,
        [order @ ("stop" | "start" | "restart"), ref name @ ..] if name.len() < 2 => {
            commands::order(&mut open(name)?, order, out)?;
        }
        ["update", ref name @ .., path] => commands::update(&mut open(name)?, path, out)?,
        ["dump", ref name @ .., path] => commands::dump(&mut open(name)?, path, out)?,
        _ => return Err(Error::Usage),
    }
    Ok(())
}

fn main(arguments: Arguments) -> usize {
    arguments.next();
    let outcome = Options::parse(arguments).and_then(|options| {
        let mut out = Output::new(options.is_json);
        let outcome = run(&options, &mut out);
        outcome.and(out.finish())
    });
    match outcome {
        Ok(()) => 0,
        Err(error @ Error::Usage) => {
            system::print_line(STDERR, format_args!("septum-ctl: {error}\n{USAGE}"));
            2
        }
        Err(error) => {
            system::print_line(STDERR, format_args!("septum-ctl: {error}"));
            1
        }
    }
}

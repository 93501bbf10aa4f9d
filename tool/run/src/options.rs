//! What the command line says of a run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::backing;

/// The options of a run.
#[derive(Args, Default)]
pub struct RunArgs {
    /// Stop, with success, when this text appears
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    pub until: Option<String>,
    /// Stop, with failure, when this text appears; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    pub fail_on: Vec<String>,
    /// Stop, with exit code 124, after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Do not fail because a guest or PD faulted
    #[arg(long)]
    pub allow_faults: bool,
    /// Play the `expect` and `send` lines of this file on the UART
    #[arg(long, value_name = "FILE")]
    pub script: Option<PathBuf>,
    /// Keep the UART's output, each partition's lines, health's log and core files here
    #[arg(long, value_name = "DIR")]
    pub log_dir: Option<PathBuf>,
    /// Wait for GDB on this port of the loopback interface
    #[arg(long, value_name = "PORT", num_args = 0..=1, require_equals = true, default_missing_value = "1234")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub gdb: Option<u16>,
    /// Make each instruction take one nanosecond, so that runs repeat exactly
    #[arg(long)]
    pub count_instructions: bool,
    /// Show the UART's bytes as they are, for a full-screen program in a guest that you trust
    #[arg(long)]
    pub raw: bool,
    /// Back a disk of the board's with a file, which the run may change; may be repeated
    #[arg(long, value_name = "DEVICE=FILE", value_parser = backing::disk)]
    pub disk: Vec<backing::Disk>,
    /// Pass TCP from a port of the loopback interface to a guest on the network card; may be repeated
    #[arg(long, value_name = "PORT:[ADDRESS:]PORT", value_parser = backing::forward)]
    pub forward: Vec<backing::Forward>,
    /// Leave this device secret where the board file's `secret` says, as a loader would
    #[arg(long, value_name = "FILE")]
    pub secret: Option<PathBuf>,
    /// One more argument for QEMU; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    pub qemu_arg: Vec<OsString>,
    /// Physical memory to write to a file when the run ends.
    #[arg(skip)]
    pub save: Option<(std::ops::Range<u64>, PathBuf)>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("expected a number of seconds above zero")
}

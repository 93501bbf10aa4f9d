//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser};
use clap_complete::Shell;
use septum_benchmark::BenchArgs;
use septum_compile::{PackArgs, SystemArgs};
use septum_map::MapArgs;
use septum_run::RunArgs;

/// Checks, builds and runs partitioned systems
#[derive(Parser)]
#[command(name = "septum", version)]
pub enum Command {
    /// Start a project that runs at once
    New(NewArgs),
    /// Report every error in a system file
    Check {
        #[command(flatten)]
        system: SystemArgs,
    },
    /// Build one bootable image
    Build {
        #[command(flatten)]
        system: SystemArgs,
        /// Where to write the image
        #[arg(short, long, value_name = "IMAGE")]
        output: PathBuf,
        /// Write a FIT for U-Boot, signed with this RSA key
        #[arg(long, value_name = "KEY")]
        fit: Option<PathBuf>,
    },
    /// Work out who can reach what in an image, and check that against its system file
    Audit {
        #[command(flatten)]
        system: SystemArgs,
        /// What `septum build` has written [default: build it now]
        image: Option<PathBuf>,
    },
    /// Sign a partition's new images, for a manager to install while the system runs
    Pack {
        #[command(flatten)]
        system: SystemArgs,
        #[command(flatten)]
        options: PackArgs,
        /// Where to write the payload
        #[arg(short, long, value_name = "PAYLOAD")]
        output: PathBuf,
    },
    /// Make an Ed25519 key, and its public half with the extension .pub
    Keygen {
        /// Where to write the private half
        #[arg(value_name = "FILE")]
        output: PathBuf,
    },
    /// Build a system and boot it in QEMU
    Run {
        #[command(flatten)]
        system: SystemArgs,
        #[command(flatten)]
        options: RunArgs,
    },
    /// Run a system, and record its interrupts, injections, refusals, exits and restarts
    Trace {
        #[command(flatten)]
        system: SystemArgs,
        #[command(flatten)]
        options: RunArgs,
        /// Where to write the events, for Perfetto
        #[arg(short, long, value_name = "FILE", default_value = "trace.json")]
        output: PathBuf,
    },
    /// Print the system as plain Microkit XML
    Expand {
        #[command(flatten)]
        system: SystemArgs,
        /// Write it here instead, with the PDs, each guest's device tree and a C header
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
    /// Show who owns what, and whom each partition must trust
    Map {
        #[command(flatten)]
        system: SystemArgs,
        #[command(flatten)]
        options: MapArgs,
    },
    /// Check an attestation report against a system file
    Verify {
        #[command(flatten)]
        system: SystemArgs,
        #[command(flatten)]
        options: VerifyArgs,
    },
    /// List the boards, or describe one
    #[command(args_conflicts_with_subcommands = true)]
    Boards {
        /// A board's name, or the path of a board file
        board: Option<String>,
        #[command(subcommand)]
        action: Option<BoardAction>,
    },
    /// Measure latency, interference, boot time and size, beside bare QEMU
    Bench(BenchArgs),
    /// Name what this machine lacks
    Doctor {
        /// Fail unless this board can run [default: qemu_virt_aarch64]
        #[arg(long)]
        board: Option<String>,
    },
    /// After `cargo install`, build the kernels, PDs and guests now rather than at their first use
    Setup {
        /// Only those for this board
        #[arg(long)]
        board: Option<String>,
    },
    /// Print the XML schema of system files, for an editor
    Schema,
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Becomes QEMU, tied to the life of the process `parent`
    #[command(hide = true)]
    Tether {
        parent: u32,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

#[derive(clap::Subcommand)]
pub enum BoardAction {
    /// Print a board file for a board's device tree
    Import {
        /// The tree: a .dtb or .dts file
        tree: PathBuf,
        /// A bank of RAM, in place of the tree's; may be repeated. Without BASE it starts where the tree's does
        #[arg(long, value_name = "BASE:SIZE")]
        memory: Vec<septum_import::Bank>,
        /// Write it here instead
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct VerifyArgs {
    /// The report: its bytes, or their hexadecimal digits
    pub report: PathBuf,
    /// The nonce that the guest was given, as 64 hexadecimal digits
    #[arg(long, value_name = "HEX", value_parser = nonce)]
    pub nonce: [u8; 32],
    /// The payload that the guest should have come from, if it has been updated
    #[arg(long, value_name = "FILE")]
    pub payload: Option<PathBuf>,
    /// The device's secret, if the board file has `secret`
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    pub secret: Option<PathBuf>,
}

#[derive(Args)]
pub struct NewArgs {
    /// The folder to make
    pub folder: PathBuf,
    /// Add a protection domain in Rust, which the guest talks to
    #[arg(long)]
    pub pd: bool,
    /// A board's name, or the path of a board file [default: qemu_virt_aarch64]
    #[arg(long)]
    pub board: Option<String>,
    /// The guest's language
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    pub lang: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    C,
}

fn nonce(text: &str) -> Result<[u8; 32], &'static str> {
    hex::FromHex::from_hex(text).map_err(|_| "expected 64 hexadecimal digits")
}

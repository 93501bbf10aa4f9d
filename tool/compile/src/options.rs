//! What the command line says of a system, and of what it is built for.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

/// A system file, and where its other files are.
#[derive(Args)]
pub struct SystemArgs {
    /// The system file
    pub file: PathBuf,
    /// What it is built for.
    #[command(flatten)]
    pub target: TargetArgs,
    /// A folder in which to look for files, after the system file's own; may be repeated
    #[arg(long, value_name = "DIR")]
    pub search_path: Vec<PathBuf>,
    /// The Ed25519 key, in PEM: for `pack`, or for attestation [default: beside the system file]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
}

/// The board and the kernel that a system is built for.
#[derive(Args, Clone)]
pub struct TargetArgs {
    /// A board's name, or the path of a board file
    #[arg(long)]
    pub board: Option<String>,
    /// Use only the board's first N cores
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    pub cores: Option<u8>,
    /// The kernel under the PDs
    #[arg(long, value_enum, default_value_t = Kernel::Embedded)]
    pub kernel: Kernel,
    /// Which of seL4's builds to use, or that the PDs were compiled for
    #[arg(long, value_enum, default_value_t = Config::Release)]
    pub config: Config,
    /// Keep to what seL4 offers, without the embedded kernel's speed-ups
    #[arg(long)]
    pub portable: bool,
}

/// The kernel under the PDs.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kernel {
    /// Septum's own
    Embedded,
    /// seL4, from the Microkit SDK that MICROKIT_SDK names
    Sel4,
}

/// One of seL4's builds.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[expect(missing_docs, reason = "a comment on a value would appear in `--help`")]
pub enum Config {
    Release,
    Debug,
}

impl From<Config> for septum_microkit::Config {
    fn from(config: Config) -> Self {
        match config {
            Config::Release => Self::Release,
            Config::Debug => Self::Debug,
        }
    }
}

//! The kernels, PDs and guests that are installed with the command.

#![forbid(unsafe_code)]

mod first_use;
mod sources;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use septum_board::{Arch, Board};

pub use sources::source_folders;

/// The folder of the libraries and scripts that `septum new` copies.
const CRATES: &str = "crates";
/// The PDs that both architectures have.
const PDS: [&str; 15] = [
    "irq-broker",
    "vmm",
    "health",
    "console",
    "attest",
    "iommu",
    "cache",
    "filler",
    "relay",
    "gate",
    "driver",
    "steward",
    "disk",
    "switch",
    "vsock",
];
/// The broker that makes only seL4's calls.
pub const PORTABLE_BROKER: &str = "portable/irq-broker";
/// The broker for a partition that has many lines.
pub const WIDE_BROKER: &str = "wide/irq-broker";
/// The built-in Linux's initrd.
pub const INITRD: &str = "guests/linux/initrd.cpio";

/// The kernels, PDs and guests that `make build` leaves, for one architecture.
pub struct Install {
    home: PathBuf,
    arch: &'static str,
    /// Whether the command builds them itself, having been installed by Cargo.
    is_own: bool,
}

impl Install {
    /// Where they belong: in `$SEPTUM_HOME`, or beside the command, or else in the user's cache.
    pub fn find(arch: Arch) -> Result<Self> {
        let arch = arch.name();
        if let Some(home) = env::var_os("SEPTUM_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self::at(&std::path::absolute(home)?, arch));
        }
        let command = env::current_exe().context("cannot find the septum command")?;
        let prefix = command.ancestors().nth(2).unwrap_or(Path::new("/"));
        let mut install = Self::at(&prefix.join("lib/septum"), arch);
        if !install.home.is_dir()
            && let Some(home) = first_use::home(&command)?
        {
            (install.home, install.is_own) = (home, true);
        }
        Ok(install)
    }

    /// The ones for `board`, which are built now if that is the command's own job.
    pub fn locate(board: &Board) -> Result<Self> {
        let install = Self::find(board.arch)?;
        install.build(false)?;
        Ok(install)
    }

    fn at(home: &Path, arch: &'static str) -> Self {
        Self {
            home: home.into(),
            arch,
            is_own: false,
        }
    }

    /// Builds them if that is the command's own job, and with `again` even if it has before.
    pub fn build(&self, again: bool) -> Result<()> {
        if self.is_own {
            first_use::build(&self.home, self.arch, again)?;
        }
        Ok(())
    }

    /// Whether the command has yet to build them, and has the source for that.
    pub fn is_pending(&self) -> bool {
        self.is_own && !self.path("").is_dir() && first_use::has_source()
    }

    fn path(&self, file: &str) -> PathBuf {
        self.home.join(self.arch).join(file)
    }

    /// Where one of Septum's PDs belongs, whether or not it is there.
    pub fn pd(&self, name: &str) -> PathBuf {
        self.path(&format!("{name}.elf"))
    }

    /// Whether anything is installed.
    pub fn exists(&self) -> bool {
        self.pd("irq-broker").is_file()
    }

    /// Whether there is a kernel, and PDs.
    fn is_usable(&self) -> bool {
        let entries = std::fs::read_dir(self.path("")).into_iter().flatten();
        let mut names = entries.flatten().map(|entry| entry.file_name());
        self.exists() && names.any(|name| name.to_string_lossy().starts_with("kernel-"))
    }

    /// The embedded kernel.
    pub fn kernel(&self, board: &Board) -> Result<PathBuf> {
        self.require(&kernel(board))
    }

    /// The probe, a guest that counts the instructions on interrupt paths.
    pub fn probe(&self, board: &Board) -> Result<PathBuf> {
        self.require(&probe(board))
    }

    /// One of the programs in `examples/`, compiled.
    pub fn example(&self, name: &str) -> Result<PathBuf> {
        self.require(&format!("examples/{name}.elf"))
    }

    /// The libraries for guests and PDs, with the scripts that compile them.
    pub fn crates(&self) -> Result<PathBuf> {
        self.require(&format!("../{CRATES}/Cargo.lock"))?;
        Ok(self.home.join(CRATES))
    }

    /// The kernel and the PDs for `board`.
    pub fn essentials(board: &Board) -> Vec<String> {
        let own = board.can_run_firmware().then_some("firmware-monitor");
        let own = own.or(board.has_portable_guests().then_some(PORTABLE_BROKER));
        let pds = PDS
            .into_iter()
            .chain([WIDE_BROKER])
            .chain(own)
            .map(|name| format!("{name}.elf"));
        [kernel(board)].into_iter().chain(pds).collect()
    }

    /// The files of the built-in guests.
    pub fn guests(board: &Board) -> Vec<String> {
        let firmware = board.can_run_firmware().then(built_in_firmware);
        let programs = built_in_guests(board)
            .into_iter()
            .chain(firmware.into_iter().flatten());
        programs
            .map(|(_, file)| file)
            .chain([INITRD.into()])
            .collect()
    }

    /// Says where `files` are, or which of them are missing.
    pub fn describe(&self, files: &[String]) -> Result<String> {
        let folder = self.home.join(self.arch);
        ensure!(
            folder.is_dir(),
            "there is no {}; {}",
            folder.display(),
            self.advice()
        );
        let missing = files.iter().filter(|file| !self.path(file).is_file());
        let missing: Vec<_> = missing.map(String::as_str).collect();
        let (folder, names) = (folder.display(), missing.join(", "));
        ensure!(
            missing.is_empty(),
            "{folder} lacks {names}; {}",
            self.advice()
        );
        Ok(folder.to_string())
    }

    /// Any installed file.
    pub fn require(&self, file: &str) -> Result<PathBuf> {
        let path = self.path(file);
        ensure!(
            path.is_file(),
            "{} is missing; {}",
            path.display(),
            self.advice()
        );
        Ok(path)
    }

    fn advice(&self) -> &'static str {
        match self.is_own {
            true => "run `septum setup`",
            false => "run `make build`, or set SEPTUM_HOME",
        }
    }
}

fn kernel(board: &Board) -> String {
    format!("kernel-{}.elf", board.interrupt_controller.kind())
}

/// The built-in guests' names and files.
pub fn built_in_guests(board: &Board) -> Vec<(&'static str, String)> {
    vec![
        ("control-loop", "guests/control-loop.elf".into()),
        ("linux", "guests/linux/Image".into()),
        ("probe", probe(board)),
        ("u-boot", "guests/u-boot.bin".into()),
        ("bench", "guests/bench.elf".into()),
    ]
}

/// The same for RISC-V's firmware.
pub fn built_in_firmware() -> [(&'static str, String); 3] {
    [
        ("opensbi", "firmware/opensbi.bin".into()),
        ("rustsbi", "firmware/rustsbi.elf".into()),
        ("rtos", "firmware/rtos.elf".into()),
    ]
}

fn probe(board: &Board) -> String {
    // Its calls to the SBI work on any RISC-V board.
    let kind = board.interrupt_controller.kind().replace("aplic", "plic");
    format!("guests/probe-{kind}.bin")
}

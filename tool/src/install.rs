//! Finding files: the user's, and those that are installed with the command.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use septum_microkit::SearchPath;
use septum_source::{Diagnostics, Spanned, suggest};

use crate::board::{Arch, Board};
use crate::model::Partition;

const BUILT_IN: &str = "builtin:";

/// The kernels, PDs and guests that `make build` leaves.
pub struct Install {
    folder: PathBuf,
}

impl Install {
    /// The ones for `board`: in `$SEPTUM_HOME`, or else beside the command.
    pub fn locate(board: &Board) -> Result<Self> {
        let home = match env::var_os("SEPTUM_HOME").filter(|home| !home.is_empty()) {
            Some(home) => std::path::absolute(home)?,
            None => {
                let command = env::current_exe().context("cannot find the septum command")?;
                command
                    .ancestors()
                    .nth(2)
                    .unwrap_or(Path::new("/"))
                    .join("lib/septum")
            }
        };
        let arch = match board.arch {
            Arch::Aarch64 => "aarch64",
            Arch::Riscv64 => "riscv64",
        };
        Ok(Self {
            folder: home.join(arch),
        })
    }

    /// Where one of Septum's PDs belongs, whether or not it is there.
    pub fn pd(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.elf"))
    }

    /// Whether anything is installed.
    pub fn exists(&self) -> bool {
        self.pd("irq-broker").is_file()
    }

    /// The embedded kernel.
    pub fn kernel(&self, board: &Board) -> Result<PathBuf> {
        self.require(&format!("kernel-{}.elf", board.interrupt_controller.kind()))
    }

    /// The probe, a guest that counts the instructions on interrupt paths.
    pub fn probe(&self, board: &Board) -> Result<PathBuf> {
        self.require(&probe(board))
    }

    fn require(&self, file: &str) -> Result<PathBuf> {
        let path = self.folder.join(file);
        ensure!(
            path.is_file(),
            "{} is missing; run `make build`, or set SEPTUM_HOME",
            path.display()
        );
        Ok(path)
    }
}

fn probe(board: &Board) -> String {
    format!("guests/probe-{}.bin", board.interrupt_controller.kind())
}

/// Turns the paths in a system file into files.
pub struct Finder {
    pub install: Install,
    pub search: SearchPath,
}

impl Finder {
    /// A file of the user's.
    pub fn file(
        &self,
        path: &Spanned<String>,
        what: &str,
        report: &mut Diagnostics,
    ) -> Option<Spanned<PathBuf>> {
        let span = path.span;
        let found = self
            .search
            .require(Path::new(&path.value), what, Some(span), report)?;
        Some(Spanned {
            value: std::path::absolute(&found).unwrap_or(found),
            span,
        })
    }

    /// A guest's kernel, which may be built in.
    pub fn kernel(
        &self,
        path: &Spanned<String>,
        board: &Board,
        report: &mut Diagnostics,
    ) -> Option<PathBuf> {
        let Some(name) = path.value.strip_prefix(BUILT_IN) else {
            return self.file(path, "kernel", report).map(|found| found.value);
        };
        let guests = [
            ("control-loop", "guests/control-loop.elf"),
            ("linux", "guests/linux/Image"),
            ("probe", &probe(board)),
            ("u-boot", "guests/u-boot.bin"),
        ];
        let Some((_, file)) = guests.iter().find(|(known, _)| *known == name) else {
            report
                .error(
                    path.span,
                    format!("there is no built-in guest called `{name}`"),
                )
                .help(suggest(name, guests.map(|(known, _)| known)));
            return None;
        };
        self.install
            .require(file)
            .map_err(|why| _ = report.error(path.span, why.to_string()))
            .ok()
    }

    /// A partition's firmware, which may be built in.
    pub fn firmware(&self, path: &Spanned<String>, report: &mut Diagnostics) -> Option<PathBuf> {
        let file = match path.value.strip_prefix(BUILT_IN) {
            None => return self.file(path, "firmware", report).map(|found| found.value),
            Some("opensbi") => "firmware/opensbi.bin",
            Some("rustsbi") => "firmware/rustsbi.elf",
            Some("rtos") => "firmware/rtos.elf",
            Some(name) => {
                report
                    .error(
                        path.span,
                        format!("there is no built-in firmware called `{name}`"),
                    )
                    .help(suggest(name, ["opensbi", "rustsbi", "rtos"]));
                return None;
            }
        };
        self.install
            .require(file)
            .map_err(|why| _ = report.error(path.span, why.to_string()))
            .ok()
    }

    /// A guest's initrd, if it has one. The built-in Linux brings its own.
    pub fn initrd(
        &self,
        partition: &Partition,
        report: &mut Diagnostics,
    ) -> Option<Spanned<PathBuf>> {
        if let Some(path) = &partition.initrd {
            return self.file(path, "initrd", report);
        }
        let Spanned {
            value: kernel,
            span,
        } = &partition.kernel.as_ref()?.path;
        kernel
            .strip_prefix(BUILT_IN)
            .filter(|name| *name == "linux")?;
        let found = self.install.require("guests/linux/initrd.cpio");
        let value = found
            .map_err(|why| _ = report.error(*span, why.to_string()))
            .ok()?;
        Some(Spanned { value, span: *span })
    }
}

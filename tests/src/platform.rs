//! What a test runs on.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Session, built};

/// A board, and the kernel on it.
#[derive(Clone, Copy)]
pub struct Platform {
    /// The board's name.
    pub board: &'static str,
    /// The value for `--kernel`.
    pub kernel: &'static str,
    /// The version of the board's GIC.
    pub gic: u32,
}

impl Platform {
    /// The embedded kernel on QEMU's `virt` with a GICv2.
    pub const GICV2: Self = Self {
        board: "qemu_virt_aarch64",
        kernel: "embedded",
        gic: 2,
    };
    /// The embedded kernel on QEMU's `virt` with a GICv3.
    pub const GICV3: Self = Self {
        board: "qemu_virt_aarch64_gicv3",
        kernel: "embedded",
        gic: 3,
    };

    /// QEMU with `image` as its only software. The caller may add arguments.
    pub fn bare(self, image: &Path) -> Command {
        let mut qemu = Command::new("qemu-system-aarch64");
        qemu.args(["-M", &format!("virt,gic-version={}", self.gic)])
            .args(["-cpu", "cortex-a53", "-nic", "none", "-display", "none"])
            .args(["-monitor", "none", "-serial", "stdio", "-kernel"])
            .arg(image);
        qemu
    }

    /// `septum run` of a system file. The caller may add arguments.
    pub fn septum_run(self, file: &Path) -> Command {
        let mut septum = Command::new(built("release/septum"));
        // The timeout ends the run even if the test is killed.
        septum
            .arg("run")
            .arg(file)
            .env_remove("SEPTUM_HOME")
            .args([
                "--board",
                self.board,
                "--kernel",
                self.kernel,
                "--timeout",
                "600",
            ])
            .arg("--search-path")
            .arg(built("test-guests"));
        septum
    }

    /// Writes a system file whose `<system>` element holds `body`.
    pub fn project(self, body: &str) -> Project {
        let folder = TempDir::new().expect("cannot make a temporary folder");
        let project = Project {
            platform: self,
            folder,
        };
        project.write(
            "system.xml",
            &format!("<system board=\"{}\">\n{body}\n</system>\n", self.board),
        );
        project
    }

    /// Boots the system whose `<system>` element holds `body`.
    pub fn boot(self, body: &str) -> Session {
        self.project(body).boot(&[])
    }
}

/// A temporary folder with a system file.
pub struct Project {
    platform: Platform,
    folder: TempDir,
}

impl Project {
    /// Writes a file beside the system file, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).expect("cannot write to the temporary folder");
        path
    }

    /// Boots the system, with more `arguments` for `septum run`.
    pub fn boot(self, arguments: &[&str]) -> Session {
        let mut septum = self
            .platform
            .septum_run(&self.folder.path().join("system.xml"));
        let mut session = Session::start(septum.args(arguments));
        session.folder = Some(self.folder);
        session
    }
}

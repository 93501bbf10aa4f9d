//! What a test runs on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::RwLock;

use tempfile::TempDir;

use crate::{Session, built, sdk};

/// A board, and the kernel on it.
#[derive(Clone, Copy)]
pub struct Platform {
    /// The board's name.
    pub board: &'static str,
    /// The value for `--kernel`.
    pub kernel: &'static str,
    /// The version of the board's GIC.
    pub gic: u32,
    /// Whether the PDs must do without the embedded kernel's extra calls.
    pub portable: bool,
}

impl Platform {
    /// The embedded kernel on QEMU's `virt` with a GICv2.
    pub const GICV2: Self = Self {
        board: "qemu_virt_aarch64",
        kernel: "embedded",
        gic: 2,
        portable: false,
    };
    /// The embedded kernel on QEMU's `virt` with a GICv3.
    pub const GICV3: Self = Self {
        board: "qemu_virt_aarch64_gicv3",
        kernel: "embedded",
        gic: 3,
        portable: false,
    };
    /// The embedded kernel, with the PDs on the paths that they take on seL4.
    pub const PORTABLE: Self = Self {
        portable: true,
        ..Self::GICV2
    };
    /// seL4, from the SDK that `MICROKIT_SDK` names.
    pub const SEL4: Self = Self {
        kernel: "sel4",
        ..Self::PORTABLE
    };

    /// Whether the kernel is seL4.
    pub fn is_sel4(self) -> bool {
        self.kernel == Self::SEL4.kernel
    }

    /// Runs a test. Those on seL4 run alone: its cores spin while they wait for each other, and
    /// hardly move unless the host runs them all at once.
    pub fn run(self, test: fn(Self)) {
        static HOST: RwLock<()> = RwLock::new(());
        // A failed test poisons the lock, but the error still holds its guard.
        let _alone = self.is_sel4().then(|| HOST.write());
        let _shared = (!self.is_sel4()).then(|| HOST.read());
        test(self);
    }

    /// More arguments for a system that needs only core 0. They spare seL4 its multicore kernel.
    pub fn one_core(self) -> &'static [&'static str] {
        if self.is_sel4() {
            &["--cores", "1"]
        } else {
            &[]
        }
    }

    /// QEMU with `image` as its only software. The caller may add arguments.
    pub fn bare(self, image: &Path) -> Command {
        let mut qemu = Command::new("qemu-system-aarch64");
        qemu.args(["-M", &format!("virt,gic-version={}", self.gic)])
            .args(["-cpu", "cortex-a53", "-nic", "none", "-display", "none"])
            .args(["-monitor", "none", "-serial", "stdio", "-kernel"])
            .arg(image);
        qemu
    }

    /// `septum SUBCOMMAND` of a system file. The caller may add arguments.
    pub fn septum(self, subcommand: &str, file: &Path) -> Command {
        let mut septum = Command::new(built("release/septum"));
        septum
            .arg(subcommand)
            .arg(file)
            .env_remove("SEPTUM_HOME")
            .args(["--board", self.board, "--kernel", self.kernel])
            .arg("--search-path")
            .arg(built("test-guests"));
        if self.is_sel4() {
            septum.env("MICROKIT_SDK", sdk());
        } else if self.portable {
            septum.arg("--portable");
        }
        septum
    }

    /// `septum run` of a system file. The caller may add arguments.
    pub fn septum_run(self, file: &Path) -> Command {
        let mut septum = self.septum("run", file);
        // The timeout ends the run even if the test is killed.
        septum.args(["--timeout", "600"]);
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
    /// The path of a file beside the system file.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file beside the system file, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        std::fs::write(&path, text).expect("cannot write to the temporary folder");
        path
    }

    /// Boots the system, with more `arguments` for `septum run`.
    pub fn boot(self, arguments: &[&str]) -> Session {
        let mut septum = self.platform.septum_run(&self.path("system.xml"));
        let mut session = Session::start(septum.args(arguments));
        session.folder = Some(self.folder);
        session
    }
}

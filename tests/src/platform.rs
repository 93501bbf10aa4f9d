//! What a test runs on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::RwLock;

use tempfile::TempDir;

use crate::{Session, VIRTUAL_TIME, built, sdk};

/// A board, and the kernel on it.
#[derive(Clone, Copy)]
pub struct Platform {
    /// The board's name.
    pub board: &'static str,
    /// The value for `--kernel`.
    pub kernel: &'static str,
    /// The version of the board's GIC, or 0 on RISC-V.
    pub gic: u32,
    /// Whether the PDs must do without the embedded kernel's extra calls.
    pub portable: bool,
    /// Whether `virt` gets EL3, and so a GIC with two security states.
    pub secure: bool,
    /// Whether the kernel saves, wipes and restores a vCPU each time that a PD has run.
    pub restless: bool,
}

impl Platform {
    /// The embedded kernel on QEMU's `virt` with a GICv2.
    pub const GICV2: Self = Self {
        board: "qemu_virt_aarch64",
        kernel: "embedded",
        gic: 2,
        portable: false,
        secure: false,
        restless: false,
    };
    /// The embedded kernel on QEMU's `virt` with a GICv3.
    pub const GICV3: Self = Self {
        board: "qemu_virt_aarch64_gicv3",
        gic: 3,
        ..Self::GICV2
    };
    /// [`Self::GICV2`], with the GIC seen from the non-secure side, as on real boards.
    pub const GICV2_SECURE: Self = Self {
        secure: true,
        ..Self::GICV2
    };
    /// The same for [`Self::GICV3`].
    pub const GICV3_SECURE: Self = Self {
        secure: true,
        ..Self::GICV3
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
    /// QEMU's RISC-V `virt`.
    pub const RISCV: Self = Self {
        board: "qemu_virt_riscv64",
        gic: 0,
        ..Self::GICV2
    };
    /// The same with H, Sstc, an APLIC and IMSICs.
    pub const AIA: Self = Self {
        board: "qemu_virt_riscv64_aia",
        ..Self::RISCV
    };
    /// The Icicle Kit.
    pub const ICICLE: Self = Self {
        board: "icicle",
        ..Self::RISCV
    };

    /// The ZCU102.
    pub const ZCU102: Self = Self {
        board: "zcu102",
        ..Self::GICV2
    };

    /// [`Self::GICV2`], with a restless kernel.
    pub const GICV2_RESTLESS: Self = Self {
        restless: true,
        ..Self::GICV2
    };
    /// The same for [`Self::GICV3`].
    pub const GICV3_RESTLESS: Self = Self {
        restless: true,
        ..Self::GICV3
    };
    /// The same for [`Self::RISCV`].
    pub const RISCV_RESTLESS: Self = Self {
        restless: true,
        ..Self::RISCV
    };

    /// Whether the board is a RISC-V one.
    pub fn is_riscv(self) -> bool {
        self.gic == 0
    }

    /// Whether the board is the Icicle Kit.
    pub fn is_icicle(self) -> bool {
        self.board == Self::ICICLE.board
    }

    /// The board's number for the `nth` of its cores that can run a guest.
    pub fn core(self, nth: u32) -> u32 {
        nth + u32::from(self.is_icicle())
    }

    /// Where the board's RAM starts.
    pub fn ram(self) -> u64 {
        if self.is_riscv() {
            0x8000_0000
        } else {
            0x4000_0000
        }
    }

    /// The `delivery` that bypasses the VMM on every kernel.
    pub fn quick_delivery(self) -> &'static str {
        if self.is_riscv() { "direct" } else { "fast" }
    }

    /// The element for a device whose line a test guest can drive, and its address.
    pub fn device(self) -> (&'static str, u64) {
        match (self.is_icicle(), self.is_riscv()) {
            (true, _) => (r#"<device name="uart1"/>"#, 0x2010_0000),
            (_, true) => (r#"<device name="rtc0"/>"#, 0x10_1000),
            _ => (r#"<device name="rtc0"/>"#, 0x901_0000),
        }
    }

    /// Arguments for a run whose time depends on nothing but its instructions.
    pub fn virtual_time(self) -> &'static [&'static str] {
        &VIRTUAL_TIME[..if self.is_riscv() {
            1
        } else {
            VIRTUAL_TIME.len()
        }]
    }

    /// The folder of the guests from `tests/guests`.
    pub fn test_guests(self) -> PathBuf {
        built(if self.is_riscv() {
            "test-guests/riscv64"
        } else {
            "test-guests"
        })
    }

    /// A built-in guest's file.
    pub fn builtin(self, name: &str) -> PathBuf {
        built(&format!("lib/septum/{}/guests/{name}", self.arch()))
    }

    /// The name of its folder in an installation.
    pub fn arch(self) -> &'static str {
        if self.is_riscv() {
            "riscv64"
        } else {
            "aarch64"
        }
    }

    /// Makes `home` a `SEPTUM_HOME`, by adding a link to each installed file that it lacks.
    pub fn complete_home(self, home: &Path) {
        let installed = built(&format!("lib/septum/{}", self.arch()));
        for entry in installed
            .read_dir()
            .expect("cannot list the installed files")
            .flatten()
        {
            let link = home.join(self.arch()).join(entry.file_name());
            let made = std::os::unix::fs::symlink(entry.path(), &link);
            assert!(
                made.is_ok() || link.exists(),
                "cannot make {}",
                link.display()
            );
        }
    }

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

    /// QEMU with `image` as its only software, apart from OpenSBI on RISC-V. The caller may add
    /// arguments.
    pub fn bare(self, image: &Path) -> Command {
        let (arch, machine, cpu) = match self.gic {
            0 => ("riscv64", "virt".into(), "rv64,h=false,sstc=false"),
            gic => ("aarch64", format!("virt,gic-version={gic}"), "cortex-a53"),
        };
        let mut qemu = Command::new(format!("qemu-system-{arch}"));
        qemu.args(["-M", &machine])
            .args(["-cpu", cpu, "-nic", "none", "-display", "none"])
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
            .arg(self.test_guests());
        if self.restless {
            self.complete_home(&built("restless"));
            septum.env("SEPTUM_HOME", built("restless"));
        }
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
        if self.secure {
            septum.args(["--qemu-arg=-machine", "--qemu-arg=secure=on"]);
        }
        septum
    }

    /// Writes a system file whose `<system>` element holds `body`. In its `cpus="…"`, the numbers are
    /// those that [`Self::core`] takes.
    pub fn project(self, body: &str) -> Project {
        let body = self.renumber(body);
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

    fn renumber(self, body: &str) -> String {
        const ATTRIBUTE: &str = "cpus=\"";
        let mut pieces = body.split(ATTRIBUTE);
        let start = pieces.next().unwrap_or_default().to_owned();
        let shift = |c: char| {
            c.to_digit(10)
                .map_or(c.into(), |n| self.core(n).to_string())
        };
        pieces.fold(start, |text, piece| {
            let (list, rest) = piece.split_once('"').expect("the attribute does not end");
            let list: String = list.chars().map(shift).collect();
            format!("{text}{ATTRIBUTE}{list}\"{rest}")
        })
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

//! Runs the command as a user would, on stand-ins for the kernel, the PDs and the guests.

mod attachable;
mod attestation;
mod bandwidth;
mod colors;
mod commands;
mod direct;
mod dma;
mod doorbells;
mod eemi;
#[path = "../../microkit/tests/support/elf.rs"]
mod elf;
mod errors;
mod expansion;
mod guests;
mod hardware_warnings;
mod import;
mod installed;
mod installing;
mod integrators;
mod layers;
mod limits;
mod map;
mod operating;
mod outputs;
mod packed;
mod pci;
mod processors;
mod schedule;
mod schema;
mod shared_devices;
mod wrapped;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use septum_protocols::boot::KERNEL;
use tempfile::TempDir;
use zerocopy::FromBytes;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// A folder with an installation, and some guests to put in `system.xml`.
struct Project(TempDir);

/// What a command did.
struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let mut code = vec![0; 0x1800];
        code[56..60].copy_from_slice(b"ARM\x64");
        let kernel = elf::build(
            &[
                (KERNEL, &code, 0x1800, 5),
                (KERNEL + 0x3000, b"data", 0x2000, 6),
            ],
            &[],
        );
        for name in ["kernel-gicv2", "kernel-gicv3"] {
            project.write(&format!("home/aarch64/{name}.elf"), &kernel);
        }
        for name in installed::pds() {
            project.write(&format!("home/aarch64/{name}"), elf::program());
        }
        project.write("home/aarch64/guests/linux/Image", linux(0, 0x10_0000));
        project.write("home/aarch64/guests/linux/initrd.cpio", "initrd");
        project.write(
            "home/aarch64/guests/control-loop.elf",
            guest_at(0x4020_0000),
        );
        project.write("home/aarch64/guests/u-boot.bin", "flat");
        project.write("g.bin", "flat");
        project.write("pd.elf", elf::program());
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes `system.xml`, with `body` from its second line.
    fn system(&self, body: &str) -> &Self {
        self.write(
            "system.xml",
            format!("<system board='qemu_virt_aarch64'>\n{body}\n</system>"),
        );
        self
    }

    fn septum(&self, args: &[&str]) -> Run {
        let mut septum = Command::new(env!("CARGO_BIN_EXE_septum"));
        self.run(septum.args(args).env("SEPTUM_HOME", self.path("home")))
    }

    fn run(&self, command: &mut Command) -> Run {
        let output = command
            .current_dir(self.0.path())
            .env_remove("MICROKIT_SDK")
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    fn check(&self, body: &str) -> Run {
        self.system(body).septum(&["check", "system.xml"])
    }

    /// Expands a system into `out`, and returns the XML.
    fn expand(&self, body: &str) -> String {
        self.system(body)
            .septum(&["expand", "system.xml", "-o", "out"])
            .passes();
        String::from_utf8(self.read("out/system.system")).unwrap()
    }

    /// A PD's table, after [`Self::expand`].
    fn table<T: FromBytes>(&self, pd: &str) -> T {
        T::read_from_prefix(&self.read(&format!("out/{pd}_config.bin")))
            .unwrap()
            .0
    }
}

impl Run {
    #[track_caller]
    fn passes(self) -> Self {
        assert_eq!(self.code, 0, "{}", self.err);
        self
    }

    #[track_caller]
    fn fails_with(self, texts: &[&str]) -> Self {
        assert_eq!(self.code, 1, "expected {texts:?}, got:\n{}", self.err);
        for text in texts {
            assert!(self.err.contains(text), "no `{text}` in:\n{}", self.err);
        }
        self
    }
}

/// A partition of 16 MiB that runs `g.bin`, on one line.
fn partition(name: &str, cpus: &str, attributes: &str, children: &str) -> String {
    format!(
        "<partition name='{name}' cpus='{cpus}' memory='16M' {attributes}><kernel path='g.bin'/>{children}</partition>\n"
    )
}

/// Partitions `a` and `b`, with these children.
fn pair(first: &str, second: &str) -> String {
    partition("a", "0", "", first) + &partition("b", "1", "", second)
}

fn linux(text_offset: u64, image_size: u64) -> Vec<u8> {
    let mut image = vec![0x11; 0x1000];
    image[8..16].copy_from_slice(&text_offset.to_le_bytes());
    image[16..24].copy_from_slice(&image_size.to_le_bytes());
    image[56..60].copy_from_slice(b"ARM\x64");
    image
}

fn guest_at(address: u64) -> Vec<u8> {
    elf::build(&[(address, b"code", 0x1000, 5)], &[])
}

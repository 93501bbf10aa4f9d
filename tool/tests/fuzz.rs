//! Seeded mutations of each kind of file that the command reads. It must accept them or give an
//! error, and never crash. `FUZZ_SEEDS=FROM..TO` runs other seeds, or one again.

#[allow(dead_code, reason = "other tests use the rest")]
#[path = "../microkit/tests/support/elf.rs"]
mod elf;
#[path = "cli/installed.rs"]
mod installed;

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::process::{Command, Output};

use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};
use septum_protocols::boot::KERNEL;
use tempfile::TempDir;

const BOARD: &str = include_str!("../../boards/qemu_virt_aarch64.toml");
const SYSTEM: &str = r#"<system board="board.toml" version="1" console="uart0">
  <partition name="a" cpus="0" memory="16MiB" critical="true" on_fault="restart" watchdog="100ms">
    <kernel path="guest" cmdline="quiet"/>
    <overlay path="more.dtbo"/>
    <device name="rtc0" delivery="fast"/>
  </partition>
  <partition name="b" cpus="1-2" memory="0x100_0000" ram_base="0x8000_0000" on_reset="stop">
    <kernel path="flat" load_addr="0x8020_0000" entry="0x8020_0000"/>
    <initrd path="flat"/>
    <device_tree path="own.dtb"/>
    <vmm path="pd.elf"/>
    <device name="fpga" phys_addr="0xa00_0000" size="0x200"><irq irq="48" trigger="edge"/></device>
  </partition>
  <shared_memory name="s" size="4KiB" phys_addr="0x7000_0000" cached="false">
    <member partition="a" perms="rw" vaddr="0x3000_0000" irq="210"/>
    <member partition="b" perms="r" notify="false"/>
    <member pd="p" vaddr="0x400_0000" id="1"/>
  </shared_memory>
  <memory_region name="m" size="0x1000" page_size="0x1000"/>
  <protection_domain name="p" cpu="3" priority="7" budget="100" period="200" stack_size="0x2000">
    <program_image path="pd.elf"/>
    <map mr="m" vaddr="0x500_0000" perms="rw" setvar_vaddr="a"/>
    <irq irq="49" id="5"/>
  </protection_domain>
</system>
"#;

const EDGE_NUMBERS: [u64; 16] = [
    0,
    1,
    2,
    8,
    31,
    32,
    64,
    1019,
    1024,
    0xfff,
    0x4000_0000,
    0xffff_ffff,
    1 << 40,
    1 << 63,
    !0xfff,
    !0,
];

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for folder in ["portable", "wide"] {
            fs::create_dir_all(project.0.path().join("home/aarch64").join(folder)).unwrap();
        }
        let kernel = elf::build(&[(KERNEL, &linux(), 0x1000, 5)], &[]);
        project.write("home/aarch64/kernel-gicv2.elf", &kernel);
        for name in installed::pds() {
            project.write(&format!("home/aarch64/{name}"), &elf::program());
        }
        project.write("pd.elf", &elf::program());
        project.write("board.toml", BOARD.as_bytes());
        project.write("guest", &linux());
        project.write("flat", b"flat");
        project.write("more.dtbo", &overlay());
        // The tree that the tool makes is a fair sample of a user's own.
        let without_tree = SYSTEM.replace(r#"<device_tree path="own.dtb"/>"#, "");
        project.write("system.xml", without_tree.as_bytes());
        let expansion = project.septum(&["expand", "system.xml", "-o", "out"]);
        assert!(expansion.status.success(), "{expansion:?}");
        project.write("own.dtb", &project.read("out/b.dtb"));
        project.write("system.xml", SYSTEM.as_bytes());
        project
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn septum(&self, arguments: &[&str]) -> Output {
        let mut septum = Command::new(env!("CARGO_BIN_EXE_septum"));
        septum.args(arguments).current_dir(self.0.path());
        septum.env("SEPTUM_HOME", self.0.path().join("home"));
        septum.env("RUST_BACKTRACE", "0").output().unwrap()
    }

    fn fuzz(&self, file: &str, mutate: fn(&mut Rng, &mut Vec<u8>)) {
        let check = || self.septum(&["check", "system.xml"]);
        let (sound, control) = (self.read(file), check());
        assert!(control.status.success(), "{control:?}");
        let (mut refused, mut crashes) = (0, String::new());
        for seed in seeds() {
            let (mut rng, mut bytes) = (Rng::with_seed(seed), sound.clone());
            (0..rng.u8(1..=2)).for_each(|_| mutate(&mut rng, &mut bytes));
            self.write(file, &bytes);
            let Output { status, stderr, .. } = check();
            let complaint = String::from_utf8_lossy(&stderr);
            match status.code() {
                Some(0) => {}
                Some(1) if complaint.contains("error") => refused += 1,
                _ => crashes += &format!("seed {seed}, {status}: {}\n", complaint.trim()),
            }
        }
        assert!(crashes.is_empty(), "{crashes}");
        assert!(
            refused >= seeds().count() / 20,
            "the mutations reach nothing"
        );
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("FUZZ_SEEDS") else {
        return 0..100;
    };
    let range = text.split_once("..");
    let range = range.and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    range.expect("FUZZ_SEEDS must be FROM..TO")
}

fn linux() -> Vec<u8> {
    let mut image = vec![0; 64];
    image[16..24].copy_from_slice(&0x10_0000_u64.to_le_bytes());
    image[56..60].copy_from_slice(b"ARM\x64");
    image
}

fn overlay() -> Vec<u8> {
    let node = |name, properties: &[(&str, &[u8])], children: Vec<DeviceTreeNode>| {
        let mut node = DeviceTreeNode::new(name).unwrap();
        for &(name, value) in properties {
            node.add_property(DeviceTreeProperty::new(name, value).unwrap());
        }
        children.into_iter().for_each(|child| node.add_child(child));
        node
    };
    let added = node(
        "added",
        &[("phandle", &[0, 0, 0, 1]), ("peer", &[0, 0, 0, 1])],
        vec![],
    );
    let content = node("__overlay__", &[("status", b"okay\0")], vec![added]);
    let local = node("added", &[("peer", &[0; 4])], vec![]);
    let local = node(
        "fragment@0",
        &[],
        vec![node("__overlay__", &[], vec![local])],
    );
    let mut tree = DeviceTree::new();
    for child in [
        node("fragment@0", &[("target", &[0xff; 4])], vec![content]),
        node("__fixups__", &[("rtc0", b"/fragment@0:target:0\0")], vec![]),
        node("__local_fixups__", &[], vec![local]),
    ] {
        tree.root.add_child(child);
    }
    tree.to_dtb()
}

fn edge_number(rng: &mut Rng) -> u64 {
    EDGE_NUMBERS[rng.usize(..EDGE_NUMBERS.len())]
}

fn mutate_bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    if bytes.is_empty() {
        return;
    }
    // Headers come first.
    let reach = if rng.bool() { 0xb0 } else { bytes.len() };
    let (at, number) = (rng.usize(..reach.min(bytes.len())), edge_number(rng));
    let mut put = |at: usize, field: &[u8]| {
        let place = bytes.iter_mut().skip(at - at % field.len());
        place.zip(field).for_each(|(byte, new)| *byte = *new);
    };
    match rng.u8(..12) {
        0..3 => put(at, &number.to_le_bytes()),
        3..6 => put(at, &(number as u32).to_be_bytes()),
        6..8 => put(at, &[rng.u8(..)]),
        8..11 => bytes[at] ^= 1 << rng.u8(..8),
        _ => bytes.truncate(at),
    }
}

/// Mostly keeps the syntax, to get past the parser.
fn mutate_text(rng: &mut Rng, bytes: &mut Vec<u8>) {
    const ODD: [&str; 8] = [
        "",
        "-1",
        "é\u{202e}",
        "&#0;",
        "3-0",
        "0-99999999999",
        "99999999999GiB",
        "0ns",
    ];
    let text = String::from_utf8_lossy(bytes).into_owned();
    let is_value = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    if lines.is_empty() {
        return;
    }
    let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    match rng.u8(..12) {
        0 => return mutate_bytes(rng, bytes),
        1 => _ = lines.remove(at),
        2 => lines.insert(at, lines[other].clone()),
        kind => {
            let starts = |(at, c): &(usize, char)| {
                let before = text[..*at].chars().next_back().unwrap_or_default();
                (c.is_ascii_digit() && !is_value(before)) || (kind < 5 && before == '"')
            };
            let places: Vec<_> = text.char_indices().filter(starts).collect();
            let Some((start, _)) = rng.choice(places) else {
                return;
            };
            let rest = text[start..].trim_start_matches(is_value);
            let value = match kind {
                3 | 5 => ODD[rng.usize(..ODD.len())].to_owned(),
                4 => ["a", "b", "p", "m", "rtc0", "uart0"][rng.usize(..6)].to_owned(),
                _ => edge_number(rng).to_string(),
            };
            lines = vec![[&text[..start], &value, rest].concat()];
        }
    }
    *bytes = lines.join("\n").into_bytes();
}

fn fuzz_guest(image: &[u8]) {
    let project = Project::new();
    project.write("guest", image);
    project.fuzz("guest", mutate_bytes);
}

#[test]
fn system_files() {
    Project::new().fuzz("system.xml", mutate_text);
}

#[test]
fn board_files() {
    Project::new().fuzz("board.toml", mutate_text);
}

#[test]
fn device_trees() {
    Project::new().fuzz("own.dtb", mutate_bytes);
}

#[test]
fn overlays() {
    Project::new().fuzz("more.dtbo", mutate_bytes);
}

#[test]
fn vmms() {
    Project::new().fuzz("pd.elf", mutate_bytes);
}

#[test]
fn elf_guests() {
    let segments = [
        (0x4020_0000, &b"code"[..], 4, 5),
        (0x4030_0000, b"data", 0x1000, 6),
    ];
    fuzz_guest(&elf::build(&segments, &[("main", 0x4020_0000, 4)]));
}

#[test]
fn linux_guests() {
    fuzz_guest(&linux());
}

#[test]
fn gzipped_guests() {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&linux()).unwrap();
    fuzz_guest(&gzip.finish().unwrap());
}

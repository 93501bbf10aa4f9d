//! Device trees and overlays that the user wrote.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use dtoolkit::Node;
use dtoolkit::model::DeviceTree;
use dtoolkit::model::overlay::OverlayApplier;
use septum_host::Size;
use septum_host::cleanup::Scratch;
use septum_source::Source;

/// The most that Linux accepts.
const LARGEST: u64 = 2 << 20;
#[cfg(target_os = "linux")]
const DTC_MEMORY: u64 = 256 << 20;
const MAGIC: [u8; 4] = 0xd00d_feed_u32.to_be_bytes();

/// Reads a compiled tree, or compiles a source file.
pub fn load(path: &Path) -> Result<DeviceTree> {
    let name = path.display();
    let mut bytes = septum_host::files::read(path, LARGEST)?;
    if !bytes.starts_with(&MAGIC) {
        let is_source = path
            .extension()
            .is_some_and(|kind| kind == "dts" || kind == "dtso");
        ensure!(
            is_source,
            "{name} is not a compiled device tree, nor named .dts or .dtso"
        );
        bytes = compile(path, bytes)?;
    }
    super::unpack::unpack(&bytes).with_context(|| format!("{name} is a damaged device tree"))
}

/// Applies the overlay in a file.
pub fn overlay(tree: &mut DeviceTree, path: &Path) -> Result<()> {
    let name = path.display();
    let overlay = load(path)?;
    // Whatever is outside a fragment would be dropped in silence.
    let stray = overlay
        .root
        .children()
        .find(|node| !node.name().starts_with("__") && node.child("__overlay__").is_none());
    if stray.is_some() || overlay.root.children().next().is_none() {
        bail!("{name} is not an overlay: it needs `/plugin/;`, and `&{{/}} {{ … }};` for the root");
    }
    let applied = OverlayApplier::new(tree).apply_overlay_tree(overlay);
    applied.with_context(|| format!("cannot apply {name}"))
}

fn compile(path: &Path, mut source: Vec<u8>) -> Result<Vec<u8>> {
    // dtc takes neither UTF-16 nor a byte-order mark, but does take comments in Latin-1.
    if let Ok(text) = Source::from_bytes(path, &source) {
        source = text.text().into();
    }
    let folder = path.parent().filter(|folder| folder.is_dir());
    let folder = folder.unwrap_or(Path::new("."));
    let scratch = Scratch::new()?;
    let included = scratch.path().join("included");
    let mut dtc = Command::new("dtc")
        .arg("--out-dependency")
        .arg(&included)
        .args(["--quiet", "--symbols", "-I", "dts", "-O", "dtb", "-"])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run `dtc`; install device-tree-compiler, or give a compiled .dtb")?;
    // `/incbin/` can name a file that has no end. Where this fails, the limit is lower already.
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Pid, Resource, Rlimit, prlimit};
        let (current, maximum) = (Some(DTC_MEMORY), Some(DTC_MEMORY));
        let limit = Rlimit { current, maximum };
        let _ = prlimit(Some(Pid::from_child(&dtc)), Resource::As, limit);
    }
    let mut input = dtc.stdin.take().context("dtc has no input")?;
    let source = [format!("# 1 {:?}\n", path.to_string_lossy()).into(), source].concat();
    // If dtc stops reading, it says why.
    std::thread::spawn(move || input.write_all(&source));
    let output = dtc.wait_with_output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "dtc cannot compile {}:\n{}",
        path.display(),
        complaint.trim()
    );
    ensure!(
        output.stdout.len() as u64 <= LARGEST,
        "{} is too large: over {} compiled",
        path.display(),
        Size(LARGEST)
    );
    let included = std::fs::read_to_string(included).unwrap_or_default();
    note_inputs(folder, &included);
    Ok(output.stdout)
}

/// Notes the files in dtc's list. Spaces part their names, and some versions do not escape those
/// within a name, so any run of words may be one.
fn note_inputs(folder: &Path, list: &str) {
    let list = list.trim_end().replace("\\ ", " ");
    let words = Vec::from_iter(list.split(' '));
    for first in 0..words.len() {
        for last in first..words.len() {
            septum_host::files::note_input(&folder.join(words[first..=last].join(" ")));
        }
    }
}

//! Runs a partition's guest on bare QEMU, with the images and the device tree that it has under
//! Septum. QEMU adapts the tree's memory and PSCI conduit.

use std::ffi::OsString;

use anyhow::{Context, Result};
use septum_protocols::config::part;

use super::rig::Rig;
use super::table::Figures;
use crate::build::{Image, Job, Purpose};
use crate::guest::Guest;

/// The arm64 `Image` header: Linux's Documentation/arch/arm64/booting.rst.
const HEADER_SIZE: u64 = 64;
const MAGIC: &[u8] = b"ARM\x64";
const BRANCH: u64 = 0x1400_0000;

/// An image that QEMU's `-kernel` takes.
pub fn image(rig: &Rig, bytes: Vec<u8>) -> Image {
    Image {
        bytes,
        load_addr: rig.board.memory.base,
        has_header: true,
        spins: false,
        log: None,
        kernel_faults: None,
    }
}

pub fn run(rig: &Rig, job: &Job) -> Result<Figures> {
    let planned = job.reporting(|report| job.plan(Purpose::Image, report))?;
    let (guest, partition) = (&planned.guests[0], &planned.model.partitions[0]);
    // Linux takes longer to start with more memory.
    let ram = guest.view.ram.end() - rig.board.memory.base;
    let mut arguments: Vec<OsString> = vec!["-m".into(), format!("{}M", ram >> 20).into()];
    arguments.extend(["-smp".into(), partition.cpus.value.len().to_string().into()]);
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    for (part, piece) in guest.pieces().filter(|&(part, _)| part != part::KERNEL) {
        let name = if part == part::INITRD {
            "initrd"
        } else {
            "dtb"
        };
        let path = folder.path().join(name);
        std::fs::write(&path, &piece.bytes).context("cannot write a temporary file")?;
        arguments.extend([format!("-{name}").into(), path.into()]);
    }
    let cmdline = partition.kernel.as_ref().and_then(|k| k.cmdline.as_ref());
    arguments.extend(
        cmdline
            .into_iter()
            .flat_map(|line| ["-append".into(), line.into()]),
    );
    rig.boot(&image(rig, kernel(rig, guest)), false, arguments)
}

/// The guest's kernel in one piece. QEMU passes a tree only to what has a header, so it gets one.
fn kernel(rig: &Rig, guest: &Guest) -> Vec<u8> {
    let pieces = guest.pieces().filter(|&(part, _)| part == part::KERNEL);
    let pieces: Vec<_> = pieces.map(|(_, piece)| piece).collect();
    if matches!(pieces[0].bytes.get(56..60), Some(MAGIC | b"RSC\x05")) {
        return pieces[0].bytes.clone();
    }
    let start = pieces.iter().map(|piece| piece.place.base).min();
    let start = start.unwrap_or(guest.entry) - HEADER_SIZE;
    let end = pieces.iter().map(|piece| piece.place.end()).max();
    let size = end.unwrap_or(guest.entry) - start;
    let header = [
        BRANCH | ((guest.entry - start) / 4),
        start - rig.board.memory.base,
        size,
    ];
    let mut bytes = header.map(u64::to_le_bytes).concat();
    bytes.resize(size as usize, 0);
    bytes[56..60].copy_from_slice(MAGIC);
    for piece in pieces {
        let offset = (piece.place.base - start) as usize;
        bytes[offset..][..piece.bytes.len()].copy_from_slice(&piece.bytes);
    }
    bytes
}

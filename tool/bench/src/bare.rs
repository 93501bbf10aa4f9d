//! Runs a partition's guest on bare QEMU, with the images and the device tree that it has under
//! Septum. On Arm, QEMU adapts the tree's memory and PSCI conduit. On RISC-V, OpenSBI is in M-mode.

use std::ffi::OsString;

use anyhow::{Context, Result};
use septum_board::{Arch, Board};
use septum_compile::loader::arm64_header;
use septum_compile::{Image, Job, Purpose};
use septum_host::files;
use septum_install::Install;
use septum_model::Partition;
use septum_placement::{Guest, Segment, firmware};
use septum_protocols::config::part;
use septum_run::{Machine, quoted};

use super::counted::boot;
use super::table::Figures;

/// That of [`arm64_header`].
const HEADER_SIZE: u64 = 64;

/// An image that QEMU's `-kernel` takes.
pub fn image(board: &Board, bytes: Vec<u8>) -> Image {
    Image {
        bytes: bytes.into(),
        load_addr: board.memory.base,
        has_header: true,
        spins: false,
        needs_firmware: false,
        log: None,
        kernel_faults: None,
    }
}

/// Runs the probe, which needs no tree.
pub fn probe(board: &Board, install: &Install) -> Result<Figures> {
    let bytes = files::read(&install.probe(board)?, board.memory.size)?;
    let arguments = match board.kernel_is_firmware() {
        true => opensbi(install, 1)?,
        false => Vec::new(),
    };
    boot(&Machine::bare(board), &image(board, bytes), arguments)
}

/// Runs Linux on one core and 256 MiB, with QEMU's own tree and these further `arguments`.
pub fn linux(board: &Board, install: &Install, mut arguments: Vec<OsString>) -> Result<Figures> {
    let bytes = files::read(&install.require("guests/linux/Image")?, board.memory.size)?;
    arguments.extend(["-m", "256M", "-smp", "1"].map(OsString::from));
    if board.kernel_is_firmware() {
        arguments.extend(opensbi(install, 1)?);
    }
    boot(&Machine::bare(board), &image(board, bytes), arguments)
}

/// All harts share the clock, and OpenSBI's would spin on it, so there are no more than `harts`.
fn opensbi(install: &Install, harts: usize) -> Result<Vec<OsString>> {
    let firmware = install.require("firmware/opensbi.bin")?;
    let harts = harts.to_string();
    Ok(vec![
        "-smp".into(),
        harts.into(),
        "-bios".into(),
        firmware.into(),
    ])
}

pub fn run(job: &Job) -> Result<Figures> {
    let planned = job.reporting(|report| job.plan(Purpose::Image, report))?;

    let (guest, partition) = (&planned.placement.guests[0], &planned.model.partitions[0]);
    let (board, cpus) = (&planned.model.board, &partition.cpus.value);
    let mut arguments = Vec::new();
    // Only QEMU's own tree has OpenSBI hand an APLIC's sources to S-mode.
    let has_own_tree = board.interrupt_controller.aplic().is_none();
    if board.kernel_is_firmware() {
        arguments = opensbi(
            &planned.install,
            cpus.iter().max().map_or(1, |last| last + 1),
        )?;
    }
    if !board.kernel_is_firmware() || !has_own_tree {
        // Linux takes longer to start with more memory.
        let ram = format!("{}M", (guest.view.ram.end() - board.memory.base) >> 20);
        let cmdline = partition.kernel.as_ref().and_then(|k| k.cmdline.as_deref());
        arguments.extend(["-m", &ram, "-smp", &cpus.len().to_string()].map(OsString::from));
        arguments.extend(
            cmdline
                .into_iter()
                .flat_map(|line| ["-append".into(), line.into()]),
        );
    }
    let folder = septum_host::cleanup::Scratch::new()?;
    let initrd = guest.pieces().filter(|&(part, _)| part == part::INITRD);
    for (part, piece) in initrd.chain(has_own_tree.then_some((part::DEVICE_TREE, &guest.tree))) {
        let path = folder.path().join(part.to_string());
        std::fs::write(&path, &piece.bytes).context("cannot write a temporary file")?;
        arguments.extend(match part {
            // QEMU would put it in the middle of the machine's RAM, and the guest has only the start.
            part::INITRD if board.kernel_is_firmware() && has_own_tree => {
                let (file, address) = (quoted(&path), piece.place.base);
                let loader = format!("loader,file={file},addr={address:#x},force-raw=on");
                ["-device".into(), loader.into()]
            }
            part::INITRD => ["-initrd".into(), path.into()],
            _ => ["-dtb".into(), path.into()],
        });
    }
    let kernel = kernel(board, partition, guest);
    let machine = Machine {
        hypervisor: false,
        // OpenSBI finds no power switch in a guest's tree, and halts instead.
        powers_off: !board.kernel_is_firmware() || !has_own_tree,
        ..Machine::of(&planned.model)
    };
    boot(&machine, &image(board, kernel), arguments)
}

/// The guest's kernel in one piece, without its firmware. On Arm, QEMU passes a tree only to what
/// has a header, so it gets one. On RISC-V it must start at its first byte.
fn kernel(board: &Board, partition: &Partition, guest: &Guest) -> Vec<u8> {
    let above_firmware = guest.view.ram.base + firmware::share(partition);
    let is_own = |&(part, piece): &(u64, &Segment)| {
        part == part::KERNEL && piece.place.base >= above_firmware
    };
    let pieces: Vec<_> = guest.pieces().filter(is_own).map(|(_, it)| it).collect();
    if board.arch.has_image_header(&pieces[0].bytes) {
        return pieces[0].bytes.to_vec();
    }
    let start = pieces.iter().map(|piece| piece.place.base).min();
    let mut start = start.unwrap_or(guest.entry);
    let end = pieces.iter().map(|piece| piece.place.end()).max();
    let end = end.unwrap_or(guest.entry);
    let mut bytes = Vec::new();
    if board.arch == Arch::Aarch64 {
        start -= HEADER_SIZE;
        bytes = arm64_header(
            guest.entry - start,
            start - board.memory.base,
            end - start,
            0,
        );
    }
    bytes.resize((end - start) as usize, 0);
    for piece in pieces {
        let offset = (piece.place.base - start) as usize;
        bytes[offset..][..piece.bytes.len()].copy_from_slice(&piece.bytes);
    }
    bytes
}

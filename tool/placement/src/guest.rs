//! Everything that goes into one guest's RAM, and where.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use septum_board::extent::Extent;
use septum_host::files;
use septum_model::{Model, Partition};
use septum_protocols::config::{self, Symbol, part};
use septum_source::{Diagnostics, Spanned, blame};

use crate::finder::Finder;
use crate::image::State;
use crate::physical::Addresses;
use crate::ram::Ram;
use crate::segment::{Segment, base_of};
use crate::view::View;
use crate::{audit, banks, firmware, program, tree, wrapped};

/// The part of a second copy of the tree. Attestation measures the first, and knows no such part.
const COPY: u64 = part::DEVICE_TREE + 1;

/// A guest that is ready to load.
pub struct Guest {
    /// Its addresses and lines.
    pub view: View,
    /// Its first instruction.
    pub entry: u64,
    /// The state in which its cores start.
    pub state: State,
    kernel: Vec<Segment>,
    initrd: Option<Segment>,
    /// The device tree whose address it is given.
    pub tree: Segment,
    /// The same, at the start of its RAM.
    leading_tree: Option<Segment>,
    /// The functions that fault reports can name, by address.
    pub symbols: Vec<Symbol>,
    /// Where its kernel was found.
    pub kernel_file: Option<PathBuf>,
    /// Where its firmware was found.
    pub firmware_file: Option<PathBuf>,
    /// The user's own VMM.
    pub vmm: Option<PathBuf>,
}

impl Guest {
    /// All that is loaded, in order, each with its [`part`].
    pub fn pieces(&self) -> impl Iterator<Item = (u64, &Segment)> {
        (self.kernel.iter().map(|piece| (part::KERNEL, piece)))
            .chain(self.initrd.iter().map(|piece| (part::INITRD, piece)))
            .chain([(part::DEVICE_TREE, &self.tree)])
            .chain(self.leading_tree.iter().map(|piece| (COPY, piece)))
    }

    /// How a broker loads it, from a region in which its pieces follow `start`. Each comes with its bytes.
    pub fn segments(&self, mut start: u64) -> Vec<(config::Segment, Bytes)> {
        let pieces = self.pieces().filter(|(_, piece)| !piece.bytes.is_empty());
        let segments = pieces.map(|(part, piece)| {
            // Aligned alike, source and destination can be copied in wide words.
            let (destination, size) = (self.offset_in_ram(piece.place), piece.bytes.len() as u64);
            let source = start.next_multiple_of(64) + destination % 64;
            start = source + size;
            let segment = config::Segment {
                source,
                destination,
                size,
                part,
            };
            (segment, piece.bytes.clone())
        });
        segments.collect()
    }

    /// Where a broker has a piece of its guest's RAM, from the start of the first bank.
    fn offset_in_ram(&self, piece: Extent) -> u64 {
        let mut before = 0;
        for bank in self.view.all_ram() {
            if bank.contains(piece) {
                return before + (piece.base - bank.base);
            }
            before += bank.size;
        }
        unreachable!("every piece has been placed in a bank")
    }

    /// Reads and places the files of partition `index`.
    pub(crate) fn place(
        model: &Model,
        addresses: &Addresses,
        index: usize,
        finder: &Finder,
        report: &mut Diagnostics,
    ) -> Option<Self> {
        let (board, partition) = (&model.board, &model.partitions[index]);
        let limit = program::room(partition, board);
        let name = partition.kernel.as_ref().map(|kernel| &kernel.path);
        let kernel_file = name.and_then(|name| finder.kernel(name, board, report));
        let program = (name.zip(kernel_file.as_deref()))
            .and_then(|file| program::read(file, partition, board, report));
        let is_elf = program.as_ref().is_some_and(|it| it.is_elf);
        let state = program.as_ref().map(|it| it.state).unwrap_or_default();
        if let Some(span) = partition.dump.filter(|_| state != State::default()) {
            report.error(
                span,
                "`dump` needs a guest that is 64-bit and little-endian",
            );
        }
        let (image, enclosed) = program.map(|it| (it.image, it.initrd)).unzip();
        let initrd = match finder.initrd(partition, report) {
            Some(path) => blame(read_initrd(&path.value, limit), path.span, report)
                .map(|bytes| path.map(|_| bytes)),
            None => (enclosed.flatten().zip(name)).map(|(value, name)| Spanned {
                value,
                span: name.span,
            }),
        };
        let mut find = |path, what| finder.file(path, what, report);
        let vmm = partition
            .vmm
            .as_ref()
            .and_then(|path| find(path, "VMM"))
            .map(|path| path.value);
        let own_tree = partition
            .device_tree
            .as_ref()
            .map(|path| find(path, "device tree"));
        let overlays: Vec<_> = partition
            .overlays
            .iter()
            .filter_map(|p| find(p, "overlay"))
            .collect();

        // A partition that lacks cores or memory has been reported.
        partition.cpus.value.first()?;
        let memory = partition.memory?;
        let fixed = (image.as_ref()).and_then(|image| banks::main_part(partition, board, image));
        let (base, blamed) = match (addresses.ram[index], fixed, &partition.kernel) {
            (Some(base), ..) => (base.value, base.span),
            // No room was found, and that has been reported.
            _ if partition.is_physical(board) => return None,
            (None, Some(place), Some(kernel)) => (
                base_of(place, Extent::new(board.memory.base, memory.value)),
                kernel.path.span,
            ),
            _ => (board.memory.base, memory.span),
        };
        let ram = (Extent::new(base, memory.value), blamed);
        let banks = banks::all(partition, board, image.as_ref(), report);
        let view = View::place(model, &addresses.shared, index, ram, banks, report)?;
        let mut ram = Ram {
            extent: view.ram,
            banks: view.banks.iter().map(|bank| bank.place).collect(),
            span: memory.span,
            segments: Vec::new(),
        };
        let started = image
            .zip(partition.kernel.as_ref())
            .and_then(|(image, kernel)| {
                report.stage(|report| ram.load(image, kernel, firmware::share(partition), report))
            });
        let started = ram.load_firmware(partition, started, (board, finder), report);
        let initrd = initrd.filter(|_| started.is_some()).and_then(|initrd| {
            let segment = ram.place(initrd.value, false, "initrd", initrd.span, report)?;
            let place = segment.place;
            ram.segments.push(segment);
            Some(place)
        });

        let own_tree = match own_tree {
            Some(found) => Some(found?),
            None => None,
        };
        let tree = device_tree(
            model,
            partition,
            &view,
            initrd,
            own_tree.as_ref(),
            &overlays,
            report,
        )?;
        let (entry, symbols) = started?;
        let tree = firmware::with_room(partition, tree);
        let tree = ram.place(
            tree.into(),
            true,
            "device tree",
            partition.name.span,
            report,
        )?;
        // QEMU's loader too leaves an ELF's tree at the start of RAM.
        let (tree, leading_tree) = match ram.copy_above(&tree).filter(|_| !is_elf) {
            Some(copy) => (copy, Some(tree)),
            None => (tree, None),
        };
        if partition.keeps_ram.is_some() {
            ram.segments.iter_mut().for_each(Segment::spell_out);
        }
        let firmware = partition.firmware.as_ref();
        Some(Self {
            firmware_file: firmware.and_then(|it| finder.firmware(&it.path, report)),
            kernel_file,
            view,
            entry,
            state,
            initrd: initrd.and_then(|_| ram.segments.pop()),
            kernel: ram.segments,
            tree,
            leading_tree,
            symbols,
            vmm,
        })
    }
}

fn read_initrd(path: &Path, limit: u64) -> Result<Bytes> {
    let bytes = wrapped::initrd(files::read(path, limit)?.into());
    bytes.map_err(|why| anyhow!("{} {why:#}", path.display()))
}

fn device_tree(
    model: &Model,
    partition: &Partition,
    view: &View,
    initrd: Option<Extent>,
    own: Option<&Spanned<PathBuf>>,
    overlays: &[Spanned<PathBuf>],
    report: &mut Diagnostics,
) -> Option<Vec<u8>> {
    let span = own.map_or(partition.name.span, |path| path.span);
    let tree = match own {
        Some(path) => septum_device_tree::load(&path.value),
        None => tree::platform(&model.board, partition, view),
    };
    let mut tree = blame(tree, span, report)?;
    let patched = tree::patch(&mut tree, &model.board, partition, view, initrd);
    blame(
        patched.map_err(|why| why.context("cannot use this device tree")),
        span,
        report,
    )?;
    let mut audit = audit::Audit::default();
    own.inspect(|_| audit.note(&tree, span));
    for overlay in overlays {
        blame(
            septum_device_tree::overlay(&mut tree, &overlay.value),
            overlay.span,
            report,
        );
        audit.note(&tree, overlay.span);
    }
    audit.check(model, partition, view, report);
    Some(tree.to_dtb())
}

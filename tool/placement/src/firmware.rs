//! A partition's own RISC-V firmware, at the start of its RAM.

use septum_board::Board;
use septum_board::extent::{Extent, LARGE_PAGE, PAGE};
use septum_host::Size;
use septum_model::{Firmware, Partition};
use septum_protocols::config::{MAX_SEGMENTS, Symbol};
use septum_source::{Diagnostics, Spanned};
use zerocopy::IntoBytes;

use crate::finder::Finder;
use crate::image::Image;
use crate::program;
use crate::ram::Ram;
use crate::segment::{Segment, base_of, hull, leave_out, move_elf};

/// The RAM of firmware that has a guest.
pub const SHARE: u64 = LARGE_PAGE;
/// Where in that it finds OpenSBI's `fw_dynamic_info`.
pub const HANDOVER: u64 = SHARE - PAGE;
/// OpenSBI adds to the device tree in place.
const TREE_GROWTH: usize = 0x4000;

/// A first instruction, and the functions that fault reports can name.
type Started = (u64, Vec<Symbol>);

/// How much of the start of its RAM is not its guest's.
pub fn share(partition: &Partition) -> u64 {
    match (&partition.firmware, &partition.kernel) {
        (Some(_), Some(_)) => SHARE,
        _ => 0,
    }
}

/// A guest's program, with the firmware's share below it.
pub(crate) fn with_share(partition: &Partition, program: Extent) -> Extent {
    let share = share(partition).min(program.base);
    Extent::new(program.base - share, program.size + share)
}

/// A device tree, with room to grow if there is firmware.
pub(crate) fn with_room(partition: &Partition, mut tree: Vec<u8>) -> Vec<u8> {
    if share(partition) != 0 {
        tree.resize(tree.len() + TREE_GROWTH, 0);
    }
    tree
}

fn read(
    firmware: &Firmware,
    partition: &Partition,
    board: &Board,
    finder: &Finder,
    report: &mut Diagnostics,
) -> Option<Image> {
    let path = finder.firmware(&firmware.path, report)?;
    Some(program::read((&firmware.path, &path), partition, board, report)?.image)
}

/// The RAM that a partition's firmware was linked for, unless it can run anywhere.
pub(crate) fn linked_base(
    partition: &Partition,
    size: u64,
    board: &Board,
    finder: &Finder,
) -> Option<Spanned<u64>> {
    let firmware = partition.firmware.as_ref()?;
    let places = read(firmware, partition, board, finder, &mut Diagnostics::new())?.fixed_places();
    let (first, last) = places.first().zip(places.last())?;
    let place = Extent::new(first.base, last.end() - first.base);
    let room = if partition.kernel.is_some() {
        SHARE
    } else {
        size
    };
    Some(Spanned {
        value: base_of(place, Extent::new(board.memory.base, room)),
        span: firmware.path.span,
    })
}

impl Ram {
    /// Puts a partition's firmware below the `guest` that is there, if it has any. Returns what
    /// starts first.
    pub(crate) fn load_firmware(
        &mut self,
        partition: &Partition,
        guest: Option<Started>,
        (board, finder): (&Board, &Finder),
        report: &mut Diagnostics,
    ) -> Option<Started> {
        let Some(firmware) = &partition.firmware else {
            return guest;
        };
        let (Spanned { value: name, span }, base) = (&firmware.path, self.extent.base);
        let (mut segments, (entry, mut symbols)) =
            locate(read(firmware, partition, board, finder, report)?, base);
        let mut room = self.extent;
        let image = hull(&segments);
        if let Some(kernel) = &partition.kernel {
            let (next, functions) = guest?;
            let (share, program) = (Extent::new(base, SHARE), hull(&self.segments));
            if program.overlaps(share) {
                let message = format!("`{}` goes at {program}", kernel.path.value);
                report
                    .error(kernel.path.span, message)
                    .also(
                        *span,
                        format!("the firmware has the first {} of RAM, {share}", Size(SHARE)),
                    )
                    .help("lower `ram_base`, or move the kernel up");
                return None;
            }
            room.size = HANDOVER;
            symbols.extend(functions);
            segments.extend(handover(share, next, partition.cpus.value[0]));
        }
        if !room.contains(image) {
            let message = format!("`{name}` goes at {image}, and the firmware has {room}");
            (report.error(*span, message)).help(match partition.kernel {
                Some(_) => "below a <kernel>, firmware must fit the start of the partition's RAM",
                None => "change `ram_base` or `memory`",
            });
            return None;
        }
        if !image.contains(Extent::new(entry, 2)) {
            let message = format!("the entry point {entry:#x} is outside `{name}`, at {image}");
            report.error(*span, message);
            return None;
        }
        self.segments.extend(segments);
        // The initrd and the tree take one each.
        if self.segments.len() > MAX_SEGMENTS - 2 {
            report.error(
                *span,
                format!("`{name}` and the kernel have too many segments"),
            );
            return None;
        }
        symbols.sort_by_key(|symbol| symbol.start);
        Some((entry, symbols))
    }
}

/// Puts firmware at `base`, unless it says where it goes.
fn locate(image: Image, base: u64) -> (Vec<Segment>, Started) {
    match image {
        Image::Raw { bytes, size, .. } => {
            let place = Extent::new(base, size);
            (vec![Segment { place, bytes }], (base, Vec::new()))
        }
        Image::Elf {
            mut segments,
            mut entry,
            mut symbols,
            headers,
            movable,
        } => {
            if movable {
                move_elf(base, &mut segments, &mut entry, &mut symbols);
            } else if headers.base < base {
                leave_out(&mut segments, headers);
            }
            (segments, (entry, symbols))
        }
    }
}

/// Says that the next stage starts at `entry`, and keeps all else out of the firmware's share.
fn handover(share: Extent, entry: u64, hart: usize) -> [Segment; 2] {
    const MAGIC: u64 = 0x4942_534f;
    let (version, supervisor_mode, options) = (2, 1, 0);
    let words = [MAGIC, version, entry, supervisor_mode, options, hart as u64];
    let place = Extent::new(share.base + HANDOVER, size_of_val(&words) as u64);
    [(place, words.as_bytes().to_vec()), (share, Vec::new())].map(|(place, bytes)| Segment {
        place,
        bytes: bytes.into(),
    })
}

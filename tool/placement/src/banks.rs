//! The banks of a guest's RAM beside the first: those that the file gives, and those that its ELF needs.

use septum_board::Board;
use septum_board::extent::Extent;
use septum_model::Partition;
use septum_protocols::config::MAX_BANKS;
use septum_source::{Diagnostics, Span};

use crate::image::Image;

/// A further bank.
#[derive(Clone, Copy)]
pub struct Bank {
    /// Where the guest sees it.
    pub place: Extent,
    /// What has asked for it.
    pub span: Span,
    /// Whether the file gives it. If not it only holds part of the program, and is not in the tree.
    pub is_given: bool,
}

/// The parts of a program that no `<ram>` holds. Each is further from the next than `memory` reaches.
fn parts(partition: &Partition, image: &Image) -> Vec<Extent> {
    let reach = partition.memory.map_or(0, |memory| memory.value);
    let mut parts = image.fixed_places();
    parts.retain(|&place| {
        !partition
            .banks
            .iter()
            .any(|bank| bank.value.contains(place))
    });
    parts.dedup_by(|next, part| {
        let is_near = next.base - part.end() <= reach;
        if is_near {
            part.size = next.end() - part.base;
        }
        is_near
    });
    parts
}

/// The part of a program that decides where the first bank is: that in the usual place, or else that
/// with the entry point.
pub fn main_part(partition: &Partition, board: &Board, image: &Image) -> Option<Extent> {
    let Image::Elf { entry, .. } = *image else {
        return None;
    };
    let base = partition.ram_base.map_or(board.memory.base, |it| it.value);
    let (usual, parts) = (
        Extent::new(base, partition.memory?.value),
        parts(partition, image),
    );
    let overlapping = |place| parts.iter().find(|part| part.overlaps(place));
    let found = overlapping(usual).or(overlapping(Extent::new(entry, 1)));
    found.or(parts.first()).copied()
}

/// All of a partition's further banks. A physical address is never taken unasked.
pub fn all(
    partition: &Partition,
    board: &Board,
    image: Option<&Image>,
    report: &mut Diagnostics,
) -> Vec<Bank> {
    let given = partition.banks.iter().map(|bank| Bank {
        place: bank.value,
        span: bank.span,
        is_given: true,
    });
    let mut banks = Vec::from_iter(given);
    let program = image.zip(partition.kernel.as_ref());
    let Some((image, kernel)) = program.filter(|_| !partition.is_physical(board)) else {
        return banks;
    };
    let main = main_part(partition, board, image);
    let others = parts(partition, image)
        .into_iter()
        .filter(|&it| Some(it) != main);
    for place in others.map(Extent::pages).take(MAX_BANKS - banks.len()) {
        let (name, span) = (&kernel.path.value, kernel.path.span);
        let message = format!("`{name}` has a segment far from its RAM, and gets {place} for that");
        let (base, size) = (place.base, place.size);
        (report.warning(span, message)).help(format!(
            "to say so, add <ram base=\"{base:#x}\" size=\"{size:#x}\"/>"
        ));
        banks.push(Bank {
            place,
            span,
            is_given: false,
        });
    }
    banks
}

//! A board's reserved RAM, on seL4.
//!
//! Only the SDK can keep seL4 out of it. A region put there as a placeholder would make things
//! worse: seL4 zeroes the whole block of RAM that a region comes from.

use std::ops::Range;

use septum_board::Board;
use septum_board::extent::Extent;
use septum_board::ram::Reserved;
use septum_source::Diagnostics;

/// Warns of the reserved ranges in `ram`, which the SDK's kernel is built for. Without an SDK, any
/// of the first bank may be that.
pub fn check_kernel(
    board: &Board,
    reserved: &[Reserved],
    ram: Option<&[Range<u64>]>,
    report: &mut Diagnostics,
) {
    let (verb, taken) = match ram {
        Some(ram) => ("takes", holders(reserved, ram)),
        None => ("may take", holders(reserved, &[board.memory.range()])),
    };
    if let Some(taken) = taken {
        report
            .warning(None, format!("seL4 {verb} RAM that is reserved: {taken}"))
            .help("it maps all the RAM that it is built for, and may overwrite any of it")
            .help("build the SDK with these ranges in its tree's `/reserved-memory`, as `no-map`");
    }
}

/// Warns of the reserved ranges that loading `image` overwrites.
pub fn check_image(reserved: &[Reserved], image: Extent, report: &mut Diagnostics) {
    if let Some(taken) = holders(reserved, &[image.range()]) {
        let message = format!("seL4's image, at {image}, covers RAM that is reserved: {taken}");
        report
            .warning(None, message)
            .help("build the SDK with another `loader_link_address`");
    }
}

/// The reserved ranges that touch `places`, in words.
fn holders(reserved: &[Reserved], places: &[Range<u64>]) -> Option<String> {
    let touches = |reserved| places.iter().any(|it| Extent::from(it).overlaps(reserved));
    let taken = reserved.iter().filter(|each| touches(each.place()));
    let words = taken.map(|each| format!("{} for {}", each.place(), each.holder));
    Some(Vec::from_iter(words).join(", ")).filter(|words| !words.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ranges_that_are_touched_are_named() {
        let board = Board::parse("b", include_str!("../../../../boards/zcu102.toml")).unwrap();
        let mut ram: Vec<_> = board.usable_ram().iter().map(|ram| ram.range()).collect();
        assert_eq!(holders(&board.reserved, &ram), None);
        ram[0].start -= 1;
        ram[1].end += 1;
        assert_eq!(
            holders(&board.reserved, &ram).unwrap(),
            "0x0..0x100000 for TF-A, 0x7ff00000..0x80000000 for the platform management unit"
        );
    }
}

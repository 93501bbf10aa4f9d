//! The pieces of a guest's RAM, and where a program's pieces go.

use bytes::Bytes;
use septum_board::extent::{Extent, LARGE_PAGE, PAGE};
use septum_protocols::config::Symbol;

/// Bytes to be put in a guest's RAM. The rest of `place` is zero.
#[derive(Clone)]
pub struct Segment {
    /// The guest's addresses.
    pub place: Extent,
    /// What they start with.
    pub bytes: Bytes,
}

impl Segment {
    /// Adds its zeros to its bytes, for RAM that has none of its own.
    pub(crate) fn spell_out(&mut self) {
        let mut bytes = self.bytes.to_vec();
        bytes.resize(self.place.size as usize, 0);
        self.bytes = bytes.into();
    }
}

/// From the first byte of the segments to their last.
pub fn hull(segments: &[Segment]) -> Extent {
    let places = || segments.iter().map(|segment| segment.place);
    let low = places().map(|place| place.base).min().unwrap_or_default();
    Extent::new(
        low,
        places().map(Extent::end).max().unwrap_or_default() - low,
    )
}

/// Takes `start` from the segment that begins with it.
pub fn leave_out(segments: &mut Vec<Segment>, start: Extent) {
    for segment in segments.iter_mut().filter(|it| it.place.base == start.base) {
        segment.place = Extent::new(start.end(), segment.place.size - start.size);
        segment.bytes = segment.bytes.slice(start.size as usize..);
    }
    segments.retain(|segment| segment.place.size != 0);
}

/// The base of the RAM that an ELF expects: the usual one if it fits there, or else the nearest
/// boundary below it.
pub fn base_of(image: Extent, usual: Extent) -> u64 {
    let fits = |&base: &u64| Extent::new(base, usual.size).contains(image);
    let bases = [usual.base, image.base - image.base % LARGE_PAGE];
    bases
        .into_iter()
        .find(fits)
        .unwrap_or(image.base - image.base % PAGE)
}

/// Moves an ELF that relocates itself, so that its first page is at `base`.
pub fn move_elf(base: u64, segments: &mut [Segment], entry: &mut u64, symbols: &mut [Symbol]) {
    let slide = base.wrapping_sub(hull(segments).pages().base);
    let places = segments.iter_mut().map(|segment| &mut segment.place.base);
    let starts = symbols.iter_mut().map(|symbol| &mut symbol.start);
    for address in places.chain(starts).chain([entry]) {
        *address = address.wrapping_add(slide);
    }
}

//! Physical memory. Every frame is given out here, and nowhere else.
//!
//! The image grows upwards from its load address, and what lies in it is used where it is, so the
//! kernel copies nothing that it need not. Other memory is taken from the top of RAM downwards,
//! and the kernel fills it at boot from a list of [`Load`]s. Coloured pages leave holes in the
//! image, which stay free for other colours.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use septum_microkit::{Contents, LARGE_PAGE, PAGE};
use septum_protocols::boot::Load;
use septum_source::value::format_size;
use septum_source::{Diagnostics, Span};

use crate::free::{End, Free};
use crate::{Colors, Frames};

/// Zeros up to this many are stored in the image. More are cheaper to write at boot than to load.
const STORED_ZEROS: u64 = 64 << 10;
const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// A request that RAM cannot meet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Full {
    wanted: u64,
    /// The largest free block, or all that is left in the colours.
    free: u64,
    colored: bool,
}

/// Reports that there was no room for `what`, if so.
pub(crate) fn fits<T>(
    result: Result<T, Full>,
    what: &str,
    span: Option<Span>,
    report: &mut Diagnostics,
) -> Option<T> {
    if let Err(full) = result {
        let (wanted, free) = (format_size(full.wanted), format_size(full.free));
        let has = match full.colored {
            true => format!("its colours have {free} left"),
            false => format!("the largest free block is {free}"),
        };
        report.error(
            span,
            format!("not enough RAM for {what}: it needs {wanted}, and {has}"),
        );
    }
    result.ok()
}

pub(crate) struct Memory {
    free: Free,
    /// From the load address to where the image must end.
    room: Range<u64>,
    image: Contents,
    /// The pages of the image that have been written in place, by offset. They override it.
    pages: BTreeMap<usize, Vec<u8>>,
    loads: Vec<Load>,
}

impl Memory {
    /// All of `ram` but `fixed`, with an empty image at the foot of the largest gap in the first bank
    /// that is no sliver between reserved ranges.
    /// An image that boots with no loader takes the lowest gap instead, of those that have `ample`.
    pub fn new(
        ram: &[Range<u64>],
        fixed: Vec<Range<u64>>,
        ample: Option<u64>,
    ) -> Result<Self, Full> {
        let mut free = Free::new(ram.iter().cloned());
        fixed.iter().for_each(|range| free.remove(range));

        // Loaders keep the start of RAM for themselves until they jump to the image.
        let is_roomy = |piece: &&Range<u64>| piece.end - piece.start >= 16 * LARGE_PAGE;
        let first = (ram.iter().find(is_roomy).or(ram.first()).cloned()).unwrap_or_default();
        let lowest = first.start + u64::from(ample.is_none());
        let rooms = free
            .within(&first)
            .map(|gap| gap.start.max(lowest).next_multiple_of(LARGE_PAGE)..gap.end)
            .filter(|room| !room.is_empty());
        let size = |room: &Range<u64>| (room.end - room.start).min(ample.unwrap_or(u64::MAX));
        let room = rooms.min_by_key(|room| Reverse(size(room))).ok_or(Full {
            wanted: LARGE_PAGE,
            free: 0,
            colored: false,
        })?;
        Ok(Self {
            free,
            room,
            image: Contents::default(),
            pages: BTreeMap::new(),
            loads: Vec::new(),
        })
    }

    /// `size` bytes that start as `contents` and then zeros, wherever is cheapest.
    pub fn allocate(
        &mut self,
        size: u64,
        align: u64,
        contents: impl Into<Contents>,
    ) -> Result<u64, Full> {
        let contents = contents.into();
        // To copy a neighbour's large files at boot would hold a critical guest up.
        if size - contents.len() as u64 <= STORED_ZEROS.max(contents.len() as u64) {
            return self.in_image(size, align, contents);
        }
        let address = self.reserve(size, align)?;
        self.fill(address, size, contents)?;
        Ok(address)
    }

    /// Like [`allocate`](Self::allocate), but ready before the kernel's first instruction.
    pub fn in_image(
        &mut self,
        size: u64,
        align: u64,
        contents: impl Into<Contents>,
    ) -> Result<u64, Full> {
        let address = self.low(size.next_multiple_of(PAGE), (align.max(PAGE), 0))?;
        self.image.put(self.offset(address), contents);
        Ok(address)
    }

    /// `size` zeroed bytes of the image, aligned to that size, with as many pages as can be in
    /// `colors`. The first page counts for most.
    pub fn table(&mut self, colors: Colors, size: u64) -> Result<u64, Full> {
        let stride = colors.stride().max(size);
        let merit = |&offset: &u64| {
            let pages = (offset..offset + size).step_by(PAGE as usize);
            let held = pages.filter(|&page| colors.holds(page)).count();
            (held, colors.holds(offset))
        };
        let offset = (0..stride).step_by(size as usize).max_by_key(merit);
        self.low(size, (stride, offset.unwrap_or(0)))
    }

    /// One zeroed page of the image.
    pub fn page(&mut self, colors: Colors) -> Result<u64, Full> {
        // The lowest of any of the colours, or one of them would run far ahead.
        let mut pages = self.free.within(&self.room).flat_map(|part| {
            let part = part.start..part.end.min(part.start + colors.stride());
            part.step_by(PAGE as usize)
        });
        let page = pages.find(|&page| colors.holds(page)).ok_or(Full {
            wanted: PAGE,
            free: 0,
            colored: colors != Colors::ANY,
        })?;
        drop(pages);
        self.free.remove(&(page..page + PAGE));
        self.grow_to(page + PAGE);
        Ok(page)
    }

    /// Like [`in_image`](Self::in_image), in `colors`.
    pub fn stored(
        &mut self,
        colors: Colors,
        size: u64,
        contents: impl Into<Contents>,
    ) -> Result<Frames, Full> {
        let contents = contents.into();
        if colors == Colors::ANY {
            let start = self.in_image(size, PAGE, contents)?;
            return Ok((start..start + size).into());
        }
        let frames = self.pages(self.room.clone(), End::Bottom, size, colors)?;
        for (offset, run) in frames.at(0) {
            self.grow_to(run.end);
            let part = offset as usize..(offset + (run.end - run.start)) as usize;
            self.image.put(self.offset(run.start), contents.slice(part));
        }
        Ok(frames)
    }

    /// Like [`allocate`](Self::allocate), in `colors`. What follows the pages of `contents` is
    /// left as the kernel finds it, unless it is `zeroed`.
    pub fn colored(
        &mut self,
        colors: Colors,
        size: u64,
        contents: impl Into<Contents>,
        zeroed: bool,
    ) -> Result<Frames, Full> {
        let contents = contents.into();
        let stored = (contents.len() as u64).next_multiple_of(PAGE);
        if zeroed && size - stored <= STORED_ZEROS {
            return self.stored(colors, size, contents);
        }
        let mut frames = self.stored(colors, stored, contents)?;
        let rest = match colors {
            Colors::ANY => {
                let start = self.reserve(size - stored, PAGE)?;
                (start..start + (size - stored)).into()
            }
            _ => self.pages(EVERYWHERE, End::Top, size - stored, colors)?,
        };
        for run in rest.runs() {
            frames.push(run.clone());
            if zeroed {
                self.fill(run.start, run.end - run.start, &[])?;
            }
        }
        Ok(frames)
    }

    /// `size` bytes outside the image, left as the kernel finds them.
    pub fn reserve(&mut self, size: u64, align: u64) -> Result<u64, Full> {
        // The image's room is the last resort, since the image can grow nowhere else.
        let above_image = self.room.start + self.image_size()..self.room.end;
        let areas = [self.room.end..u64::MAX, 0..self.room.start, above_image];
        let mut areas = areas.iter();
        let found = areas.find_map(|area| self.free.block(area, End::Top, size, (align, 0)));
        let address = found.ok_or_else(|| self.full(size, &EVERYWHERE))?;
        if self.room.contains(&address) {
            self.room.end = address;
        }
        Ok(address)
    }

    /// Has the kernel put `contents` and then zeros in `size` bytes outside the image.
    pub fn fill(
        &mut self,
        destination: u64,
        size: u64,
        contents: impl Into<Contents>,
    ) -> Result<(), Full> {
        let contents = contents.into();
        // Whole pages let the kernel copy in its widest steps.
        let copy = (contents.len() as u64).next_multiple_of(PAGE);
        let source = if copy == 0 {
            self.room.start
        } else {
            self.in_image(copy, PAGE, contents)?
        };
        if size > 0 {
            self.loads.push(Load {
                destination,
                size,
                source,
                copy,
            });
        }
        Ok(())
    }

    fn low(&mut self, size: u64, place: (u64, u64)) -> Result<u64, Full> {
        let found = self.free.block(&self.room, End::Bottom, size, place);
        let address = found.ok_or_else(|| self.full(size, &self.room))?;
        self.grow_to(address + size);
        Ok(address)
    }

    fn pages(
        &mut self,
        area: Range<u64>,
        from: End,
        size: u64,
        colors: Colors,
    ) -> Result<Frames, Full> {
        let pages = self.free.pages(&area, from, size, colors);
        pages.map_err(|free| Full {
            wanted: size,
            free,
            colored: true,
        })
    }

    fn grow_to(&mut self, end: u64) {
        self.image.grow_to(self.offset(end));
    }

    fn full(&self, wanted: u64, area: &Range<u64>) -> Full {
        let sizes = self.free.within(area).map(|part| part.end - part.start);
        Full {
            wanted,
            free: sizes.max().unwrap_or(0),
            colored: false,
        }
    }

    fn offset(&self, address: u64) -> usize {
        (address - self.room.start) as usize
    }

    /// The image from `address` to the end of its page.
    fn rest_of_page(&mut self, address: u64) -> &mut [u8] {
        let start = self.offset(address - address % PAGE);
        let read = || self.image.slice(start..start + PAGE as usize).to_vec();
        &mut self.pages.entry(start).or_insert_with(read)[(address % PAGE) as usize..]
    }

    /// Reads an aligned word of the image.
    pub fn word(&self, address: u64) -> u64 {
        let (offset, within) = (self.offset(address), (address % PAGE) as usize);
        let mut bytes = [0; 8];
        match self.pages.get(&(offset - within)) {
            Some(page) => bytes.copy_from_slice(&page[within..][..8]),
            None => bytes.copy_from_slice(&self.image.slice(offset..offset + 8).to_vec()),
        }
        u64::from_le_bytes(bytes)
    }

    /// Overwrites part of the image that has been given out.
    pub fn write(&mut self, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let length = bytes.len().min((PAGE - address % PAGE) as usize);
            self.rest_of_page(address)[..length].copy_from_slice(&bytes[..length]);
            (address, bytes) = (address + length as u64, &bytes[length..]);
        }
    }

    pub fn load_addr(&self) -> u64 {
        self.room.start
    }

    pub fn image_size(&self) -> u64 {
        self.image.len() as u64
    }

    pub fn loads(&self) -> &[Load] {
        &self.loads
    }

    /// Relieves the kernel of the loads that are `chosen`.
    pub fn take_loads(&mut self, chosen: impl FnMut(&Load) -> bool) -> Vec<Load> {
        let taken;
        (taken, self.loads) = self.loads.iter().copied().partition(chosen);
        taken
    }

    pub fn into_image(mut self) -> Contents {
        for (offset, page) in self.pages {
            self.image.put(offset, page);
        }
        self.image
    }
}

//! Physical memory. Every frame is given out here, and nowhere else.
//!
//! The image grows upwards from its load address, and what lies in it is used where it is, so the
//! kernel copies nothing that it need not. Other memory is taken from the top of RAM downwards,
//! and the kernel fills it at boot from a list of [`Load`]s.

use std::ops::Range;

use septum_microkit::{LARGE_PAGE, PAGE};
use septum_protocols::boot::Load;
use septum_source::value::format_size;
use septum_source::{Diagnostics, Span};

/// Zeros up to this many are stored in the image. More are cheaper to write at boot than to load.
const STORED_ZEROS: u64 = 64 << 10;

/// A request that RAM cannot meet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Full {
    wanted: u64,
    largest_free: u64,
}

/// Reports that there was no room for `what`, if so.
pub(crate) fn fits<T>(
    result: Result<T, Full>,
    what: &str,
    span: Option<Span>,
    report: &mut Diagnostics,
) -> Option<T> {
    if let Err(Full {
        wanted,
        largest_free,
    }) = result
    {
        let (wanted, free) = (format_size(wanted), format_size(largest_free));
        report.error(
            span,
            format!(
                "not enough RAM for {what}: it needs {wanted}, and the largest free block is {free}"
            ),
        );
    }
    result.ok()
}

pub(crate) struct Memory {
    /// Page-aligned and in order. The range at `growth` starts where the image ends.
    free: Vec<Range<u64>>,
    growth: usize,
    load_addr: u64,
    image: Vec<u8>,
    loads: Vec<Load>,
}

impl Memory {
    /// All of `ram` but `fixed`, with an empty image at the foot of the first bank's largest gap.
    pub fn new(ram: &[Range<u64>], mut fixed: Vec<Range<u64>>) -> Result<Self, Full> {
        fixed.retain(|range| !range.is_empty());
        fixed.sort_by_key(|range| range.start);
        let mut free = Vec::new();
        for bank in ram {
            let mut start = bank.start;
            for taken in fixed
                .iter()
                .filter(|taken| taken.start < bank.end && bank.start < taken.end)
            {
                free.push(start..taken.start);
                start = start.max(taken.end);
            }
            free.push(start..bank.end);
        }
        free.retain(|range| !range.is_empty());

        // Loaders keep the start of RAM for themselves until they jump to the image.
        let first = ram.first().cloned().unwrap_or_default();
        let foot = |range: &Range<u64>| {
            range
                .start
                .max(first.start + 1)
                .next_multiple_of(LARGE_PAGE)
        };
        let gaps = free
            .iter()
            .enumerate()
            .filter(|(_, range)| range.end <= first.end && foot(range) < range.end);
        let Some((index, gap)) = gaps.max_by_key(|(_, range)| range.end - foot(range)) else {
            return Err(Full {
                wanted: LARGE_PAGE,
                largest_free: 0,
            });
        };
        let load_addr = foot(gap);
        let halves = [gap.start..load_addr, load_addr..gap.end];
        free.splice(index..=index, halves);
        Ok(Self {
            free,
            growth: index + 1,
            load_addr,
            image: Vec::new(),
            loads: Vec::new(),
        })
    }

    /// `size` bytes that start as `contents` and then zeros, wherever is cheapest.
    pub fn allocate(&mut self, size: u64, align: u64, contents: &[u8]) -> Result<u64, Full> {
        if size - contents.len() as u64 <= STORED_ZEROS {
            return self.in_image(size, align, contents);
        }
        let address = self.reserve(size, align)?;
        self.fill(address, size, contents)?;
        Ok(address)
    }

    /// Like [`allocate`](Self::allocate), but ready before the kernel's first instruction.
    pub fn in_image(&mut self, size: u64, align: u64, contents: &[u8]) -> Result<u64, Full> {
        let room = &mut self.free[self.growth];
        let address = room.start.next_multiple_of(align);
        if address.saturating_add(size) > room.end {
            return Err(Full {
                wanted: size,
                largest_free: room.end - room.start,
            });
        }
        room.start = address + size;
        self.image.resize((address - self.load_addr) as usize, 0);
        self.image.extend_from_slice(contents);
        self.image.resize((room.start - self.load_addr) as usize, 0);
        Ok(address)
    }

    /// One page of the image.
    pub fn page(&mut self, contents: &[u8]) -> Result<u64, Full> {
        self.in_image(PAGE, PAGE, contents)
    }

    /// `size` bytes outside the image, left as the kernel finds them.
    pub fn reserve(&mut self, size: u64, align: u64) -> Result<u64, Full> {
        let highest = |(index, range): (usize, &Range<u64>)| {
            let address = range.end.checked_sub(size)? / align * align;
            (address >= range.start).then_some((index, address))
        };
        // The image's room is the last resort, since the image can grow nowhere else.
        let others = self
            .free
            .iter()
            .enumerate()
            .rev()
            .filter(|&(index, _)| index != self.growth);
        let Some((index, address)) = others
            .chain([(self.growth, &self.free[self.growth])])
            .find_map(highest)
        else {
            let largest_free = self
                .free
                .iter()
                .map(|range| range.end - range.start)
                .max()
                .unwrap_or(0);
            return Err(Full {
                wanted: size,
                largest_free,
            });
        };
        let above = address + size..std::mem::replace(&mut self.free[index].end, address);
        if !above.is_empty() {
            self.free.insert(index + 1, above);
            self.growth += usize::from(index < self.growth);
        }
        Ok(address)
    }

    /// Has the kernel put `contents` and then zeros in `size` bytes outside the image.
    pub fn fill(&mut self, destination: u64, size: u64, contents: &[u8]) -> Result<(), Full> {
        // Whole pages let the kernel copy in its widest steps.
        let copy = (contents.len() as u64).next_multiple_of(PAGE);
        let source = if copy == 0 {
            self.load_addr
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

    /// Reads a word of the image.
    pub fn word(&self, address: u64) -> u64 {
        let mut bytes = [0; 8];
        bytes.copy_from_slice(&self.image[(address - self.load_addr) as usize..][..8]);
        u64::from_le_bytes(bytes)
    }

    /// Overwrites part of the image.
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        self.image[(address - self.load_addr) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn load_addr(&self) -> u64 {
        self.load_addr
    }

    pub fn image_size(&self) -> u64 {
        self.image.len() as u64
    }

    pub fn loads(&self) -> &[Load] {
        &self.loads
    }

    pub fn into_image(self) -> Vec<u8> {
        self.image
    }
}

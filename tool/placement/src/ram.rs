//! Fills a guest's RAM.

use bytes::Bytes;
use septum_board::extent::{Extent, LARGE_PAGE, PAGE};
use septum_host::Size;
use septum_model::GuestKernel;
use septum_protocols::config::{MAX_SEGMENTS, Symbol};
use septum_source::{Diagnostics, Span, Spanned};

use crate::image::Image;
use crate::segment::{Segment, hull, leave_out, move_elf};

/// A guest's RAM, being filled.
pub struct Ram {
    /// Its first bank, which has all that may go anywhere.
    pub extent: Extent,
    pub banks: Vec<Extent>,
    /// The `memory` attribute.
    pub span: Span,
    pub segments: Vec<Segment>,
}

impl Ram {
    /// Puts the kernel in, and returns its entry point and symbols.
    pub fn load(
        &mut self,
        image: Image,
        kernel: &GuestKernel,
        firmware_share: u64,
        report: &mut Diagnostics,
    ) -> Option<(u64, Vec<Symbol>)> {
        let ram = self.extent;
        // The first 2 MiB are for the tree, and U-Boot has its early stack there.
        let usual = (ram.base + LARGE_PAGE).next_multiple_of(LARGE_PAGE);
        let (entry, symbols) = match image {
            Image::Elf {
                mut segments,
                mut entry,
                mut symbols,
                headers,
                movable,
            } => {
                if let Some(address) = kernel.load_addr {
                    report
                        .error(address.span, "this file goes at its own addresses")
                        .help("remove `load_addr`, or give a flat binary");
                }
                let has_ram = headers.base >= ram.base + firmware_share && ram.contains(headers);
                if !movable && !has_ram && !self.is_in_further_bank(headers) {
                    leave_out(&mut segments, headers);
                }
                let linked = hull(&segments);
                if movable && !ram.contains(linked) {
                    let is_roomy = ram.contains(Extent::new(usual, linked.size));
                    let base = if is_roomy { usual } else { ram.base };
                    move_elf(base, &mut segments, &mut entry, &mut symbols);
                }
                self.segments = segments;
                (entry, symbols)
            }
            Image::Raw {
                bytes,
                offset,
                size,
                ..
            } => {
                let usual = if usual < ram.end() { usual } else { ram.base };
                let usual = usual.saturating_add(offset);
                let base = kernel.load_addr.map_or(usual, |address| address.value);
                self.segments = vec![Segment {
                    place: Extent::new(base, size),
                    bytes,
                }];
                (base, Vec::new())
            }
        };
        let (name, span) = (&kernel.path.value, kernel.path.span);
        let image = self.in_first_bank().unwrap_or(Extent::new(ram.base, 0));
        let (low, high) = (image.base, image.end());
        if low < ram.base || low >= ram.end() && kernel.load_addr.is_some() {
            let message = format!("`{name}` goes at {image}, outside the partition's RAM, {ram}");
            report
                .error(
                    kernel.load_addr.map_or(span, |address| address.span),
                    message,
                )
                .help("change `ram_base` or the image's address, or add a <ram> there");
            return None;
        }
        if high > ram.end() {
            report
                .error(
                    span,
                    format!("`{name}` is too large for its partition: it takes {image}"),
                )
                .also(self.span, format!("the partition's RAM is {ram}"))
                .help(format!(
                    "it needs at least {} of `memory`",
                    Size((high - ram.base).div_ceil(1 << 20).saturating_mul(1 << 20))
                ));
        }
        let entry = kernel.entry.unwrap_or(Spanned { value: entry, span });
        if !self
            .segments
            .iter()
            .any(|s| (s.place.base..s.place.end()).contains(&entry.value))
        {
            let message = format!(
                "the entry point {:#x} is outside `{name}`, at {}",
                entry.value,
                hull(&self.segments)
            );
            report.error(entry.span, message);
        }
        Some((entry.value, symbols))
    }

    fn is_in_further_bank(&self, place: Extent) -> bool {
        self.banks.iter().any(|bank| bank.contains(place))
    }

    /// From the first to the last byte of the segments that no further bank holds.
    fn in_first_bank(&self) -> Option<Extent> {
        let mut segments = self.segments.clone();
        segments.retain(|segment| !self.is_in_further_bank(segment.place));
        (!segments.is_empty()).then(|| hull(&segments))
    }

    /// Finds room for some data: at the very start of RAM if it `leads` and that is free, or else
    /// halfway up, clear of a heap after the program and of a stack at the top.
    pub fn place(
        &self,
        bytes: Bytes,
        leads: bool,
        what: &str,
        span: Span,
        report: &mut Diagnostics,
    ) -> Option<Segment> {
        let (ram, size) = (self.extent, bytes.len() as u64);
        let taken: Vec<Extent> = self.segments.iter().map(|segment| segment.place).collect();
        // Guests take the address 0 to mean that there is nothing.
        let start = (leads && ram.base != 0).then_some(Extent::new(ram.base, size.min(ram.size)));
        let upper_half = Extent::new(ram.base + ram.size / 2, ram.size / 2);
        let mut areas = start.into_iter().chain([upper_half, ram]);
        let place = areas.find_map(|area| area.first_fit(size, PAGE, &taken));
        if place.is_none() {
            report
                .error(
                    span,
                    format!(
                        "the {what}, of {}, does not fit beside the kernel",
                        Size(size)
                    ),
                )
                .also(self.span, format!("the partition has {}", Size(ram.size)))
                .help("give it more `memory`");
        }
        Some(Segment {
            place: place?,
            bytes,
        })
    }

    /// Finds room for a copy of the tree above all that is loaded, if the tree itself is not there.
    /// Some guests insist on that, and some look for it at the start of RAM.
    pub fn copy_above(&self, tree: &Segment) -> Option<Segment> {
        let (ram, top) = (self.extent, self.in_first_bank().map_or(0, Extent::end));
        if tree.place.base != ram.base || self.segments.len() + 2 > MAX_SEGMENTS {
            return None;
        }
        let from = top.max(ram.base + ram.size / 2);
        let above = Extent::new(from, ram.end().checked_sub(from)?);
        let place = above.first_fit(tree.place.size, PAGE, &[tree.place])?;
        Some(Segment {
            place,
            ..tree.clone()
        })
    }
}

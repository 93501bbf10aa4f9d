//! Deals out a guest's addresses and lines.

use septum_board::extent::{ADDRESS_LIMIT, Extent, LARGE_PAGE, PAGE};
use septum_source::{Diagnostics, Span};

/// The addresses and lines in use, each with what uses it and where the file says so.
pub struct Space {
    window: Extent,
    /// The lines that may still be free for a device that Septum adds.
    spare: std::vec::IntoIter<u32>,
    places: Vec<(Extent, String, Option<Span>)>,
    lines: Vec<(u32, String, Option<Span>)>,
}

impl Space {
    /// An empty space, with room for added devices in `window` and on the `spare` lines.
    pub fn new(window: Extent, spare: Vec<u32>) -> Self {
        Self {
            window,
            spare: spare.into_iter(),
            places: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// Records addresses whose clashes have been reported already.
    pub fn note(&mut self, place: Extent, what: &str, span: Option<Span>) {
        self.places.push((place, what.into(), span));
    }

    /// The same for a line.
    pub fn note_line(&mut self, irq: u32, what: &str, span: Option<Span>) {
        self.lines.push((irq, what.into(), span));
    }

    /// Takes the next spare line that nothing has.
    pub fn take_line(&mut self) -> Option<u32> {
        let is_free = |line: &u32| self.lines.iter().all(|(taken, ..)| taken != line);
        self.spare.find(is_free)
    }

    /// Takes addresses that the file chooses, and reports what they clash with.
    pub fn fix(&mut self, place: Extent, what: &str, span: Span, report: &mut Diagnostics) {
        if !place.is_valid() {
            report.error(
                span,
                format!("{what} at {place} ends beyond {ADDRESS_LIMIT:#x}"),
            );
        } else if let Some((other, name, at)) = self.places.iter().find(|p| p.0.overlaps(place)) {
            report
                .error(
                    span,
                    format!("{what} at {place} overlaps {name} at {other}"),
                )
                .also(*at, format!("{name} is placed here"))
                .help("move it: RAM with `ram_base` or part of it to a <ram>, shared memory with `vaddr`");
        }
        self.note(place, what, Some(span));
    }

    /// The same for a line.
    pub fn fix_line(&mut self, irq: u32, what: &str, span: Option<Span>, report: &mut Diagnostics) {
        if let Some((_, name, at)) = self.lines.iter().find(|(taken, ..)| *taken == irq) {
            report
                .error(
                    span.or(*at),
                    format!("{name} and {what} both have interrupt {irq}"),
                )
                .also(span.and(*at), format!("{name} has it here"))
                .help("choose another `irq`");
        }
        self.note_line(irq, what, span);
    }

    /// Finds room in the board's window, or failing that above all that a 32-bit board can have.
    pub fn take(&mut self, size: u64, span: Span, report: &mut Diagnostics) -> Option<u64> {
        let high = Extent::new(1 << 32, ADDRESS_LIMIT - (1 << 32));
        let align = if size >= LARGE_PAGE { LARGE_PAGE } else { PAGE };
        let taken: Vec<Extent> = self.places.iter().map(|(place, ..)| *place).collect();
        let place = [self.window, high]
            .iter()
            .find_map(|area| area.first_fit(size, align, &taken));
        if place.is_none() {
            report.error(span, "the guest's address space has no room for this");
        }
        self.places
            .extend(place.map(|place| (place, String::new(), None)));
        place.map(|place| place.base)
    }
}

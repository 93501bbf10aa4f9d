//! What runs outside the guests between two marks, on Arm.
//!
//! A guest marks the start of path `n` with `movz xzr, #0x5e00 + n`, and its end with
//! `movz xzr, #0x5eff`. The report has the median of each count, for each path.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use crate::arguments::Arguments;

const COUNTS: [&str; 6] = [
    "exceptions",
    "barriers",
    "tlb_flushes",
    "device_accesses",
    "code_lines",
    "data_lines",
];
const DEVICE: usize = 3;
const END: u8 = 0xff;

/// An instruction that is counted, or that starts or ends the counting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It adds to one of the first of the [`COUNTS`].
    Counted(u8),
    Mark(u8),
}

#[derive(Default)]
struct Trip {
    counts: [usize; DEVICE + 1],
    code: BTreeSet<u64>,
    data: BTreeSet<u64>,
}

pub struct Paths {
    pub line: u64,
    guests: Range<u64>,
    report: PathBuf,
    trip: Option<(u8, Trip)>,
    trips: BTreeMap<u8, Vec<[usize; COUNTS.len()]>>,
}

impl Paths {
    pub fn new(arguments: &Arguments) -> Result<Self, String> {
        Ok(Self {
            line: arguments.number("line")?.max(1),
            guests: arguments.range("guests")?,
            report: arguments.text("paths")?.into(),
            trip: None,
            trips: BTreeMap::new(),
        })
    }

    pub fn is_guests(&self, address: u64) -> bool {
        self.guests.contains(&address)
    }

    /// What the instruction at an address is. The encodings are in Arm DDI 0487, C4.1.
    pub fn kind(&self, address: u64, word: u32) -> Option<Kind> {
        if self.is_guests(address) {
            return (word & !(0xff << 5) == 0xd280_001f | 0x5e00 << 5)
                .then_some(Kind::Mark((word >> 5) as u8));
        }
        // Each exception ends in an `ERET`. Then come `DSB`, `DMB` and `ISB`, and `TLBI`.
        let is_barrier = word & 0xffff_f09f == 0xd503_309f && word >> 5 & 3 != 3;
        let kinds = [
            word == 0xd69f_03e0,
            is_barrier,
            word & 0xfff8_e000 == 0xd508_8000,
        ];
        kinds
            .iter()
            .position(|&it| it)
            .map(|at| Kind::Counted(at as u8))
    }

    pub fn execute(&mut self, kind: Kind) {
        match (kind, &mut self.trip) {
            (Kind::Counted(at), Some((_, trip))) => trip.counts[usize::from(at)] += 1,
            (Kind::Counted(_), None) => {}
            (Kind::Mark(END), _) => self.end(),
            (Kind::Mark(path), _) => self.trip = Some((path, Trip::default())),
        }
    }

    pub fn fetch(&mut self, address: u64) {
        if let Some((_, trip)) = &mut self.trip {
            trip.code.insert(address / self.line);
        }
    }

    /// A load or store. `physical` gives nothing for a device.
    pub fn data(&mut self, physical: impl FnOnce() -> Option<u64>) {
        if let Some((_, trip)) = &mut self.trip {
            match physical() {
                Some(address) => _ = trip.data.insert(address / self.line),
                None => trip.counts[DEVICE] += 1,
            }
        }
    }

    /// QEMU may be stopped at any time, so each trip rewrites the report.
    fn end(&mut self) {
        let Some((path, trip)) = self.trip.take() else {
            return;
        };
        let [a, b, c, d] = trip.counts;
        (self.trips.entry(path).or_default()).push([a, b, c, d, trip.code.len(), trip.data.len()]);
        crate::write(&self.report, &self.medians());
    }

    fn medians(&self) -> String {
        let mut text = String::new();
        for (path, trips) in &self.trips {
            for (at, name) in COUNTS.iter().enumerate() {
                let mut counts = Vec::from_iter(trips.iter().map(|trip| trip[at]));
                counts.sort_unstable();
                text += &format!("probe {path}_{name} {}\n", counts[counts.len() / 2]);
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_count_outside_the_guests_and_mark_inside() {
        let arguments = ["line=64", "guests=0", "guests_end=100", "paths=unused"].map(String::from);
        let paths = Paths::new(&Arguments::new(&arguments)).unwrap();
        // As an assembler gives them.
        let (eret, dsb, dmb, isb) = (0xd69f_03e0, 0xd503_3f9f, 0xd503_3bbf, 0xd503_3fdf);
        let (tlbi, clrex, sb, mark) = (0xd50c_83df, 0xd503_3f5f, 0xd503_30ff, 0xd28b_c05f);
        let outside = [eret, dsb, dmb, isb, tlbi].map(|word| paths.kind(200, word));
        assert_eq!(outside, [0, 1, 1, 1, 2].map(|at| Some(Kind::Counted(at))));
        assert_eq!(
            [clrex, sb, mark].map(|word| paths.kind(200, word)),
            [None; 3]
        );
        assert_eq!(
            [eret, mark].map(|word| paths.kind(0, word)),
            [None, Some(Kind::Mark(2))]
        );
    }
}

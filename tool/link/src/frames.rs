//! Physical memory that need not be contiguous.

use std::ops::Range;

/// The pages behind some addresses, as runs in the order of those addresses. Only coloured memory
/// has more than one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frames(Vec<Range<u64>>);

impl Frames {
    /// The runs.
    pub fn runs(&self) -> &[Range<u64>] {
        &self.0
    }

    /// Each run, after the address at which it appears if the whole is mapped at `address`.
    pub fn at(&self, address: u64) -> impl Iterator<Item = (u64, Range<u64>)> {
        self.0.iter().scan(address, |next, run| {
            let address = std::mem::replace(next, *next + (run.end - run.start));
            Some((address, run.clone()))
        })
    }

    /// The physical address of the first byte.
    pub fn start(&self) -> u64 {
        self.0.first().map_or(0, |run| run.start)
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    pub(crate) fn push(&mut self, next: Range<u64>) {
        match self.0.last_mut() {
            _ if next.is_empty() => {}
            Some(last) if last.end == next.start => last.end = next.end,
            _ => self.0.push(next),
        }
    }
}

impl From<Range<u64>> for Frames {
    fn from(run: Range<u64>) -> Self {
        Self(vec![run])
    }
}

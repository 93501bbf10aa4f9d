//! Ranges of addresses.

use std::fmt;

use serde::Deserialize;

/// The unit of mapping, and so of ownership.
pub const PAGE: u64 = 0x1000;
/// The larger unit of mapping.
pub const LARGE_PAGE: u64 = 0x20_0000;
/// Physical and guest-physical addresses have 40 bits.
pub const ADDRESS_LIMIT: u64 = 1 << 40;

/// A range of addresses.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(deny_unknown_fields)]
pub struct Extent {
    /// The first address.
    pub base: u64,
    /// In bytes.
    pub size: u64,
}

impl Extent {
    /// The `size` bytes from `base`.
    pub const fn new(base: u64, size: u64) -> Self {
        Self { base, size }
    }

    /// The first address past the range.
    pub fn end(self) -> u64 {
        self.base.saturating_add(self.size)
    }

    /// The same addresses, as the standard library has them.
    pub fn range(self) -> std::ops::Range<u64> {
        self.base..self.end()
    }

    /// Whether the range holds something, and all of it can be addressed.
    pub fn is_valid(self) -> bool {
        self.size > 0 && self.end() <= ADDRESS_LIMIT
    }

    /// Whether some address is in both ranges.
    pub fn overlaps(self, other: Self) -> bool {
        self.base.max(other.base) < self.end().min(other.end())
    }

    /// Whether all of `other` is in this range.
    pub fn contains(self, other: Self) -> bool {
        self.base <= other.base && other.end() <= self.end()
    }

    /// The whole pages that a valid range touches.
    pub fn pages(self) -> Self {
        let base = self.base - self.base % PAGE;
        Self::new(base, self.end().next_multiple_of(PAGE) - base)
    }

    /// What `holes` leave of this range, lowest first.
    pub fn less(self, holes: &[Self]) -> Vec<Self> {
        let mut holes: Vec<_> = holes.iter().filter(|hole| hole.overlaps(self)).collect();
        holes.sort_by_key(|hole| hole.base);
        let (mut rest, mut from) = (Vec::new(), self.base);
        for hole in holes.into_iter().chain([&Self::new(self.end(), 0)]) {
            if from < hole.base {
                rest.push(Self::new(from, hole.base - from));
            }
            from = from.max(hole.end());
        }
        rest
    }

    /// The lowest `size` aligned bytes of this range that overlap nothing in `taken`.
    pub fn first_fit(self, size: u64, align: u64, taken: &[Self]) -> Option<Self> {
        let mut from = self.base;
        loop {
            let place = Self::new(from.checked_next_multiple_of(align)?, size);
            if !self.contains(place) {
                return None;
            }
            match taken.iter().find(|other| other.overlaps(place)) {
                Some(other) => from = other.end(),
                None => return Some(place),
            }
        }
    }
}

impl From<&std::ops::Range<u64>> for Extent {
    fn from(range: &std::ops::Range<u64>) -> Self {
        Self::new(range.start, range.end - range.start)
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}..{:#x}", self.base, self.end())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn first_fit_agrees_with_trying_every_address(
            taken in prop::collection::vec((0..200u64, 1..40u64), 0..8),
            size in 1..60u64,
            align in 1..16u64,
        ) {
            let taken: Vec<_> = taken.iter().map(|&(base, size)| Extent::new(base, size)).collect();
            let used = |address| taken.iter().any(|t| (t.base..t.base + t.size).contains(&address));
            let expected = (10..=200 - size)
                .find(|&base| base % align == 0 && !(base..base + size).any(used));
            let found = Extent::new(10, 190).first_fit(size, align, &taken);
            prop_assert_eq!(found.map(|place| place.base), expected);
        }
    }
}

//! Sets of physical addresses.

use std::ops::Range;

/// Runs that are in order, and neither touch nor are empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranges(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Ranges {
    fn from_iter<T: IntoIterator<Item = Range<u64>>>(runs: T) -> Self {
        let mut runs = Vec::from_iter(runs.into_iter().filter(|run| !run.is_empty()));
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, run| {
            let joins = next.start <= run.end;
            if joins {
                run.end = run.end.max(next.end);
            }
            joins
        });
        Self(runs)
    }
}

impl Ranges {
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    pub fn size(&self) -> u64 {
        self.runs().map(|run| run.end - run.start).sum()
    }

    pub fn first(&self) -> Option<u64> {
        self.0.first().map(|run| run.start)
    }

    /// Its parts that lie in `range`.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let rest = &self.0[self.0.partition_point(|run| run.end <= range.start)..];
        (rest.iter().take_while(move |run| run.start < range.end))
            .map(move |run| run.start.max(range.start)..run.end.min(range.end))
    }

    pub fn covers(&self, range: &Range<u64>) -> bool {
        range.is_empty() || self.within(range.clone()).next().as_ref() == Some(range)
    }

    /// The addresses that are in both.
    pub fn and(&self, other: &Self) -> Self {
        let [few, many] = match self.0.len() < other.0.len() {
            true => [self, other],
            false => [other, self],
        };
        Self(few.runs().flat_map(|run| many.within(run)).collect())
    }

    /// The addresses that are not in `other`.
    pub fn without(&self, other: &Self) -> Self {
        let starts = [0].into_iter().chain(other.runs().map(|run| run.end));
        let ends = other.runs().map(|run| run.start).chain([u64::MAX]);
        self.and(&starts.zip(ends).map(|(start, end)| start..end).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(bits: u8) -> Ranges {
        let members = (0..8).filter(|at| bits >> at & 1 != 0);
        members.rev().map(|at| at..at + 1).collect()
    }

    #[test]
    fn it_behaves_as_a_set_of_bits() {
        for (a, b) in (0..=255).flat_map(|a| (0..=255).map(move |b| (a, b))) {
            assert_eq!(of(a).and(&of(b)), of(a & b));
            assert_eq!(of(a).without(&of(b)), of(a & !b));
            assert_eq!(of(b).runs().all(|run| of(a).covers(&run)), b & !a == 0);
            assert_eq!(of(a).size(), u64::from(a.count_ones()));
        }
    }
}

//! The physical addresses that nothing has yet.

use std::collections::BTreeMap;
use std::ops::Range;

use septum_microkit::PAGE;

use crate::{Colors, Frames};

/// The end of an area from which to take.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Bottom,
    Top,
}

/// Free memory, as the end of each range by its start.
pub(crate) struct Free(BTreeMap<u64, u64>);

impl Free {
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let ranges = ranges.into_iter().filter(|range| !range.is_empty());
        Self(ranges.map(|range| (range.start, range.end)).collect())
    }

    /// The free parts of `area`, in rising order.
    pub fn within(&self, area: &Range<u64>) -> impl DoubleEndedIterator<Item = Range<u64>> {
        let first = self.0.range(..=area.start).next_back();
        let first = first.map_or(area.start, |(&start, _)| start);
        self.0
            .range(first..area.end.max(first))
            .map(|(&start, &end)| start.max(area.start)..end.min(area.end))
            .filter(|part| !part.is_empty())
    }

    /// Takes whatever is free of `area`.
    pub fn remove(&mut self, area: &Range<u64>) {
        for part in self.within(area).collect::<Vec<_>>() {
            self.split(part);
        }
    }

    /// Takes `part` out of the range that holds it.
    fn split(&mut self, part: Range<u64>) {
        let holder = self.0.range_mut(..=part.start).next_back();
        let (&start, end) = holder.expect("the part is free");
        let end = std::mem::replace(end, part.start);
        if start == part.start {
            self.0.remove(&start);
        }
        if part.end < end {
            self.0.insert(part.end, end);
        }
    }

    /// Takes `size` bytes of `area` that start `offset` past a multiple of `align`.
    pub fn block(
        &mut self,
        area: &Range<u64>,
        from: End,
        size: u64,
        (align, offset): (u64, u64),
    ) -> Option<u64> {
        let fit = |part: Range<u64>| {
            let last = part.end.checked_sub(size)?;
            let address = match from {
                End::Bottom => part.start.saturating_sub(offset).next_multiple_of(align),
                End::Top => last.checked_sub(offset)? / align * align,
            } + offset;
            (part.start..=last).contains(&address).then_some(address)
        };
        let address = match from {
            End::Bottom => self.within(area).find_map(fit),
            End::Top => self.within(area).rev().find_map(fit),
        }?;
        if size > 0 {
            self.split(address..address + size);
        }
        Some(address)
    }

    /// Takes `size` bytes of `area`, a page of each colour in turn, so that neighbouring pages
    /// share no sets. The error is how much there was, and all of it stays free.
    pub fn pages(
        &mut self,
        area: &Range<u64>,
        from: End,
        size: u64,
        colors: Colors,
    ) -> Result<Frames, u64> {
        // Where each colour may still have pages.
        let mut left: Vec<_> = colors.iter().map(|color| (color, area.clone())).collect();
        let (mut frames, mut taken) = (Frames::default(), 0);
        while taken < size && !left.is_empty() {
            left.retain_mut(|(color, area)| {
                if taken >= size {
                    return true;
                }
                let Some(page) = self.block(area, from, PAGE, (colors.stride(), *color * PAGE))
                else {
                    return false;
                };
                match from {
                    End::Bottom => area.start = page + PAGE,
                    End::Top => area.end = page,
                }
                frames.push(page..page + PAGE);
                taken += PAGE;
                true
            });
        }
        if taken < size {
            let runs = frames.runs().iter();
            self.0.extend(runs.map(|run| (run.start, run.end)));
            return Err(taken);
        }
        Ok(frames)
    }
}

/// Takes each of `demands`, which are sizes and colours, from the bottom of `area`, around what is
/// `taken`. An error is how much was left for that one.
pub fn share_out(
    area: Range<u64>,
    taken: impl IntoIterator<Item = Range<u64>>,
    demands: &[(u64, Colors)],
) -> Vec<Result<Frames, u64>> {
    let mut free = Free::new([area.clone()]);
    taken.into_iter().for_each(|range| free.remove(&range));
    let take = |&(size, colors): &(u64, Colors)| free.pages(&area, End::Bottom, size, colors);
    demands.iter().map(take).collect()
}

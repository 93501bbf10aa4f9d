//! The time windows of a partition that shares its core.

use core::ops::Range;

use crate::timer;
use crate::tree::{Node, Tree};

/// A partition's windows. They repeat from the counter's zero. Times are in microseconds.
#[derive(Clone, Copy)]
pub struct Windows {
    node: Node,
    /// The time after which they repeat.
    pub period: u64,
    /// The line that has an edge as a window with `notify` starts.
    pub line: Option<u32>,
    /// Whether the partition also gets the time that others leave unused.
    pub is_background: bool,
}

impl Windows {
    /// `None` if the partition has its cores to itself.
    pub fn find(tree: Tree) -> Option<Self> {
        let node = tree.find("septum,schedule")?;
        Some(Self {
            node,
            period: node.cell("period-us", 0)?.into(),
            line: node.line(),
            is_background: node.property("background").is_some(),
        })
    }

    /// Each of them, from the start of a period.
    pub fn times(self) -> impl Iterator<Item = Range<u64>> {
        let cell = move |index| self.node.cell("windows-us", index).map(u64::from);
        (0..).step_by(2).map_while(move |at| {
            let start = cell(at)?;
            Some(start..start + cell(at + 1)?)
        })
    }

    /// The first tick after `now` at which one starts.
    pub fn next_start(self, now: u64) -> Option<u64> {
        let now = timer::nanoseconds(now) / 1000;
        let (offset, first) = (now % self.period, self.times().next()?.start);
        let mut starts = self.times().map(|time| time.start);
        let start = starts
            .find(|&it| it > offset)
            .unwrap_or(self.period + first);
        let start = now - offset + start;
        // A tick may be no whole number of nanoseconds.
        let tick = timer::ticks(core::time::Duration::from_micros(start));
        Some(tick + u64::from(timer::nanoseconds(tick) < start * 1000))
    }
}

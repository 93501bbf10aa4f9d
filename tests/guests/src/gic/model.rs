//! The architecture's rules for one core, as the random walk's oracle.

use septum_test_guests::{EDGES, LEVELS};

use crate::rig::priority;

/// The lines of the walk.
pub const LINES: [u32; 14] = [
    2, 11, 15, 17, 20, EDGES[0], EDGES[1], EDGES[6], EDGES[7], EDGES[8], EDGES[9], EDGES[11],
    LEVELS[0], LEVELS[3],
];

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub id: u32,
    /// No two lines share a priority: the order of equals is not fixed.
    pub priority: u8,
    pub enabled: bool,
    pub routed_here: bool,
    pub pending: bool,
    pub active: bool,
    /// Acknowledged, and not yet ended.
    pub running: bool,
}

pub struct Model {
    pub lines: [Line; LINES.len()],
    pub distributing: bool,
    pub mask: u8,
}

impl Model {
    /// The state after `Rig::enable_rising(&LINES)`.
    pub fn new() -> Self {
        let line = |rank| Line {
            id: LINES[rank],
            priority: priority(rank),
            enabled: true,
            routed_here: true,
            pending: false,
            active: false,
            running: false,
        };
        Self {
            lines: core::array::from_fn(line),
            distributing: true,
            mask: 0xf8,
        }
    }

    fn most_urgent(&self, wanted: impl Fn(&Line) -> bool) -> Option<usize> {
        let indices = (0..LINES.len()).filter(|&index| wanted(&self.lines[index]));
        indices.min_by_key(|&index| self.lines[index].priority)
    }

    /// The line that was acknowledged last and is still running.
    pub fn innermost(&self) -> Option<usize> {
        self.most_urgent(|line| line.running)
    }

    pub fn running_priority(&self) -> u8 {
        self.innermost()
            .map_or(0xff, |index| self.lines[index].priority)
    }

    /// The line that an acknowledgement would take.
    pub fn next(&self) -> Option<usize> {
        let limit = self.mask.min(self.running_priority());
        self.most_urgent(|line| {
            let offered = self.distributing && line.enabled && line.routed_here;
            offered && line.pending && !line.active && line.priority < limit
        })
    }
}

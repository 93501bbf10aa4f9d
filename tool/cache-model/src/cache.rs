//! A physically indexed cache that replaces the least recently used line of a set.

const EMPTY: u64 = u64::MAX;

pub struct Cache {
    line: u64,
    ways: usize,
    /// The numbers of the lines in each set, most recently used first.
    lines: Vec<u64>,
}

impl Cache {
    /// An empty cache, or `None` unless the size is a whole number of sets.
    pub fn new(size: u64, ways: u64, line: u64) -> Option<Self> {
        let is_whole = size > 0 && size.checked_rem(ways.checked_mul(line)?)? == 0;
        is_whole.then(|| Self {
            line,
            ways: ways as usize,
            lines: vec![EMPTY; (size / line) as usize],
        })
    }

    /// Brings the line with `address` in, and says whether that was a miss.
    pub fn misses(&mut self, address: u64) -> bool {
        let (line, sets) = (address / self.line, self.lines.len() / self.ways);
        let set = &mut self.lines[line as usize % sets * self.ways..][..self.ways];
        let found = set.iter().position(|&held| held == line);
        set[..=found.unwrap_or(self.ways - 1)].rotate_right(1);
        set[0] = line;
        found.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_keeps_its_most_recently_used_lines() {
        // Two sets of two ways: 0, 128 and 256 compete, and 64 is in the other set.
        let mut cache = Cache::new(256, 2, 64).unwrap();
        let misses = [0, 128, 63, 64, 256, 0, 128, 64].map(|address| cache.misses(address));
        assert_eq!(misses, [true, true, false, true, true, false, true, false]);
    }

    #[test]
    fn an_impossible_geometry_is_refused() {
        for (size, ways, line) in [(0, 2, 64), (256, 0, 64), (256, 3, 64)] {
            assert!(Cache::new(size, ways, line).is_none());
        }
    }
}

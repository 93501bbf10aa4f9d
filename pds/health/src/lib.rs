//! Health's policies, apart from its effects. Times are in ticks of the counter.

#![no_std]
#![forbid(unsafe_code)]

mod trial;

pub use trial::Slots;

/// Slows down a partition that keeps failing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    /// The number of short lives in a row.
    streak: u32,
}

impl Backoff {
    /// The milliseconds that a life must last to end a streak.
    pub const STABLE: u64 = 1_000;
    /// The number of short lives after which restarts are still immediate.
    const FREE: u32 = 3;
    const LONGEST: u64 = 250;

    /// The milliseconds to wait before a restart, after a life of `lived` milliseconds.
    pub fn delay(&mut self, lived: u64) -> u64 {
        self.streak = if lived < Self::STABLE {
            self.streak.saturating_add(1)
        } else {
            0
        };
        match self.streak.checked_sub(Self::FREE + 1) {
            None => 0,
            Some(doublings) => (10 << doublings.min(16)).min(Self::LONGEST),
        }
    }
}

/// Notices something that a VMM leaves unanswered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Debt {
    serial: u32,
    polls: u32,
}

impl Debt {
    /// The number of polls in a row after which a VMM counts as stalled. Counting polls, and not
    /// time, forgives a board that was halted in a debugger.
    pub const PATIENCE: u32 = 8;

    /// Takes the serial number of what is owed now, and says whether it has been for too long.
    pub fn is_overdue(&mut self, owed: Option<u32>) -> bool {
        self.polls = if owed == Some(self.serial) {
            self.polls.saturating_add(1)
        } else {
            0
        };
        self.serial = owed.unwrap_or(self.serial);
        self.polls >= Self::PATIENCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restarts_slow_down_until_a_life_lasts() {
        let mut backoff = Backoff::default();
        let delays = [5; 10].map(|lived| backoff.delay(lived));
        assert_eq!(delays, [0, 0, 0, 10, 20, 40, 80, 160, 250, 250]);
        assert_eq!(
            [Backoff::STABLE, 5].map(|lived| backoff.delay(lived)),
            [0, 0]
        );
    }

    #[test]
    fn only_one_and_the_same_debt_becomes_overdue() {
        let (mut busy, mut stalled) = (Debt::default(), Debt::default());
        assert!((1..100).all(|serial| !busy.is_overdue(Some(serial))));
        assert!((1..100).all(|_| !busy.is_overdue(None)));
        assert_eq!((0..100).position(|_| stalled.is_overdue(Some(7))), Some(8));
    }
}

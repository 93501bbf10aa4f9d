//! When each period is due, and how late it began. Times are in ticks of the counter.

/// A fixed grid of due times, with statistics of how well it was kept.
pub struct Schedule {
    period: u64,
    total_jitter: u64,
    /// When the next period is due.
    pub due: u64,
    /// Periods that have begun.
    pub periods: u64,
    /// Periods that were skipped.
    pub missed: u64,
    /// The least jitter.
    pub min_jitter: u64,
    /// The worst jitter.
    pub max_jitter: u64,
}

impl Schedule {
    /// A schedule whose first period is due one `period` after `now`.
    pub fn new(now: u64, period: u64) -> Self {
        Self {
            period,
            total_jitter: 0,
            due: now + period,
            periods: 0,
            missed: 0,
            min_jitter: u64::MAX,
            max_jitter: 0,
        }
    }

    /// Begins a period, and says so, if one is due. Periods whose whole time has passed are
    /// skipped: running them in a burst would not help the plant.
    pub fn begin(&mut self, now: u64) -> bool {
        let Some(jitter) = now.checked_sub(self.due) else {
            return false;
        };
        let missed = jitter / self.period;
        self.due += (missed + 1) * self.period;
        self.periods += 1;
        self.missed += missed;
        self.total_jitter += jitter;
        self.min_jitter = self.min_jitter.min(jitter);
        self.max_jitter = self.max_jitter.max(jitter);
        true
    }

    /// The mean jitter.
    pub fn mean_jitter(&self) -> u64 {
        self.total_jitter / self.periods.max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lateness_is_measured_and_does_not_move_the_grid() {
        let mut schedule = Schedule::new(0, 100);
        assert!(!schedule.begin(99));
        assert!(schedule.begin(110) && schedule.begin(230));
        assert_eq!(
            (schedule.due, schedule.periods, schedule.missed),
            (300, 2, 0)
        );
        assert_eq!(
            (
                schedule.min_jitter,
                schedule.mean_jitter(),
                schedule.max_jitter
            ),
            (10, 20, 30)
        );
    }

    #[test]
    fn periods_that_have_passed_are_skipped() {
        let mut schedule = Schedule::new(0, 100);
        assert!(schedule.begin(350));
        assert_eq!(
            (schedule.due, schedule.periods, schedule.missed),
            (400, 1, 2)
        );
    }
}

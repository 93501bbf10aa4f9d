//! How often a manager may have health do something.

/// Allows a burst, and then one act in each interval.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    interval: u64,
    burst: u64,
    /// When the acts so far would be over, if they had come one in each interval.
    paid_until: u64,
}

impl Pace {
    pub const fn new(interval: u64, burst: u64) -> Self {
        Self {
            interval,
            burst,
            paid_until: 0,
        }
    }

    /// Counts an act, or says from when it is allowed.
    pub fn admit(&mut self, now: u64) -> Result<(), u64> {
        let allowed = (self.paid_until).saturating_sub((self.burst - 1) * self.interval);
        if now < allowed {
            return Err(allowed);
        }
        self.paid_until = self.paid_until.max(now) + self.interval;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_one_act_an_interval() {
        let mut pace = Pace::new(10, 3);
        let outcomes = [100, 100, 100, 100, 110, 119].map(|now| pace.admit(now));
        assert_eq!(
            outcomes,
            [Ok(()), Ok(()), Ok(()), Err(110), Ok(()), Err(120)]
        );
    }
}

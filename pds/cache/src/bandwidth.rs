//! A core's budget of memory events.
//!
//! No timer ticks. A period starts when its events are granted, and the next is decided when they
//! are spent, so a partition that uses little is hardly ever interrupted.

use septum_protocols::cache::LEAST_EVENTS;

/// A grant smaller than this could be spent by the PD itself, again and again.
const LEAST_GRANT: u64 = LEAST_EVENTS / 2;
/// An overshoot is owed up to this many periods' events. Health would take a longer wait for a
/// stalled VMM.
const MOST_OWED: u64 = 4;

/// So many events, from a time on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    /// How many.
    pub events: u64,
    /// The partition waits until this tick.
    pub from: u64,
}

/// What a core may use, and what it was last given.
pub struct Account {
    events: u64,
    period: u64,
    /// The grant that is being spent.
    pub grant: Grant,
}

impl Account {
    /// `events` in each `period`, starting `now`. Times are ticks.
    pub fn new(events: u64, period: u64, now: u64) -> Self {
        let events = events.max(LEAST_EVENTS);
        Self {
            events,
            period,
            grant: Grant { events, from: now },
        }
    }

    /// Decides what follows a grant that was found spent `now`, with `overshoot` events too many.
    pub fn renew(&mut self, now: u64, overshoot: u64) {
        // While the partition waited, the events were those of other PDs on its core.
        if now < self.grant.from {
            return;
        }
        let owed = overshoot.min(MOST_OWED * self.events);
        let periods = (owed + LEAST_GRANT).div_ceil(self.events);
        self.grant = Grant {
            events: periods * self.events - owed,
            from: now.max(self.grant.from + periods * self.period),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn after(now: u64, overshoot: u64) -> (u64, u64) {
        let mut account = Account::new(2000, 100, 10);
        account.renew(now, overshoot);
        (account.grant.events, account.grant.from)
    }

    #[test]
    fn only_a_core_that_is_early_waits() {
        assert_eq!(after(50, 0), (2000, 110));
        assert_eq!(after(500, 0), (2000, 500));
    }

    #[test]
    fn an_overshoot_is_paid_back_up_to_a_limit() {
        assert_eq!(after(50, 300), (1700, 110));
        assert_eq!(after(50, 1900), (2100, 210));
        assert_eq!(after(50, u32::MAX.into()), (2000, 510));
    }

    #[test]
    fn what_others_spend_during_the_wait_is_not_charged() {
        assert_eq!(after(5, 300), (2000, 10));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_core_gets_ahead_of_its_budget(
            events in LEAST_EVENTS..5000,
            turns in prop::collection::vec((0..300u64, 0..MOST_OWED * LEAST_EVENTS), 1..50),
        ) {
            let (mut account, mut granted) = (Account::new(events, 100, 0), events);
            for (time, overshoot) in turns {
                account.renew(account.grant.from + time, overshoot);
                granted += overshoot + account.grant.events;
                prop_assert!(granted <= (account.grant.from / 100 + 1) * events);
                prop_assert!((LEAST_GRANT..events + LEAST_GRANT).contains(&account.grant.events));
            }
        }
    }
}

//! Doorbells that cost their owner nothing until it wants to hear them.
//!
//! A notification runs code on its receiver's core, so no ring may become one unasked. Between two
//! members of a shared memory stands a [`Gate`] for each direction: a word that only their brokers
//! map. A ring is left there, and is followed by a notification only if it finds the gate open.
//! That also shuts the gate, until the receiver opens it again.
//!
//! A plain PD knows nothing of gates. Where it needs them, a relay on its core acts for it.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::config::MAX_DOORBELLS;
use crate::ring::Found;
pub use crate::ring::{Gate, Wanted};
use crate::sel4::CHANNELS;
use crate::{Bits, PAGE};

/// Where a relay, or a broker that has doorbells, finds its [`Table`].
pub const TABLE: u64 = 0x1070_0000;

/// The address of the gate through which a PD is rung on a channel.
pub const fn inward(channel: usize) -> u64 {
    0x1050_0000 + channel as u64 * PAGE
}

/// The address of the gate through which it rings.
pub const fn outward(channel: usize) -> u64 {
    0x1060_0000 + channel as u64 * PAGE
}

/// The wiring of a relay, which serves one membership of one plain PD.
pub mod relay {
    /// The most other members. Channel `2 * n` leads to the `n`th, and the next one to the plain
    /// PD's channel for that member.
    pub const MAX_FELLOWS: usize = 30;
    /// Its channel to health.
    pub const HEALTH: usize = 2 * MAX_FELLOWS;
    /// Its [`crate::status::Alarm`], which health maps too.
    pub const ALARM: u64 = 0x1010_0000;
}

/// A PD's gates and intervals. Times are in microseconds.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The channels that have an [`inward`] gate, as bits.
    pub inward: u64,
    /// Those that have an [`outward`] one.
    pub outward: u64,
    /// The least time between the alarms that it may ask of health, for the sake of health's core.
    pub alarm_spacing: u64,
    /// By doorbell: the least time between two rings, or 0.
    pub intervals: [u64; MAX_DOORBELLS],
    /// The doorbells of a `fast` guest to which a [`crate::ring::Route`] leads, as bits.
    pub routed: u64,
}

/// A PD's gates in one direction, by channel.
#[derive(Clone, Copy, Debug)]
pub struct Gates<'a>([Option<&'a Gate>; CHANNELS]);

impl<'a> Gates<'a> {
    /// No gate on any channel.
    pub const NONE: Self = Self([None; CHANNELS]);

    /// Puts a gate on each of these channels.
    pub fn add(&mut self, channels: u64, gate: impl Fn(usize) -> &'a Gate) {
        for channel in Bits(channels) {
            if let Some(place) = self.0.get_mut(channel) {
                *place = Some(gate(channel));
            }
        }
    }

    fn get(&self, channel: usize) -> Option<&'a Gate> {
        self.0.get(channel).copied().flatten()
    }

    /// Rings on these channels. Returns those that must be notified, as any without a gate must.
    pub fn ring(&self, channels: u64, mut is_pending: impl FnMut(usize) -> bool) -> u64 {
        let wakes = |&channel: &usize| {
            let gate = self.get(channel);
            gate.is_none_or(|gate| gate.ring(|| is_pending(channel)))
        };
        Bits(channels).filter(wakes).map(|at| 1 << at).sum()
    }
}

/// The receiving end of one doorbell. Times are in ticks of the counter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bell {
    /// The channels on which it is rung through a gate.
    gated: u64,
    /// Those on which a notification is itself the ring.
    plain: u64,
    /// Those whose rings have been taken in, and not yet passed on.
    waiting: u64,
    /// Whether any has reached the guest by itself.
    has_delivered: bool,
    interval: u64,
    /// When the next ring may be passed on.
    not_before: u64,
}

impl Bell {
    /// One that is rung on `channels`, of which those in `gated` have gates.
    pub fn new(channels: u64, gated: u64, interval: u64) -> Self {
        Self {
            gated: channels & gated,
            plain: channels & !gated,
            interval,
            ..Self::default()
        }
    }

    /// Takes note of notifications, and says whether any was for this bell.
    pub fn hear(&mut self, channels: u64) -> bool {
        self.waiting |= channels & self.plain;
        channels & (self.plain | self.gated) != 0
    }

    /// Takes in the rings at its gates, and says which of the next are to bring a notification.
    pub fn listen(&mut self, gates: &Gates, wanted: Wanted) {
        for channel in Bits(self.gated) {
            match gates.get(channel).map(|gate| gate.listen(wanted)) {
                Some(Found::Rung) => self.waiting |= 1 << channel,
                Some(Found::Delivered) => self.has_delivered = true,
                _ => {}
            }
        }
    }

    /// Whether a ring has been [`Found::Delivered`] since the last time.
    pub fn take_delivered(&mut self) -> bool {
        core::mem::take(&mut self.has_delivered)
    }

    /// When the rings that wait may be passed on, if any do.
    pub fn due(&self) -> Option<u64> {
        (self.waiting != 0).then_some(self.not_before)
    }

    /// The channels whose rings are to be passed on now, as one.
    pub fn take_due(&mut self, now: impl FnOnce() -> u64) -> u64 {
        if self.waiting != 0 && self.interval != 0 {
            let now = now();
            if now < self.not_before {
                return 0;
            }
            // The tick that is under way may be nearly over.
            self.not_before = now.saturating_add(self.interval).saturating_add(1);
        }
        core::mem::take(&mut self.waiting)
    }

    /// Drops every ring so far, and shuts the gates.
    pub fn forget(&mut self, gates: &Gates) {
        self.listen(gates, Wanted::Nothing);
        (self.waiting, self.has_delivered) = (0, false);
    }
}

/// Keeps a PD's alarms apart, so that a flood of rings does not become a flood of work for health.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spacing(pub u64);

impl Spacing {
    /// The time for which to set an alarm that is wanted at `due`. All PDs' alarms fall on the
    /// same times, at which health wakes once.
    pub fn round(self, due: u64) -> u64 {
        due.checked_next_multiple_of(self.0).unwrap_or(due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHANNEL: u64 = 1 << 5;

    fn gates(gate: &Gate) -> Gates<'_> {
        let mut gates = Gates::NONE;
        gates.add(CHANNEL, |_| gate);
        gates
    }

    #[test]
    fn only_a_ring_that_finds_the_gate_open_is_notified_and_none_is_lost() {
        let (gate, mut bell) = (Gate::default(), Bell::new(CHANNEL, CHANNEL, 0));
        let gates = gates(&gate);
        assert_eq!(gates.ring(CHANNEL | 1, |_| false), 1);
        for _ in 0..2 {
            bell.listen(&gates, Wanted::Any);
            assert_eq!([0, 0].map(|now| bell.take_due(|| now)), [CHANNEL, 0]);
            assert_eq!(
                [(); 2].map(|()| gates.ring(CHANNEL, |_| true)),
                [CHANNEL, 0]
            );
        }
    }

    #[test]
    fn a_ring_merges_with_a_real_line_that_is_pending() {
        let (gate, mut bell) = (Gate::default(), Bell::new(CHANNEL, CHANNEL, 0));
        let gates = gates(&gate);
        bell.listen(&gates, Wanted::UnlessPending);
        assert_eq!(gates.ring(CHANNEL, |_| true), 0);
        bell.listen(&gates, Wanted::UnlessPending);
        assert_eq!((bell.due(), bell.take_delivered()), (None, true));
        assert_eq!(gates.ring(CHANNEL, |_| false), CHANNEL);
    }

    #[test]
    fn rings_within_the_interval_are_passed_on_as_one_at_its_end() {
        let mut bell = Bell::new(0b11, 0, 100);
        assert!(bell.hear(0b01) && !bell.hear(0b100));
        assert_eq!(bell.take_due(|| 1_000), 0b01);
        for (channel, now) in [(0b01, 1_001), (0b10, 1_100)] {
            bell.hear(channel);
            assert_eq!((bell.take_due(|| now), bell.due()), (0, Some(1_101)));
        }
        assert_eq!((bell.take_due(|| 1_101), bell.due()), (0b11, None));
    }

    #[test]
    fn alarms_are_put_off_only_where_they_have_a_spacing() {
        assert_eq!([0, 100].map(|ticks| Spacing(ticks).round(101)), [101, 200]);
    }
}

//! What the control loop publishes in shared memory.
//!
//! The memory holds little-endian 64-bit words: [`MAGIC`], a sequence number, then the fields of
//! [`Telemetry`] in order. The sequence number is odd while they change. A reader never writes,
//! so it cannot hold the loop up, and a read-only membership is enough.

#![no_std]
#![forbid(unsafe_code)]

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, fence};

/// The first word of a memory that holds telemetry.
pub const MAGIC: u64 = u64::from_le_bytes(*b"SEPTELE1");

const FIELDS: usize = 8;
/// The writer may have stopped halfway, so a reader gives up in the end.
const READ_ATTEMPTS: usize = 1_000_000;

/// The start of the shared memory.
pub type Record = [AtomicU64; 2 + FIELDS];

/// The state of the loop. Jitter is how long after its due time a period began.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Telemetry {
    /// Periods that were run.
    pub periods: u64,
    /// Periods that were skipped, because the next one was already due.
    pub missed: u64,
    /// The least jitter, in nanoseconds.
    pub jitter_min: u64,
    /// The mean jitter, in nanoseconds.
    pub jitter_mean: u64,
    /// The worst jitter, in nanoseconds.
    pub jitter_max: u64,
    /// Interrupts from the real-time clock or a TTC, each of which moved the set point.
    pub alarms: u64,
    /// Where the plant should be, in micrometres.
    pub set_point: i64,
    /// Where it is, in micrometres.
    pub position: i64,
}

impl Telemetry {
    fn to_words(self) -> [u64; FIELDS] {
        [
            self.periods,
            self.missed,
            self.jitter_min,
            self.jitter_mean,
            self.jitter_max,
            self.alarms,
            self.set_point as u64,
            self.position as u64,
        ]
    }

    fn from_words(words: [u64; FIELDS]) -> Self {
        Self {
            periods: words[0],
            missed: words[1],
            jitter_min: words[2],
            jitter_mean: words[3],
            jitter_max: words[4],
            alarms: words[5],
            set_point: words[6] as i64,
            position: words[7] as i64,
        }
    }

    /// Replaces what `record` holds. There must be only one writer.
    pub fn publish(self, record: &Record) {
        let [magic, sequence, fields @ ..] = record;
        // The number is already odd if this writer was restarted halfway through.
        let odd = sequence.load(Relaxed) | 1;
        sequence.store(odd, Relaxed);
        fence(Release);
        for (field, word) in fields.iter().zip(self.to_words()) {
            field.store(word, Relaxed);
        }
        sequence.store(odd.wrapping_add(1), Release);
        magic.store(MAGIC, Release);
    }

    /// A consistent copy of what `record` holds, if it holds telemetry.
    pub fn read(record: &Record) -> Option<Self> {
        let [magic, sequence, fields @ ..] = record;
        if magic.load(Acquire) != MAGIC {
            return None;
        }
        (0..READ_ATTEMPTS).find_map(|_| {
            let before = sequence.load(Acquire);
            let words = fields.each_ref().map(|field| field.load(Relaxed));
            fence(Acquire);
            (before & 1 == 0 && sequence.load(Relaxed) == before).then(|| Self::from_words(words))
        })
    }
}

impl fmt::Display for Telemetry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "jitter {}/{}/{} ns (min/mean/max), ",
            self.jitter_min, self.jitter_mean, self.jitter_max
        )?;
        write!(
            f,
            "periods {}, missed {}, alarms {}, ",
            self.periods, self.missed, self.alarms
        )?;
        write!(f, "position {} of {} um", self.position, self.set_point)
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;

    fn sample(n: u64) -> Telemetry {
        Telemetry::from_words(core::array::from_fn(|index| n + index as u64))
    }

    #[test]
    fn memory_holds_no_telemetry_until_some_is_published() {
        let record = Record::default();
        assert_eq!(Telemetry::read(&record), None);
        sample(7).publish(&record);
        assert_eq!(Telemetry::read(&record), Some(sample(7)));
    }

    #[test]
    fn a_half_written_record_is_refused_until_the_writer_is_back() {
        let record = Record::default();
        sample(1).publish(&record);
        record[1].fetch_add(1, Relaxed);
        assert_eq!(Telemetry::read(&record), None);
        sample(2).publish(&record);
        assert_eq!(Telemetry::read(&record), Some(sample(2)));
    }

    #[test]
    fn a_reader_never_sees_a_mix_of_two_records() {
        let record = Record::default();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| (0..200_000).for_each(|n| sample(n).publish(&record)));
            while !writer.is_finished() {
                if let Some(seen) = Telemetry::read(&record) {
                    assert_eq!(seen, sample(seen.periods));
                }
            }
        });
        assert_eq!(Telemetry::read(&record), Some(sample(199_999)));
    }
}

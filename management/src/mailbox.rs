//! The memory that a manager shares with a steward.
//!
//! It is uncached on both sides, as Linux's `/dev/mem` has it. So it is only ever loaded and stored, in
//! whole words. One call is under way at a time. A manager may die at any point: the next waits for the
//! answer that is owed, and then makes its own call.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{Refusal, Rights};

// The manager writes these words, and the serial number last.
const ASKED: usize = 0;
const CALL: usize = 1;
const ARGUMENT: usize = 2;
const LENGTH: usize = 3;
// Likewise the steward.
const ANSWERED: usize = 8;
const REFUSAL: usize = 9;
const RESULT: usize = 10;
const RETURNED: usize = 11;
const CHANGES: usize = 12;
const HEAD: usize = 16;

septum_protocols::numbered! {
    /// What a manager can ask.
    pub enum Call: u64 {
        /// Returns a [`Status`](crate::answers::Status), and then the report of the last fault.
        Status = 1,
        /// Returns lines of the log, from the place in the argument. The result is the place after them.
        Log = 2,
        /// Returns a [`Standing`](crate::answers::Standing).
        Standing = 3,
        /// Stops the guest.
        Stop = 4,
        /// Starts it, unless it runs.
        Start = 5,
        /// Starts it afresh.
        Restart = 6,
        /// Takes a payload's [`Header`](crate::payload::Header). The result is the payload's length.
        Begin = 7,
        /// Takes its next words. The argument is their offset in it.
        Write = 8,
        /// Checks the whole, and puts it on trial. The result is its version.
        Commit = 9,
        /// Returns a [`Dump`](crate::answers::Dump). No other is taken while this one is being read.
        Dump = 10,
        /// Returns the length's worth of that RAM, from the offset in the argument. The result is the
        /// dump's number.
        Read = 11,
        /// Ends that reading. So do two seconds without a call.
        Release = 12,
    }
}

impl Call {
    /// The rights of which it needs one.
    pub fn needs(self) -> Rights {
        match self {
            Self::Status | Self::Log => Rights::STATUS,
            Self::Standing => Rights::STATUS.and(Rights::RESTART).and(Rights::UPDATE),
            Self::Stop | Self::Start | Self::Restart => Rights::RESTART,
            Self::Begin | Self::Write | Self::Commit => Rights::UPDATE,
            Self::Dump | Self::Read | Self::Release => Rights::DUMP,
        }
    }
}

/// A call, as the manager gives it.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    /// The number of a [`Call`].
    pub call: u64,
    /// Its argument, or 0.
    pub argument: u64,
    /// The number of bytes of data that go with it.
    pub length: u64,
}

/// What a call that is not refused comes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Its result, or 0.
    pub result: u64,
    /// The number of bytes of data that it returns.
    pub length: usize,
}

/// A mailbox.
#[derive(Clone, Copy, Debug)]
pub struct Mailbox<'a> {
    head: &'a [AtomicU64; HEAD],
    /// The data of a call, and then of its answer.
    pub data: Data<'a>,
}

impl<'a> Mailbox<'a> {
    /// Its size in bytes.
    pub const SIZE: u64 = 64 << 10;

    /// The one in these words, if they are enough.
    pub fn new(words: &'a [AtomicU64]) -> Option<Self> {
        let (head, data) = words.get(..Self::SIZE as usize / 8)?.split_first_chunk()?;
        let data = Data(data);
        Some(Self { head, data })
    }

    /// For the manager: makes a call. The last must have had its answer. Then ring the doorbell.
    pub fn ask(self, question: Question) {
        self.head[CALL].store(question.call, Relaxed);
        self.head[ARGUMENT].store(question.argument, Relaxed);
        self.head[LENGTH].store(question.length, Relaxed);
        self.head[ASKED].store(self.head[ANSWERED].load(Relaxed).wrapping_add(1), Release);
    }

    /// For the manager: how the last call has ended, if it has.
    pub fn answer(self) -> Option<Result<Answer, Refusal>> {
        (self.head[ANSWERED].load(Acquire) == self.head[ASKED].load(Relaxed)).then(|| {
            let [refusal, result, length] =
                [REFUSAL, RESULT, RETURNED].map(|at| self.head[at].load(Relaxed));
            let length = (length as usize).min(self.data.size());
            match refusal {
                0 => Ok(Answer { result, length }),
                _ => Err(Refusal::from_number(refusal).unwrap_or(Refusal::Malformed)),
            }
        })
    }

    /// For a manager with [`Rights::STATUS`]: a number that rises when the partition's state changes.
    pub fn changes(self) -> u64 {
        self.head[CHANGES].load(Acquire)
    }

    /// For the steward: a copy of the call that has no answer yet, after its serial number.
    pub fn question(self) -> Option<(u64, Question)> {
        let serial = self.head[ASKED].load(Acquire);
        let [call, argument, length] =
            [CALL, ARGUMENT, LENGTH].map(|at| self.head[at].load(Relaxed));
        let question = Question {
            call,
            argument,
            length,
        };
        (serial != self.head[ANSWERED].load(Relaxed)).then_some((serial, question))
    }

    /// For the steward: ends that call.
    pub fn reply(self, serial: u64, outcome: Result<Answer, Refusal>) {
        let Answer { result, length } = outcome.unwrap_or_default();
        self.head[REFUSAL].store(outcome.err().map_or(0, Refusal::number), Relaxed);
        self.head[RESULT].store(result, Relaxed);
        self.head[RETURNED].store(length as u64, Relaxed);
        self.head[ANSWERED].store(serial, Release);
    }

    /// For the steward: sets [`Self::changes`].
    pub fn announce(self, changes: u64) {
        self.head[CHANGES].store(changes, Release);
    }
}

/// Bytes in shared words.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a>(pub &'a [AtomicU64]);

impl Data<'_> {
    /// The number of bytes.
    pub fn size(self) -> usize {
        8 * self.0.len()
    }

    /// Copies bytes out, from an offset on. Those past the end are left alone.
    pub fn read(self, offset: usize, mut into: &mut [u8]) {
        let mut skipped = offset % 8;
        for word in self.0.iter().skip(offset / 8) {
            let bytes = word.load(Relaxed).to_le_bytes();
            let bytes = &bytes[core::mem::take(&mut skipped)..];
            let count = into.len().min(bytes.len());
            let (part, rest) = core::mem::take(&mut into).split_at_mut(count);
            part.iter_mut().zip(bytes).for_each(|(to, it)| *to = *it);
            if rest.is_empty() {
                return;
            }
            into = rest;
        }
    }

    /// Copies bytes in, at an offset. Those past the end are dropped.
    pub fn write(self, offset: usize, mut from: &[u8]) {
        let mut skipped = offset % 8;
        for word in self.0.iter().skip(offset / 8) {
            let (part, rest) = from.split_at(from.len().min(8 - skipped));
            let mut bytes = match part.len() {
                0 => return,
                8 => [0; 8],
                _ => word.load(Relaxed).to_le_bytes(),
            };
            (bytes.iter_mut().skip(skipped).zip(part)).for_each(|(to, it)| *to = *it);
            word.store(u64::from_le_bytes(bytes), Relaxed);
            (from, skipped) = (rest, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_go_to_any_place_and_no_further() {
        for (offset, length) in (0..26).flat_map(|offset| (0..26).map(move |it| (offset, it))) {
            let words = [const { AtomicU64::new(u64::MAX) }; 3];
            let (mut all, mut back) = ([0; 24], [0xee; 26]);
            let given: [u8; 26] = core::array::from_fn(|at| at as u8);
            Data(&words).write(offset, &given[..length]);
            Data(&words).read(0, &mut all);
            let expected = |at: usize| at.checked_sub(offset).filter(|&it| it < length);
            assert_eq!(
                all,
                core::array::from_fn(|at| expected(at).map_or(0xff, |it| it as u8))
            );
            Data(&words).read(offset, &mut back[..length]);
            let fits = length.min(24usize.saturating_sub(offset));
            assert!(back[..fits] == given[..fits] && back[fits..].iter().all(|&it| it == 0xee));
        }
    }
}

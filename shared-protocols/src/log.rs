//! A log of text, for programs that were written against it.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use zerocopy::{FromBytes, KnownLayout};

use crate::atomics::atomics;

/// The number of bytes of text that the log keeps.
pub const TEXT_SIZE: usize = 0x8000 - 24;

/// The log. Only health writes it.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Log {
    /// The number of faults of guests and PDs so far.
    pub faults: AtomicU32,
    /// Nonzero once health has decided to power the board off.
    pub finished: AtomicU32,
    /// The number of bytes ever written.
    pub written: AtomicU64,
    /// The number of times that health has caught up with every broker.
    pub reviews: AtomicU64,
    /// Lines of text, with no prefix. Byte `n` is at `n % TEXT_SIZE`.
    pub text: [AtomicU8; TEXT_SIZE],
}

impl Log {
    /// The value of `finished` once the console has sent everything, and the board may go off.
    pub const OFF: u32 = 2;

    /// Appends text, over the oldest if the log is full.
    pub fn append(&self, text: &str) {
        let mut at = self.written.load(Relaxed);
        for byte in text.bytes() {
            self.text[at as usize % TEXT_SIZE].store(byte, Relaxed);
            at += 1;
        }
        self.written.store(at, Release);
    }

    /// The byte after the first `*read`, skipping what has been overwritten.
    pub fn next(&self, read: &mut u64) -> Option<u8> {
        let written = self.written.load(Acquire);
        let at = (*read).max(written.saturating_sub(TEXT_SIZE as u64));
        (at < written).then(|| {
            *read = at + 1;
            self.text[at as usize % TEXT_SIZE].load(Relaxed)
        })
    }
}

atomics!(for Log: faults, finished, written, reviews, text);

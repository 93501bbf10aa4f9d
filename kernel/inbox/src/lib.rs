//! What one core leaves for another, with no lock and no waiting.
//!
//! Whoever leaves something interrupts the core afterwards, if the call says so. The core then
//! empties its inbox. The tests try that with `loom`, in every order of up to two preemptions.

#![cfg_attr(not(test), no_std)]

#[cfg(test)]
mod tests;

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
#[cfg(not(test))]
use core::sync::atomic::{AtomicPtr, AtomicU64, fence};

#[cfg(test)]
use loom::sync::atomic::{AtomicPtr, AtomicU64, fence};
use septum_protocols::Bits;
use septum_protocols::id::ThreadId;

/// Bits that any core may raise, and that one core takes. That core then sees all that was written
/// before they were raised.
#[cfg_attr(not(test), derive(zerocopy::FromZeros))]
#[derive(Default)]
pub struct Flags(AtomicU64);

impl Flags {
    /// Raises some bits, and gives those that were raised already.
    pub fn raise(&self, bits: u64) -> u64 {
        self.0.fetch_or(bits, Release)
    }

    /// The bits that are raised. They stay so.
    pub fn peek(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Lowers all the bits, and gives those that were raised.
    pub fn take(&self) -> u64 {
        match self.peek() {
            0 => 0,
            _ => self.0.swap(0, Acquire),
        }
    }
}

/// The words of a set of threads.
const WORDS: usize = ThreadId::COUNT / 64;

/// [`Flags`] with a bit for each thread.
#[cfg_attr(not(test), derive(zerocopy::FromZeros))]
#[derive(Default)]
struct Marks([Flags; WORDS]);

impl Marks {
    fn mark(&self, thread: ThreadId) {
        self.0[thread.index() / 64].raise(1 << (thread.index() % 64));
    }

    /// Takes all but the marks that are `kept`.
    fn take_each(&self, kept: &[AtomicU64; WORDS], mut visit: impl FnMut(ThreadId)) {
        for (at, word) in self.0.iter().enumerate() {
            if word.peek() == 0 {
                continue;
            }
            let kept = kept[at].load(Relaxed);
            let taken = Bits(word.0.fetch_and(kept, Acquire) & !kept);
            (taken.map(|bit| ThreadId::field((64 * at + bit) as u64))).for_each(&mut visit);
        }
    }
}

/// One core's inbox. It holds threads of the type `T`, and notifications.
#[cfg_attr(not(test), derive(zerocopy::FromZeros))]
pub struct Inbox<T> {
    arrived: Marks,
    notified: Marks,
    /// The threads that stay here for now, as do their notifications.
    closed: [AtomicU64; WORDS],
    /// Each is null, or was a `&'static mut T` that its owner has given up.
    threads: [AtomicPtr<T>; ThreadId::COUNT],
    channels: [Flags; ThreadId::COUNT],
}

impl<T: Send + 'static> Inbox<T> {
    /// Gives a thread away. The caller must then interrupt the core.
    pub fn hand_over(&self, id: ThreadId, thread: &'static mut T) {
        self.threads[id].store(thread, Release);
        self.arrived.mark(id);
    }

    /// Takes the threads that have been handed over, in the order of their numbers.
    pub fn take_threads(&self, mut receive: impl FnMut(ThreadId, &'static mut T)) {
        self.arrived.take_each(&self.closed, |id| {
            let thread = self.threads[id].swap(core::ptr::null_mut(), Acquire);
            // SAFETY: `hand_over` has consumed the only reference, and one swap alone gets it.
            if let Some(thread) = unsafe { thread.as_mut() } {
                receive(id, thread);
            }
        });
    }

    /// Notifies a thread on some channels, and says whether the caller must interrupt the core.
    /// It need not if earlier ones are still here, so a flood costs the core one interrupt.
    #[must_use]
    pub fn notify(&self, id: ThreadId, channels: u64) -> bool {
        let is_first = self.channels[id].raise(channels) == 0;
        if is_first {
            self.notified.mark(id);
        }
        is_first
    }

    /// Names each thread that has been notified. The core must take its [`Self::channels`], now or
    /// when the thread next receives.
    pub fn take_notified(&self, visit: impl FnMut(ThreadId)) {
        self.notified.take_each(&self.closed, visit);
    }

    /// Has the core take nothing for these threads, and all for the rest. Says whether anything waits
    /// for one of the rest. The core must then interrupt itself.
    #[must_use]
    pub fn close(&self, threads: [u64; WORDS]) -> bool {
        (self.closed.iter().zip(threads)).for_each(|(word, bits)| word.store(bits, Relaxed));
        fence(SeqCst);
        (0..WORDS).any(|at| self.waiting(at) & !threads[at] != 0)
    }

    /// Whether it has no thread, and no notification.
    pub fn is_empty(&self) -> bool {
        (0..WORDS).all(|at| self.waiting(at) == 0)
    }

    fn waiting(&self, word: usize) -> u64 {
        self.arrived.0[word].peek() | self.notified.0[word].peek()
    }

    /// Whether the core would leave a thread here. Whoever has just left that, or notified it, then
    /// need not interrupt the core: [`Self::close`] will find it.
    pub fn is_closed(&self, id: ThreadId) -> bool {
        fence(SeqCst);
        self.closed[id.index() / 64].load(Relaxed) >> (id.index() % 64) & 1 != 0
    }

    /// The channels on which a thread has been notified.
    pub fn channels(&self, id: ThreadId) -> &Flags {
        &self.channels[id]
    }
}

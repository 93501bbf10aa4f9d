//! What a steward reaches.

use core::sync::atomic::AtomicU64;

use septum_management::Mailbox;
use septum_management::steward::MAX_MANAGERS;
use septum_protocols::journal::Journal;
use septum_protocols::operation::{Notes, Operation, Request};
use septum_protocols::status::Status;

/// Its effects.
pub trait World {
    /// The time in microseconds.
    fn now(&self) -> u64;
    /// Has it woken at a time, or before.
    fn wake_at(&mut self, time: u64);
    /// Calls health.
    fn ask(&mut self, request: Request, words: &[u64]);
    /// Notifies a manager.
    fn notify(&mut self, manager: usize);
}

/// The memory that it shares. It touches only what its table says that it has.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    /// Its partition's.
    pub status: &'a Status,
    /// Likewise.
    pub operation: &'a Operation,
    /// Health's.
    pub journal: &'a Journal,
    /// One for each manager.
    pub mailboxes: [Option<Mailbox<'a>>; MAX_MANAGERS],
    /// Slots 1 and 2. No guest or manager can reach them.
    pub slots: [&'a [AtomicU64]; 2],
    /// The word in which a guest on trial confirms.
    pub confirmation: &'a AtomicU64,
    /// The dump's notes and RAM, if there is one.
    pub dump: Option<(&'a Notes, &'a [AtomicU64])>,
}

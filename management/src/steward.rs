//! How the tool sets a steward up.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::answers::Machine;

/// The most managers of one partition. The channel to manager `n` is `n`.
pub const MAX_MANAGERS: usize = 16;
/// Its channel to health, which it may call.
pub const HEALTH: usize = 32;
/// Its stack size.
pub const STACK_SIZE: u64 = 0x1_0000;

/// Its [`Alarm`](septum_protocols::status::Alarm).
pub const ALARM: u64 = 0x1010_0000;
/// Its partition's [`Status`](septum_protocols::status::Status), read-only.
pub const STATUS: u64 = 0x1010_1000;
/// The [`Notes`](septum_protocols::operation::Notes) of its dump, read-only.
pub const NOTES: u64 = 0x1010_2000;
/// The page in which a guest on trial confirms.
pub const CONFIRMATION: u64 = 0x1010_3000;
/// The journal, read-only.
pub const JOURNAL: u64 = 0x2000_0000;
/// Health's table, read-only.
pub const SUBJECTS: u64 = 0x2100_0000;
/// The mailbox of manager `n` is `n` times its size above this.
pub const MAILBOXES: u64 = 0x3000_0000;

/// A steward's table. It has the slots and the dump where the broker does.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// Its partition's position.
    pub partition: u64,
    /// Each manager's [`Rights`](crate::Rights), and then zeros.
    pub rights: [u8; MAX_MANAGERS],
    /// The managers that it notifies of answers and changes, as bits. Guests poll.
    pub notified: u64,
    /// What the guest runs on.
    pub machine: Machine,
    /// The size of each slot, or 0 without `<update>`.
    pub slot_size: u64,
    /// The version of the guest in slot 0.
    pub version: u64,
    /// The microseconds that a guest on trial has to confirm.
    pub patience: u64,
    /// The public key that payloads are signed with.
    pub key: [u8; 32],
    /// What they must give as their configuration.
    pub configuration: [u8; 32],
}

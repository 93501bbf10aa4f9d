//! What the tool and health tell the back end of a shared device. [`crate::virtio`] has its windows.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::virtio::{MAX_QUEUES, Slots};
use crate::wiring::MAX_PARTITIONS;

/// A word that a back end must change whenever health notifies it.
pub const PULSE: u64 = 0x1010_0000;
/// A disk's contents.
pub const MEDIUM: u64 = 0x8_0000_0000;

/// One of a back end's clients.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Member {
    /// By queue.
    pub queues: [Slots; MAX_QUEUES],
    /// Its MAC address, with the first byte lowest; or its context identifier.
    pub address: u64,
    /// Whether it may write the disk, or use other MAC addresses.
    pub is_privileged: u64,
    /// The most frames that it may send in a period, or 0 for no limit.
    pub frames: u64,
    /// That period, in microseconds.
    pub period: u64,
}

/// A back end's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The number of members.
    pub count: u64,
    /// The size of a disk.
    pub size: u64,
    /// Its name in the system file, padded with zeros.
    pub name: [u8; crate::config::NAME_SIZE],
    /// In the order of the system file.
    pub members: [Member; MAX_PARTITIONS],
}

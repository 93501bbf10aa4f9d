//! What the tool and health tell the back end of a shared device. [`crate::virtio`] has its windows.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::virtio::{MAX_QUEUES, Slots};

/// A word whose lower half a back end must change whenever health notifies it.
pub const PULSE: u64 = 0x1010_0000;
/// A disk's contents, or the frames that wait in a switch.
pub const MEDIUM: u64 = 0x8_0000_0000;
/// The most frames of one sender that wait there for one station.
pub const BACKLOG: usize = 32;

/// The unit of a link to a medium, in bytes.
pub const BLOCK: u64 = 0x1000;
/// The size of a buffer in a link to a card.
pub const FRAME: u64 = 0x800;

/// Where a back end and a driver have link `n` between them. Its queues are laid out as in sDDF 0.7.
pub mod link {
    /// Its channel is `CHANNELS + n`.
    pub const CHANNELS: usize = 32;
    /// Its regions are at offsets from `FIRST + n * STRIDE`.
    pub const FIRST: u64 = 0x4_0000_0000;
    /// The distance between links.
    pub const STRIDE: u64 = 4 * PART;
    /// The most that each region may take.
    pub const PART: u64 = 0x400_0000;
    /// The queues: of requests and responses, or of free and active buffers.
    pub const QUEUES: [u64; 2] = [0, PART];
    /// What the driver says of a medium.
    pub const INFO: u64 = 2 * PART;
    /// The data, in a back end.
    pub const DATA: u64 = 3 * PART;
}

/// A back end's link to a driver, or to one of sDDF's virtualisers.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Link {
    /// That of each queue, or 0 if there is no such link.
    pub capacity: u32,
    /// For a card: whether the back end is the one to put the buffers in the free queue.
    pub has_buffers: u32,
    /// For a medium: the block at which the disk starts.
    pub first: u64,
}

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

/// The most members of one shared device.
pub const MAX_MEMBERS: usize = 8;

/// A back end's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The number of members.
    pub count: u64,
    /// The size of a disk, or of what a switch has at [`MEDIUM`].
    pub size: u64,
    /// Its name in the system file, padded with zeros.
    pub name: [u8; crate::config::NAME_SIZE],
    /// In the order of the system file.
    pub members: [Member; MAX_MEMBERS],
    /// A disk's one link; or a switch's for receiving, and for sending.
    pub links: [Link; 2],
}

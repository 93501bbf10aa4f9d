//! Shared devices: between a partition's gate, which alone can reach the guest's RAM, and the untrusted
//! back end of each device. `docs/shared-devices.md` tells a back end's author the rules.

use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, transmute};

use crate::atomics::atomics;
use crate::config::{MAX_BANKS, MAX_SHARED_DEVICES, Window};

/// The most queues of a device.
pub const MAX_QUEUES: usize = 3;
/// The most descriptors in a queue, and the most slots.
pub const QUEUE_SIZE: usize = 64;

/// Bytes that others may write at any time. A method that gives `None` has been given a range outside
/// them, and has done nothing.
pub trait Memory: Copy {
    /// Some of them.
    fn part(self, offset: u64, size: u64) -> Option<Self>;
    /// A private copy of an aligned value. A number is read whole.
    fn load<T: FromBytes>(self, offset: u64) -> Option<T>;
    /// Writes one, likewise.
    fn store<T: IntoBytes + Immutable>(self, offset: u64, value: T) -> Option<()>;
    /// Copies them all to the start of other memory.
    fn copy_into(self, other: Self) -> Option<()>;
}

/// A queue's slots. Each holds one part of one request at a time, and then the reply to that.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Slots {
    /// Where the first is, from [`wiring::SLOTS`].
    pub offset: u32,
    /// The size of each.
    pub size: u32,
    /// Their number, or 0 if the device has no such queue.
    pub count: u32,
    /// Whether the guest need not say that it has added buffers, while the back end still has some.
    pub is_lazy: u32,
}

impl Slots {
    /// One of them, in a window's `slots`.
    pub fn at<M: Memory>(&self, slots: M, slot: usize) -> Option<M> {
        let offset = u64::from(self.offset) + u64::from(self.size) * u64::from(slot as u8);
        slots.part(offset, self.size.into())
    }
}

/// A part of a request, which the gate has copied to a slot; or a back end's reply to that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Part {
    /// The slot.
    pub slot: u16,
    /// In a post, whether the request starts here. In a reply, whether it is complete; if not, the gate
    /// posts its next part.
    pub is_end: u16,
    /// The number of bytes in the slot. Those of a reply are written next.
    pub length: u32,
    /// In a post: the number that the guest offers for reading after those.
    pub readable: u32,
    /// In a post: the number that it still offers for writing.
    pub writable: u32,
}

/// A queue's posts or replies. Each slot is in it at most once, so it never overflows.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Ring {
    /// How many there have been in this epoch.
    pub written: AtomicU32,
    /// Each is a [`Part`].
    pub entries: [[AtomicU64; 2]; QUEUE_SIZE],
}

/// The page of a window that the gate writes.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Posts {
    /// It changes whenever all earlier requests are void. Each ring then starts again at 0.
    pub epoch: AtomicU32,
    /// By queue.
    pub rings: [Ring; MAX_QUEUES],
}

/// The page that the back end writes.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Replies {
    /// The last epoch that it has begun. Until that is the gate's, the gate leaves the slots alone.
    pub epoch: AtomicU32,
    /// The number of its starts. After a change, the gate posts each open request again.
    pub life: AtomicU32,
    /// By queue.
    pub rings: [Ring; MAX_QUEUES],
}

atomics!(for Ring: written, entries);
atomics!(for Posts: epoch, rings);
atomics!(for Replies: epoch, life, rings);

impl Ring {
    /// Adds a part.
    pub fn push(&self, part: Part) {
        let (at, words): (_, [u64; 2]) = (self.written.load(Relaxed), transmute!(part));
        for (cell, word) in self.entries[at as usize % QUEUE_SIZE].iter().zip(words) {
            cell.store(word, Relaxed);
        }
        self.written.store(at.wrapping_add(1), Release);
    }

    /// A private copy of the one with this number.
    pub fn get(&self, at: u32) -> Part {
        let [first, second] = &self.entries[at as usize % QUEUE_SIZE];
        transmute!([first.load(Relaxed), second.load(Relaxed)])
    }
}

/// A device, as its gate knows it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Device {
    /// Its class's number in the virtio specification, or 0 if there is no such device.
    pub class: u64,
    /// The features of its class that it offers.
    pub features: u64,
    /// Its configuration space, which never changes.
    pub configuration: [u8; 32],
    /// By queue.
    pub queues: [Slots; MAX_QUEUES],
}

/// A gate's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Gate {
    /// Where the guest sees each bank of its RAM. The gate has them side by side.
    pub banks: [Window; MAX_BANKS + 1],
    /// Where it sees the first device. Each has a page.
    pub registers: u64,
    /// In the order of the system file.
    pub devices: [Device; MAX_SHARED_DEVICES],
}

/// How a gate and a back end are connected. Each has window `n`, which is for its device or member `n`,
/// from `WINDOWS + n * WINDOW_SIZE`, and channel `PEERS + n` to the other.
pub mod wiring {
    /// The channel from a gate to its broker, or from health to a back end.
    pub const PARENT: usize = 0;
    /// The first of the other channels.
    pub const PEERS: usize = 1;
    /// The first window.
    pub const WINDOWS: u64 = 0x2000_0000;
    /// The distance between windows.
    pub const WINDOW_SIZE: u64 = 0x100_0000;
    /// The offset in a window of the [`super::Posts`], which the back end can only read.
    pub const POSTS: u64 = 0;
    /// That of the [`super::Replies`].
    pub const REPLIES: u64 = crate::PAGE;
    /// That of the slots.
    pub const SLOTS: u64 = 2 * crate::PAGE;
}

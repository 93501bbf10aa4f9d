//! The queues between a back end and a driver. They are laid out as those of sDDF 0.7 are, so one of
//! its virtualisers can take the driver's place.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use core::sync::atomic::fence;

use septum_protocols::virtio::Memory;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What a queue holds.
pub trait Entry: FromBytes + IntoBytes + Immutable {
    /// The offset of the first.
    const START: u64;
    /// Whether the queue has the network's counters, of 16 bits, and not the disk's.
    const IS_SHORT: bool = false;
}

/// A buffer for a frame.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Buffer {
    /// Where it is in the link's data.
    pub offset: u64,
    /// The size of its frame.
    pub length: u16,
    spare: [u16; 3],
}

/// A request to a medium.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Request {
    /// [`Self::READ`], [`Self::WRITE`] or [`Self::FLUSH`].
    pub code: u32,
    spare: u32,
    /// Where its blocks are in the link's data.
    pub offset: u64,
    /// The first of them on the medium.
    pub block: u64,
    /// Their number.
    pub count: u16,
    more_spare: u16,
    /// The response repeats it.
    pub id: u32,
}

/// The response to one.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Response {
    /// 0 if all went well.
    pub status: u32,
    count: u16,
    spare: u16,
    id: u32,
}

/// The offset, in what a driver says of its medium, of the byte that is set once it serves.
pub const READY: u64 = 65;

impl Entry for Buffer {
    const START: u64 = 8;
    const IS_SHORT: bool = true;
}

impl Entry for Request {
    const START: u64 = 16;
}

impl Entry for Response {
    const START: u64 = 8;
}

impl Buffer {
    /// The one at an offset.
    pub fn new(offset: u64, length: u16) -> Self {
        let spare = [0; 3];
        Self {
            offset,
            length,
            spare,
        }
    }
}

impl Request {
    /// Copies from the medium.
    pub const READ: u32 = 0;
    /// Copies to it.
    pub const WRITE: u32 = 1;
    /// Waits until all that has been written is on it.
    pub const FLUSH: u32 = 2;

    /// One whose blocks are at the start of the data.
    pub fn new(code: u32, block: u64, count: u16) -> Self {
        Self {
            code,
            block,
            count,
            ..Self::default()
        }
    }

    /// Its response.
    pub fn answer(self, is_done: bool) -> Response {
        const INPUT_OR_OUTPUT_ERROR: u32 = 3;
        Response {
            status: if is_done { 0 } else { INPUT_OR_OUTPUT_ERROR },
            count: if is_done { self.count } else { 0 },
            spare: 0,
            id: self.id,
        }
    }
}

/// A queue with one producer and one consumer. All its state is in the shared memory, so either can be
/// restarted. The other may have written anything there.
pub struct Queue<M, T> {
    memory: M,
    /// A power of two.
    pub capacity: u32,
    has_pushed: bool,
    entries: PhantomData<T>,
}

impl<M: Memory, T: Entry> Queue<M, T> {
    /// The offsets of its counters.
    const HEAD: u64 = if T::IS_SHORT { 2 } else { 0 };
    const TAIL: u64 = if T::IS_SHORT { 0 } else { 4 };

    /// The one in some memory.
    pub fn new(memory: M, capacity: u32) -> Self {
        Self {
            memory,
            capacity,
            has_pushed: false,
            entries: PhantomData,
        }
    }

    fn counter(&self, offset: u64) -> u32 {
        let value = match T::IS_SHORT {
            true => self.memory.load::<u16>(offset).map(u32::from),
            false => self.memory.load(offset),
        };
        fence(Acquire);
        value.expect("a queue has its counters")
    }

    fn set_counter(&self, offset: u64, value: u32) {
        fence(Release);
        match T::IS_SHORT {
            true => self.memory.store(offset, value as u16),
            false => self.memory.store(offset, value),
        };
    }

    fn place(&self, number: u32) -> u64 {
        T::START + u64::from(number & (self.capacity - 1)) * size_of::<T>() as u64
    }

    /// The number of entries that have been taken.
    pub fn head(&self) -> u32 {
        self.counter(Self::HEAD)
    }

    /// The number that have been added.
    pub fn tail(&self) -> u32 {
        self.counter(Self::TAIL)
    }

    /// For a consumer that has been restarted: goes on from this entry.
    pub fn set_head(&self, head: u32) {
        self.set_counter(Self::HEAD, head);
    }

    /// The entry that is so many behind the first, if there is one.
    pub fn peek(&self, behind: u32) -> Option<T> {
        let (head, mask) = (self.head(), if T::IS_SHORT { 0xffff } else { u32::MAX });
        let length = (self.tail().wrapping_sub(head) & mask).min(self.capacity);
        (self.memory.load(self.place(head.wrapping_add(behind)))).filter(|_| behind < length)
    }

    /// Takes the first.
    pub fn pop(&mut self) -> Option<T> {
        let first = self.peek(0)?;
        self.set_head(self.head().wrapping_add(1));
        Some(first)
    }

    /// Adds one. No more are ever in use than a queue holds.
    pub fn push(&mut self, entry: T) {
        let tail = self.tail();
        self.memory.store(self.place(tail), entry);
        self.set_counter(Self::TAIL, tail.wrapping_add(1));
        self.has_pushed = true;
    }

    /// For the producer: whether to notify the consumer of what it has added.
    pub fn take_news(&mut self) -> bool {
        if !core::mem::take(&mut self.has_pushed) {
            return false;
        }
        fence(SeqCst);
        !T::IS_SHORT
            || self.memory.load(SIGNALLED) == Some(0u32)
                && self.memory.store(SIGNALLED, 1u32).is_some()
    }
}

/// The offset of the word that is 0 while the consumer of buffers wants to be notified.
const SIGNALLED: u64 = 4;

impl<M: Memory> Queue<M, Buffer> {
    /// For the consumer: asks to hear of the entries that it does not find from now on.
    pub fn listen(&self) {
        self.memory.store(SIGNALLED, 0u32);
        fence(SeqCst);
    }

    /// The first entry. If there is none, the consumer will hear of the next.
    pub fn peek_or_listen(&self) -> Option<Buffer> {
        self.peek(0).or_else(|| {
            self.listen();
            self.peek(0)
        })
    }
}

/// One direction of a link to a card.
pub struct Buffers<M> {
    /// Those with no frame.
    pub free: Queue<M, Buffer>,
    /// Those with one.
    pub active: Queue<M, Buffer>,
    /// Their bytes.
    pub data: M,
}

/// A link to a medium.
pub struct Blocks<M> {
    /// To the driver.
    pub requests: Queue<M, Request>,
    /// From it.
    pub responses: Queue<M, Response>,
    /// What it says of the medium.
    pub info: M,
    /// The blocks.
    pub data: M,
}

/// The regions of a link.
#[derive(Clone, Copy)]
pub struct Regions<M> {
    /// That of each queue.
    pub capacity: u32,
    /// The two queues.
    pub queues: [M; 2],
    /// Only a medium has this.
    pub info: M,
    /// What the queues refer to.
    pub data: M,
}

impl<M: Memory> From<Regions<M>> for Buffers<M> {
    fn from(link: Regions<M>) -> Self {
        let [free, active] = link.queues.map(|it| Queue::new(it, link.capacity));
        let data = link.data;
        Self { free, active, data }
    }
}

impl<M: Memory> From<Regions<M>> for Blocks<M> {
    fn from(link: Regions<M>) -> Self {
        Self {
            requests: Queue::new(link.queues[0], link.capacity),
            responses: Queue::new(link.queues[1], link.capacity),
            info: link.info,
            data: link.data,
        }
    }
}

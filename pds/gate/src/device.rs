//! One device: its virtio-mmio registers, and its window to the back end. The broker answers for
//! `QueueNotify`, `InterruptStatus` and `InterruptACK`.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use septum_protocols::virtio::{self, MAX_QUEUES, Memory, Posts, QUEUE_SIZE, Replies};

use crate::queue::{Queue, Way};
use crate::ram::Ram;

const EVENT_INDEX: u64 = 1 << 29;
const VERSION_1: u64 = 1 << 32;

// Bits of `Status`.
const DRIVER_OK: u32 = 4;
const FEATURES_OK: u32 = 8;
const NEEDS_RESET: u32 = 64;

// Bits of `InterruptStatus`.
const USED: u32 = 1;
const CHANGED: u32 = 2;

/// The memory that a gate shares for a device: with its back end, and one word with the broker.
#[derive(Clone, Copy)]
pub struct Window<'a, M> {
    /// What the gate tells it.
    pub posts: &'a Posts,
    /// What it answers.
    pub replies: &'a Replies,
    /// The slots of every queue.
    pub slots: M,
    /// Its `InterruptStatus`, in which the broker clears bits.
    pub causes: &'a AtomicU32,
}

#[derive(Default)]
struct Registers {
    status: u32,
    /// The two selectors of a half of the features, and that of a queue.
    offered_half: u32,
    accepted_half: u32,
    queue: u32,
    accepted: u64,
}

/// A shared device.
pub struct Device<'a, M> {
    table: &'a virtio::Device,
    ram: Ram<'a, M>,
    window: Window<'a, M>,
    /// Whether it has changed the level of its line. The caller clears this.
    pub has_changed_line: bool,
    registers: Registers,
    queues: [Queue<M>; MAX_QUEUES],
    /// The back end's life, when the gate last looked.
    life: u32,
    /// Whether the epoch has changed since the back end was last notified.
    has_news: bool,
}

impl<'a, M: Memory> Device<'a, M> {
    /// A device that has just been reset.
    pub fn new(table: &'a virtio::Device, ram: Ram<'a, M>, window: Window<'a, M>) -> Self {
        let mut device = Self {
            table,
            ram,
            window,
            has_changed_line: false,
            registers: Registers::default(),
            queues: [Queue::UNUSED; MAX_QUEUES],
            life: window.replies.life.load(Acquire),
            has_news: false,
        };
        device.begin_epoch();
        device
    }

    fn begin_epoch(&mut self) {
        for (queue, ring) in self.queues.iter_mut().zip(&self.window.posts.rings) {
            queue.rewind();
            ring.written.store(0, Relaxed);
        }
        self.window.posts.epoch.fetch_add(1, Release);
        self.has_news = true;
    }

    fn interrupt(&mut self, cause: u32) {
        self.has_changed_line |= self.window.causes.fetch_or(cause, AcqRel) == 0;
    }

    fn offered(&self) -> u64 {
        self.table.features | EVENT_INDEX | VERSION_1
    }

    fn selected(&mut self) -> Option<&mut Queue<M>> {
        let number = self.registers.queue as usize;
        let exists = self.table.queues.get(number)?.count != 0;
        self.queues.get_mut(number).filter(|_| exists)
    }

    /// The guest's load. Its size takes the low bytes.
    pub fn read(&mut self, offset: u64) -> u64 {
        match offset {
            0x000 => u32::from_le_bytes(*b"virt").into(),
            0x004 => 2,
            0x008 => self.table.class,
            0x00c => u32::from_le_bytes(*b"SEPT").into(),
            0x010 if self.registers.offered_half == 0 => self.offered() & 0xffff_ffff,
            0x010 if self.registers.offered_half == 1 => self.offered() >> 32,
            0x034 => self.selected().map_or(0, |_| QUEUE_SIZE as u64),
            0x044 => self.selected().is_some_and(|it| it.is_ready()).into(),
            0x070 => self.registers.status.into(),
            // It has no region of shared memory.
            0x0b0..0x0c0 => u64::MAX,
            0x100.. => {
                let bytes = self
                    .table
                    .configuration
                    .iter()
                    .skip(offset as usize - 0x100);
                bytes
                    .take(8)
                    .rfold(0, |value, &byte| value << 8 | u64::from(byte))
            }
            _ => 0,
        }
    }

    /// The guest's store. Says whether the device is then to be [served](Self::serve).
    pub fn write(&mut self, offset: u64, value: u32) -> bool {
        let registers = &mut self.registers;
        match offset {
            0x014 => registers.offered_half = value,
            0x020 if registers.status & FEATURES_OK == 0 && registers.accepted_half < 2 => {
                let shift = 32 * registers.accepted_half;
                registers.accepted &= !(0xffff_ffff << shift);
                registers.accepted |= u64::from(value) << shift;
            }
            0x024 => registers.accepted_half = value,
            0x030 => registers.queue = value,
            0x070 => self.set_status(value),
            _ => _ = self.set_up_queue(offset, value),
        }
        matches!(offset, 0x044 | 0x070)
    }

    fn set_status(&mut self, value: u32) {
        let accepted = self.registers.accepted;
        if value == 0 {
            self.has_changed_line |= self.window.causes.swap(0, AcqRel) != 0;
            self.registers = Registers::default();
            self.queues = [Queue::UNUSED; MAX_QUEUES];
            self.begin_epoch();
        } else if accepted & !self.offered() == 0 && accepted & VERSION_1 != 0 {
            self.registers.status |= value & 0xff;
        } else {
            self.registers.status |= value & 0xff & !FEATURES_OK;
        }
    }

    /// A queue that is ready can only be given up.
    fn set_up_queue(&mut self, offset: u64, value: u32) -> Option<()> {
        let (ram, queue) = (self.ram, self.selected()?);
        match offset {
            0x044 if value == 0 && queue.is_ready() => {
                *queue = Queue::UNUSED;
                self.begin_epoch();
            }
            _ if queue.is_ready() => {}
            0x038 => queue.size = value,
            0x044 if value == 1 && queue.make_ready(ram).is_none() => self.give_up(),
            0x080 | 0x084 | 0x090 | 0x094 | 0x0a0 | 0x0a4 => {
                queue.addresses.get_mut((offset as usize - 0x80) / 16)?[offset as usize / 4 % 2] =
                    value;
            }
            _ => {}
        }
        Some(())
    }

    /// The guest has broken the rules. Nothing more is copied until it resets the device.
    fn give_up(&mut self) {
        if self.registers.status & (DRIVER_OK | NEEDS_RESET) == DRIVER_OK {
            self.interrupt(CHANGED);
        }
        self.registers.status |= NEEDS_RESET;
    }

    /// Moves what is waiting each way, and says whether the back end is to be notified.
    pub fn serve(&mut self) -> bool {
        let Window { posts, replies, .. } = self.window;
        let life = replies.life.load(Acquire);
        if core::mem::replace(&mut self.life, life) != life {
            self.begin_epoch();
        }
        let status = self.registers.status & (DRIVER_OK | FEATURES_OK | NEEDS_RESET);
        let is_heard = replies.epoch.load(Acquire) == posts.epoch.load(Relaxed);
        for number in (0..MAX_QUEUES).filter(|_| is_heard && status == DRIVER_OK | FEATURES_OK) {
            let way = Way {
                ram: self.ram,
                shape: &self.table.queues[number],
                slots: self.window.slots,
                posts: &posts.rings[number],
                replies: &replies.rings[number],
                has_events: self.registers.accepted & EVENT_INDEX != 0,
            };
            let before = way.posts.written.load(Relaxed);
            let Some(interrupts) = self.queues[number].serve(way) else {
                self.give_up();
                break;
            };
            if interrupts {
                self.interrupt(USED);
            }
            self.has_news |= way.posts.written.load(Relaxed) != before;
        }
        core::mem::take(&mut self.has_news)
    }
}

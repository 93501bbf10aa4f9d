//! A gate with one device, on memory that the test can see whole.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use septum_gate::{Device, Ram, Window};
use septum_protocols::config;
use septum_protocols::virtio::{self, Memory, Part, Posts, Replies, Slots};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

pub const BASE: u64 = 0x1000;
pub const RAM_SIZE: u64 = 0x2000;
pub const SIZE: u16 = 16;
pub const SLOT_SIZE: u32 = 64;
pub const SLOT_COUNT: u16 = 4;
/// The guest's addresses of the queue's parts, and of the RAM after them.
pub const TABLE: u64 = BASE;
pub const AVAILABLE: u64 = BASE + 0x100;
pub const USED: u64 = BASE + 0x200;
pub const BUFFERS: u64 = BASE + 0x300;

#[derive(Clone, Copy)]
pub struct Bytes(pub &'static [Cell<u8>]);

impl Bytes {
    fn new(size: u64) -> Self {
        Self(Cell::from_mut(vec![0; size as usize].leak()).as_slice_of_cells())
    }

    pub fn get(self) -> Vec<u8> {
        self.0.iter().map(Cell::get).collect()
    }

    pub fn set(self, bytes: &[u8]) {
        (self.0.iter().zip(bytes)).for_each(|(cell, &byte)| cell.set(byte));
    }
}

impl Memory for Bytes {
    fn part(self, offset: u64, size: u64) -> Option<Self> {
        Some(Self(self.0.get(offset as usize..)?.get(..size as usize)?))
    }

    fn load<T: FromBytes>(self, offset: u64) -> Option<T> {
        T::read_from_bytes(&self.part(offset, size_of::<T>() as u64)?.get()).ok()
    }

    fn store<T: IntoBytes + Immutable>(self, offset: u64, value: T) -> Option<()> {
        self.part(offset, size_of::<T>() as u64)?
            .set(value.as_bytes());
        Some(())
    }

    fn copy_into(self, other: Self) -> Option<()> {
        other.part(0, self.0.len() as u64)?.set(&self.get());
        Some(())
    }
}

pub struct Rig {
    pub device: Device<'static, Bytes>,
    pub ram: Bytes,
    pub window: Window<'static, Bytes>,
    taken: u32,
}

fn zeroed<T: FromZeros>() -> &'static mut T {
    Box::leak(Box::new(T::new_zeroed()))
}

impl Rig {
    /// The guest has set its queue up, and the back end is listening.
    pub fn new() -> Self {
        let mut rig = Self::unused(|_| {});
        rig.start(0);
        rig
    }

    /// The device has just been reset.
    pub fn unused(change: impl FnOnce(&mut virtio::Device)) -> Self {
        const BANKS: [config::Window; 1] = [config::Window {
            base: BASE,
            size: RAM_SIZE,
        }];
        let table: &mut virtio::Device = zeroed();
        table.queues[0] = Slots {
            size: SLOT_SIZE,
            count: SLOT_COUNT.into(),
            ..Slots::default()
        };
        change(table);
        let ram = Bytes::new(RAM_SIZE);
        let window = Window {
            posts: zeroed::<Posts>(),
            replies: zeroed::<Replies>(),
            slots: Bytes::new(u64::from(SLOT_SIZE) * u64::from(SLOT_COUNT)),
            causes: zeroed::<AtomicU32>(),
        };
        let device = Device::new(
            table,
            Ram {
                banks: &BANKS,
                bytes: ram,
            },
            window,
        );
        Self {
            device,
            ram,
            window,
            taken: 0,
        }
    }

    pub fn write(&mut self, writes: &[(u64, u64)]) {
        for &(register, value) in writes {
            self.device.write(register, value as u32);
        }
    }

    /// The guest accepts `VIRTIO_F_VERSION_1` and some of the first 32 features, and sets its queue up.
    pub fn start(&mut self, features: u64) {
        self.write(&[(0x20, features), (0x24, 1), (0x20, 1), (0x70, 15)]);
        self.write(&[
            (0x38, SIZE.into()),
            (0x80, TABLE),
            (0x90, AVAILABLE),
            (0xa0, USED),
            (0x44, 1),
        ]);
        self.listen();
    }

    pub fn is_interrupting(&self) -> bool {
        self.window.causes.load(Relaxed) != 0
    }

    /// The back end begins the gate's epoch.
    pub fn listen(&mut self) {
        let Window { posts, replies, .. } = self.window;
        replies.rings[0].written.store(0, Relaxed);
        replies.epoch.store(posts.epoch.load(Relaxed), Relaxed);
        self.taken = 0;
    }

    pub fn guest(&self, address: u64, size: u64) -> Bytes {
        self.ram.part(address - BASE, size).unwrap()
    }

    pub fn index(&self, ring: u64) -> u16 {
        self.guest(ring + 2, 2).load(0).unwrap()
    }

    pub fn describe(&self, index: u16, [address, length, flags, next]: [u64; 4]) {
        let words = [address, length | flags << 32 | next << 48];
        self.guest(TABLE + 16 * u64::from(index), 16)
            .store(0, words);
    }

    pub fn offer(&mut self, head: u16) {
        let (ring, at) = (self.guest(AVAILABLE, 0x100), self.index(AVAILABLE));
        ring.store(4 + 2 * u64::from(at % SIZE), head);
        ring.store(2, at.wrapping_add(1));
        self.device.serve();
    }

    pub fn slot(&self, slot: u16, length: u32) -> Bytes {
        let offset = u64::from(slot) * u64::from(SLOT_SIZE);
        self.window.slots.part(offset, length.into()).unwrap()
    }

    pub fn take(&mut self) -> Option<Part> {
        let ring = &self.window.posts.rings[0];
        (self.taken != ring.written.load(Relaxed)).then(|| {
            self.taken += 1;
            ring.get(self.taken - 1)
        })
    }

    pub fn reply(&mut self, slot: u16, length: u32, is_last: bool) {
        let is_end = is_last.into();
        self.window.replies.rings[0].push(Part {
            slot,
            is_end,
            length,
            ..Part::default()
        });
        self.device.serve();
    }

    pub fn needs_reset(&mut self) -> bool {
        self.device.read(0x70) & 64 != 0
    }
}

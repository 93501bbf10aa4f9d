//! A split virtqueue whose device uses its chains in order.

use septum_protocols::virtio::Memory;
use septum_runtime::memory::Region;

use crate::hardware::{Dma, settle};

const NEXT: u64 = 1;
const WRITE: u64 = 2;

pub struct Queue {
    memory: Region,
    /// A power of two, up to 128.
    size: u16,
    /// Its register for notifications, and what is written there.
    doorbell: (Region, u16),
    next_descriptor: u16,
    /// The numbers of chains that have been added, announced and used.
    added: u16,
    announced: u16,
    used: u16,
}

impl Queue {
    /// The bytes that it needs, and the offsets there of its descriptors and of its two rings.
    pub const SIZE: u64 = 0x1000;
    pub const PARTS: [u64; 3] = [0, Self::AVAILABLE, Self::USED];
    const AVAILABLE: u64 = 0x800;
    const USED: u64 = 0xa00;

    pub fn new(memory: Dma, size: u16, doorbell: (Region, u16)) -> Self {
        Self {
            memory: memory.bytes,
            size,
            doorbell,
            next_descriptor: 0,
            added: 0,
            announced: 0,
            used: 0,
        }
    }

    /// Adds a chain. Each part has an address and a size, and says whether the device writes it.
    pub fn push<const N: usize>(&mut self, chain: [(u64, u32, bool); N]) {
        let head = self.next_descriptor;
        for (count, (address, size, is_written)) in (1..).zip(chain) {
            let at = u64::from(self.next_descriptor);
            self.next_descriptor = (self.next_descriptor + 1) % self.size;
            let flags = (NEXT * u64::from(count < N)) | (WRITE * u64::from(is_written));
            let rest = u64::from(size) | flags << 32 | u64::from(self.next_descriptor) << 48;
            self.memory.store(16 * at, [address, rest]);
        }
        let entry = Self::AVAILABLE + 4 + 2 * u64::from(self.added % self.size);
        self.memory.store(entry, head);
        self.added = self.added.wrapping_add(1);
    }

    /// Tells the device of the chains that have been added.
    pub fn kick(&mut self) {
        if core::mem::replace(&mut self.announced, self.added) != self.added {
            settle();
            self.memory.store(Self::AVAILABLE + 2, self.added);
            settle();
            self.doorbell.0.store(0, self.doorbell.1);
        }
    }

    /// The number of bytes written to the oldest chain, if the device has used that.
    pub fn pop(&mut self) -> Option<u32> {
        (self.memory.load::<u16>(Self::USED + 2)).filter(|&it| it != self.used)?;
        settle();
        let entry = Self::USED + 4 + 8 * u64::from(self.used % self.size);
        self.used = self.used.wrapping_add(1);
        self.memory.load(entry + 4)
    }
}

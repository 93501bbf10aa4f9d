//! A split virtqueue with a buffer for each descriptor: virtio 1.2, section 2.7.

use crate::arch::exchange;
use crate::mmio::Mmio;

/// The number of its buffers, and the size of each.
pub const COUNT: u16 = 16;
pub const BUFFER: usize = 1600;

// Offsets in its memory. No line of the cache has what the guest writes beside what the gate does.
pub const DESCRIPTORS: usize = 0;
pub const AVAILABLE: usize = 0x100;
pub const USED: usize = 0x140;
const USED_EVENT: usize = AVAILABLE + 4 + 2 * COUNT as usize;
const AVAILABLE_EVENT: usize = USED + 4 + 8 * COUNT as usize;
const BUFFERS: usize = 0x200;
pub const SIZE: usize = BUFFERS + COUNT as usize * BUFFER;

const WRITE: u64 = 2;

pub struct Queue {
    memory: Mmio,
    /// The register that tells the device of new buffers, and what is written there.
    doorbell: (Mmio, u32),
    /// The numbers of buffers that have been given to the device, and taken back.
    given: u16,
    taken: u16,
    /// The buffers that the guest has, as bits.
    own: u16,
}

impl Queue {
    /// `memory` has [`SIZE`] zeros.
    pub fn new(memory: Mmio, doorbell: (Mmio, u32)) -> Self {
        exchange(memory.address(), SIZE);
        Self {
            memory,
            doorbell,
            given: 0,
            taken: 0,
            own: u16::MAX,
        }
    }

    fn load(&self, offset: usize) -> u32 {
        exchange(self.memory.address() + offset, 4);
        self.memory.read(offset)
    }

    /// The rings' other fields of 16 bits are the guest's too, so this writes the whole word.
    fn store(&self, offset: usize, value: u16) {
        let (word, shift) = (offset & !3, offset % 4 * 8);
        let rest = self.memory.read(word) & !(0xffff << shift);
        self.memory.write(word, rest | u32::from(value) << shift);
        exchange(self.memory.address() + word, 4);
    }

    fn buffer(&self, number: u16) -> Mmio {
        self.memory.at(BUFFERS + usize::from(number) * BUFFER)
    }

    fn give(&mut self, number: u16, length: usize, flags: u64) {
        let (address, at) = (self.buffer(number).address(), 16 * usize::from(number));
        self.memory.write64(DESCRIPTORS + at, address as u64);
        (self.memory).write64(DESCRIPTORS + at + 8, length as u64 | flags << 32);
        exchange(self.memory.address() + DESCRIPTORS + at, 16);
        self.store(AVAILABLE + 4 + 2 * usize::from(self.given % COUNT), number);
        let earlier = self.given;
        (self.given, self.own) = (earlier.wrapping_add(1), self.own & !(1 << number));
        self.store(AVAILABLE + 2, self.given);
        if self.load(AVAILABLE_EVENT) as u16 == earlier {
            self.doorbell.0.write(0, self.doorbell.1);
        }
    }

    /// The next buffer that the device has finished with, and how much it has written there.
    fn take(&mut self) -> Option<(u16, usize)> {
        if (self.load(USED) >> 16) as u16 == self.taken {
            return None;
        }
        let entry = USED + 4 + 8 * usize::from(self.taken % COUNT);
        let (number, length) = (self.load(entry) as u16 % COUNT, self.load(entry + 4));
        (self.taken, self.own) = (self.taken.wrapping_add(1), self.own | 1 << number);
        Some((number, BUFFER.min(length as usize)))
    }

    /// Asks for an interrupt when the device next finishes with a buffer.
    pub fn listen(&self) {
        self.store(USED_EVENT, self.taken);
    }

    /// Gives the device every buffer, to be filled.
    pub fn offer_all(&mut self) {
        (0..COUNT).for_each(|number| self.give(number, BUFFER, WRITE));
    }

    /// Copies the next one that it has filled, and offers that again.
    pub fn receive<'a>(&mut self, copy: &'a mut [u8; BUFFER]) -> Option<&'a mut [u8]> {
        let (number, length) = self.take()?;
        let buffer = self.buffer(number);
        exchange(buffer.address(), length);
        for (at, word) in (0..length).step_by(8).zip(copy.as_chunks_mut().0) {
            *word = buffer.read64(at).to_le_bytes();
        }
        self.give(number, BUFFER, WRITE);
        Some(&mut copy[..length])
    }

    /// Whether [`Self::send`] would find a buffer.
    pub fn has_room(&mut self) -> bool {
        while self.take().is_some() {}
        self.own != 0
    }

    /// Sends a header and data, if they fit in a buffer and one is free.
    pub fn send(&mut self, header: &[u8], data: &[u8]) -> Option<()> {
        let length = header.len() + data.len();
        (length <= BUFFER && self.has_room()).then_some(())?;
        let number = self.own.trailing_zeros() as u16;
        let buffer = self.buffer(number);
        (header.iter().chain(data).enumerate()).for_each(|(at, &byte)| buffer.write8(at, byte));
        exchange(buffer.address(), length);
        self.give(number, length, 0);
        Some(())
    }
}

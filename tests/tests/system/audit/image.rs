//! Finds the entries of an image, to corrupt them.

use std::mem::offset_of;

use septum_protocols::boot::{self, BootInfo, CoreHeader, Header, ThreadSpec};
use septum_protocols::riscv::image as riscv;

#[derive(Clone)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// The physical address of the file's first byte.
    base: u64,
    start: u64,
    is_riscv: bool,
}

/// The address of a field of the structure at an address.
macro_rules! at {
    ($address:expr, $type:ty, $($field:tt)+) => {
        $address + std::mem::offset_of!($type, $($field)+) as u64
    };
}
pub(super) use at;

impl Image {
    pub fn new(bytes: Vec<u8>, is_riscv: bool) -> Self {
        // The Icicle's is inside a payload.
        let is_marked = |&at: &usize| bytes[at + riscv::MAGIC_OFFSET..].starts_with(&riscv::MAGIC);
        let offset = if is_riscv {
            (0..).step_by(8).find(is_marked).unwrap() as u64
        } else {
            0
        };
        let mut image = Self {
            bytes,
            base: 0,
            start: 0,
            is_riscv,
        };
        image.start = image.word(offset + boot::HEADER_OFFSET as u64);
        image.base = image.start - offset;
        image
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn word(&self, address: u64) -> u64 {
        u64::from_le_bytes(
            *self.bytes[(address - self.base) as usize..]
                .first_chunk()
                .unwrap(),
        )
    }

    pub fn put(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - self.base) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn set(&mut self, address: u64, word: u64) {
        self.put(address, &word.to_le_bytes());
    }

    pub fn flip(&mut self, address: u64, bits: u64) {
        self.set(address, self.word(address) ^ bits);
    }

    fn target(&self, descriptor: u64) -> u64 {
        (descriptor << if self.is_riscv { 2 } else { 0 }) & 0xffff_ffff_f000
    }

    /// Where the last descriptor on the way to an address is, and how much that spans.
    fn leaf(&self, root: u64, address: u64) -> (u64, u64) {
        let (mut place, mut shift) = (root + 8 * (address >> 30), 30);
        let is_table = |word: u64| {
            if self.is_riscv {
                word & 0xf == 1
            } else {
                word & 3 == 3
            }
        };
        while shift > 12 && is_table(self.word(place)) {
            shift -= 9;
            place = self.target(self.word(place)) + 8 * (address >> shift & 511);
        }
        (place, 1 << shift)
    }

    pub fn entry(&self, root: u64, address: u64) -> u64 {
        self.leaf(root, address).0
    }

    pub fn physical(&self, root: u64, address: u64) -> u64 {
        let (place, span) = self.leaf(root, address);
        self.target(self.word(place)) + address % span
    }

    /// Points an address at other memory, with the rights that it has.
    pub fn redirect(&mut self, root: u64, address: u64, to: u64) {
        let (place, span) = self.leaf(root, address);
        let change = self.target(self.word(place)) ^ (to / span * span);
        self.flip(place, change >> if self.is_riscv { 2 } else { 0 });
    }

    pub fn kernel_root(&self) -> u64 {
        let first = at!(self.start + boot::HEADER_OFFSET as u64, Header, cores);
        self.word(at!(first, CoreHeader, page_table))
    }

    /// Where one of the Arm kernel's addresses is.
    pub fn kernel(&self, address: u64) -> u64 {
        self.physical(self.kernel_root(), address)
    }

    /// The field of the [`BootInfo`] at this offset.
    pub fn info(&self, offset: usize) -> u64 {
        match self.is_riscv {
            true => self.start + riscv::BOOT_INFO + offset as u64,
            false => self.kernel(boot::BOOT_INFO + offset as u64),
        }
    }

    pub fn schedule(&self, core: usize) -> u64 {
        self.word(self.info(offset_of!(BootInfo, schedules) + 8 * core))
    }

    fn spec_of(&self, index: usize) -> u64 {
        match self.is_riscv {
            true => {
                self.start
                    + riscv::THREADS
                    + index as u64 * riscv::THREAD_STRIDE
                    + boot::THREAD_SPEC
            }
            false => self.kernel(boot::thread(index) + boot::THREAD_SPEC),
        }
    }

    pub fn index(&self, name: &str) -> u8 {
        let is_it = |&index: &u8| {
            let place = at!(self.spec_of(index.into()), ThreadSpec, name) - self.base;
            self.bytes[place as usize..].starts_with(format!("{name}\0").as_bytes())
        };
        (0..).find(is_it).unwrap()
    }

    pub fn spec(&self, name: &str) -> u64 {
        self.spec_of(self.index(name).into())
    }

    /// What a thread has beside its specification, by the offset in its memory.
    pub fn beside(&self, name: &str, offset: u64) -> u64 {
        self.spec(name) - boot::THREAD_SPEC + offset
    }

    pub fn root(&self, name: &str) -> u64 {
        let register = self.word(at!(self.spec(name), ThreadSpec, vttbr));
        if self.is_riscv {
            register << 20 >> 8
        } else {
            register << 16 >> 16
        }
    }

    /// Where one of a PD's addresses is.
    pub fn of(&self, name: &str, address: u64) -> u64 {
        self.physical(self.root(name), address)
    }

    pub fn grant(&mut self, holder: &str, slot: usize, kind: u8, target: u8) {
        self.put(
            at!(self.spec(holder), ThreadSpec, caps) + 4 * slot as u64,
            &[kind, 0, target, 0],
        );
    }
}

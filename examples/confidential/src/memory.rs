//! Spare RAM, and a VM's second-stage tables. The hypervisor runs with translation off.

use core::arch::asm;

use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;

/// The size of a page.
pub const PAGE: usize = 0x1000;
/// Where a VM sees its image, and starts.
pub const VM_BASE: usize = 0x8000_0000;

/// The memory at an address that no Rust object has.
pub fn at(address: usize) -> Mmio {
    // SAFETY: callers pass only what `Frames` has handed out, or the initrd.
    unsafe { Mmio::new(address) }
}

/// Loads a word, unless that is an exception.
pub fn try_read(address: usize) -> Option<usize> {
    let (value, done): (usize, usize);
    // SAFETY: this only loads, and the vector is put back.
    unsafe {
        asm!("lla {vector}, 1f", "csrrw {vector}, stvec, {vector}", "li {done}, 0", "ld {value}, ({address})",
            "li {done}, 1", ".balign 4", "1: csrw stvec, {vector}", vector = out(reg) _,
            done = out(reg) done, value = out(reg) value, address = in(reg) address);
    }
    (done != 0).then_some(value)
}

/// Zeroed RAM that has no use yet.
pub struct Frames(usize);

impl Frames {
    /// The second quarter of the partition's RAM, and what follows.
    pub fn new(tree: Tree) -> Self {
        let (base, size) = tree
            .node("memory")
            .and_then(|it| it.range(0))
            .expect("no memory");
        Self((base + size / 4).next_multiple_of(PAGE))
    }

    /// Takes a power of two of pages, which are aligned to their size.
    pub fn take(&mut self, pages: usize) -> usize {
        let address = self.0.next_multiple_of(pages * PAGE);
        self.0 = address + pages * PAGE;
        address
    }
}

/// Tables of Sv39x4, by the address of their root.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Tables(pub usize);

impl Tables {
    /// Tables that map nothing.
    pub fn new(frames: &mut Frames) -> Self {
        Self(frames.take(4))
    }

    /// Tables that map a copy of the initrd at [`VM_BASE`].
    pub fn with_initrd(tree: Tree, frames: &mut Frames) -> Self {
        let bound = |name| {
            tree.node("chosen")?
                .property(name)?
                .try_into()
                .ok()
                .map(usize::from_be_bytes)
        };
        let (start, end) = bound("linux,initrd-start")
            .zip(bound("linux,initrd-end"))
            .expect("no initrd");
        let tables = Self::new(frames);
        for offset in (0..end - start).step_by(PAGE) {
            let frame = frames.take(1);
            (0..PAGE)
                .step_by(8)
                .for_each(|word| at(frame).write64(word, at(start + offset).read64(word)));
            tables.map(frames, VM_BASE + offset, frame);
        }
        tables
    }

    /// Their value for `hgatp`.
    pub fn hgatp(self) -> usize {
        8 << 60 | (self.0 / PAGE)
    }

    /// Maps one page, with all rights.
    pub fn map(self, frames: &mut Frames, address: usize, frame: usize) {
        let mut place = self.0 + 8 * (address >> 30);
        for shift in [21, 12] {
            if at(place).read64(0) == 0 {
                at(place).write64(0, frames.take(1) as u64 >> 2 | 1);
            }
            place = (at(place).read64(0) as usize >> 10 << 12) + 8 * (address >> shift & 0x1ff);
        }
        at(place).write64(0, frame as u64 >> 2 | 0xdf);
    }
}

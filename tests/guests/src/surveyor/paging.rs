//! Sv39 translation: the first 4 GiB as they are, and a window of small pages.

use core::arch::asm;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

pub const PAGE: usize = 0x1000;
pub const R: usize = 1 << 1;
pub const W: usize = 1 << 2;
pub const X: usize = 1 << 3;
pub const U: usize = 1 << 4;
const VALID: usize = 1 << 0;
const ACCESSED_DIRTY: usize = 3 << 6;
const SV39: usize = 8 << 60;

/// The start of the upper half, which entry 256 of the root maps.
const WINDOW: usize = !0 << 38;
/// Where the first GiB, with the devices, is seen again as one page.
pub const DEVICES: usize = WINDOW + (1 << 30);

/// A page of memory.
#[repr(align(4096))]
pub struct Page(pub [AtomicUsize; PAGE / 8]);

impl Page {
    pub const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; PAGE / 8])
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }
}

static TABLES: [Page; 3] = [const { Page::new() }; 3];

fn entry(address: usize, flags: usize) -> usize {
    (address / PAGE) << 10 | flags | VALID
}

/// Makes page `slot` of the window the page that holds `address`, with no fence. Returns where
/// `address` is then seen.
pub fn map(slot: usize, address: usize, rights: usize) -> usize {
    TABLES[2].0[slot].store(entry(address, rights | ACCESSED_DIRTY), SeqCst);
    WINDOW + slot * PAGE + address % PAGE
}

/// Runs `body` with this core's translation on.
pub fn with<T>(body: impl FnOnce() -> T) -> T {
    let [root, middle, last] = &TABLES;
    for gigabyte in 0..4 {
        let leaf = entry(gigabyte << 30, R | W | X | ACCESSED_DIRTY);
        root.0[gigabyte].store(leaf, SeqCst);
    }
    root.0[256].store(entry(middle.address(), 0), SeqCst);
    root.0[257].store(entry(0, R | W | ACCESSED_DIRTY), SeqCst);
    middle.0[0].store(entry(last.address(), 0), SeqCst);
    let switch = |satp: usize| {
        // SAFETY: the program is at the same addresses either way.
        unsafe { asm!("csrw satp, {}", "sfence.vma", "fence.i", in(reg) satp) }
    };
    switch(SV39 | (root.address() / PAGE));
    let result = body();
    switch(0);
    result
}

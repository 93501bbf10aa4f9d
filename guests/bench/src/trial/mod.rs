//! The trial of a real board, which `septum bench --image` builds. Nothing here relies on QEMU.
//!
//! Each *meter* is a partition that measures its own interrupts. The *rival* gives them their turns,
//! and attacks them, hogs the memory or sleeps, as they order. It answers each ring with one.

mod meter;
mod rival;

use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

use septum_guest::shared::{Doorbell, SharedMemory};
use septum_guest::tree::Tree;

pub use meter::meter;
pub use rival::rival;

/// What a meter wants of the rival.
mod order {
    pub const SLEEP: u64 = 0;
    pub const ATTACK: u64 = 1;
    pub const HOG: u64 = 2;
    pub const FINISH: u64 = 3;
}

/// What a meter and the rival share.
#[derive(Clone, Copy)]
struct Link {
    /// The meter's name.
    name: &'static str,
    order: &'static AtomicU64,
    bell: Doorbell,
}

impl Link {
    fn all(tree: Tree) -> impl Iterator<Item = Self> {
        SharedMemory::all(tree).map(|memory| Self {
            name: memory.name.trim_end_matches("_link"),
            order: &memory.words[0],
            bell: memory.doorbell.expect("no doorbell"),
        })
    }

    fn order(self) -> u64 {
        self.order.load(SeqCst)
    }
}

/// The start of the upper half of this guest's RAM, which is there to be read.
fn ballast(tree: Tree) -> usize {
    let memory = tree
        .nodes()
        .find(|it| it.text("device_type") == Some("memory"));
    let (base, size) = memory.and_then(|it| it.range(0)).expect("no memory");
    base + size / 2
}

/// Loads a word from each 64 bytes of some RAM.
fn sweep(start: usize, size: usize) {
    for address in (start..start + size).step_by(64) {
        // SAFETY: loading from RAM changes nothing.
        unsafe { (address as *const u64).read_volatile() };
    }
}

//! The devices that only M-mode has.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use septum_guest::interrupt;
use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;

use crate::start::hart;

const MTIMECMP: usize = 0x4000;
const MTIME: usize = 0xbff8;

static CLINT: AtomicUsize = AtomicUsize::new(0);
static FINISHER: AtomicUsize = AtomicUsize::new(0);

/// Finds them. The tree is not needed afterwards, when it may be out of reach.
pub fn init(tree: Tree) {
    let address = |model| Some(tree.find(model)?.registers(0)?.address());
    CLINT.store(address("riscv,clint0").expect("there is no CLINT"), Relaxed);
    FINISHER.store(address("sifive,test0").unwrap_or(0), Relaxed);
}

fn device(address: &AtomicUsize) -> Mmio {
    // SAFETY: the tree has a device there.
    unsafe { Mmio::new(address.load(Relaxed)) }
}

/// Raises or clears a hart's software interrupt.
pub fn set_msip(hart: usize, pending: bool) {
    // SAFETY: a barrier changes no state.
    let fence = || unsafe { core::arch::asm!("fence", options(nostack)) };
    fence();
    device(&CLINT).write(4 * hart, pending.into());
    fence();
}

/// The time, in ticks.
pub fn now() -> u64 {
    device(&CLINT).read64(MTIME)
}

/// Has this hart's timer interrupt pending from `time` on.
pub fn set_timer(time: u64) {
    device(&CLINT).write64(MTIMECMP + 8 * hart(), time);
}

/// Powers the board off or resets it, if it has a test finisher.
pub fn finish(reset: bool) -> ! {
    if FINISHER.load(Relaxed) != 0 {
        device(&FINISHER).write(0, if reset { 0x7777 } else { 0x5555 });
    }
    loop {
        interrupt::wait();
    }
}

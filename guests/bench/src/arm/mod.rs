//! What the workloads need of Arm, where the counter has a tick for each instruction.

pub mod memory;
mod order;
pub mod silicon;
mod source;
pub mod stamp;
mod storm;

use core::time::Duration;

use septum_guest::gic::Gic;
use septum_guest::timer;
use septum_guest::tree::Node;

pub use order::order;
pub use septum_guest::gic::Interrupt;
pub use septum_guest::timer as clock;
pub use source::Source;
pub use storm::storm;

/// The SGI that one core sends another.
pub const IPI: u32 = 1;
/// Acknowledging an interrupt never traps.
pub const TIMES_CLAIMS: bool = false;

/// The timer.
pub struct Alarm;

impl Alarm {
    pub fn new(_: Gic) -> Self {
        Self
    }

    /// Sets it `lead` instructions ahead, and gives the time at which its line will rise.
    pub fn set(&self, lead: u64) -> u64 {
        let due = timer::now() + lead;
        timer::set(due);
        due
    }
}

/// Visits a device's SPIs.
pub fn each_line(_: septum_guest::Controller, node: Node, mut visit: impl FnMut(u32)) {
    for first in (0..).step_by(3) {
        match [first, first + 1].map(|cell| node.cell("interrupts", cell)) {
            [Some(0), Some(spi)] => visit(32 + spi),
            [Some(_), _] => continue,
            _ => break,
        }
    }
}

/// Marks the start or the end of an exchange for `tool/cache-model`, and has no effect.
pub fn mark<const STARTS: bool>() {
    // SAFETY: it writes the zero register.
    unsafe { core::arch::asm!("movz xzr, #{}", const if STARTS { 0x5e03 } else { 0x5eff }) };
}

pub fn prepare_to_give_way(_: Gic) {}

/// Lets the other cores run, where QEMU runs them in turn.
pub fn give_way() {
    // SAFETY: a hint.
    unsafe { core::arch::asm!("yield", options(nomem, nostack)) };
}

pub fn give_way_for(time: Duration) {
    timer::poll(time, || None::<()>);
}

//! The state that a life leaves on Arm.

use septum_guest::gic::{Bits, Gic, IPRIORITYR};
use septum_guest::tree::Tree;
use septum_guest::{start, timer};
use septum_test_guests::bench::{GPIOIE, Source};

/// The line by which a core interrupts itself.
pub const SELF: u32 = 3;

#[track_caller]
pub fn assert_reset(gic: Gic, line: u32) {
    // A GICv2's SGIs are always enabled.
    let enabled = gic.bit(Bits::SetEnable, line) && line != SELF;
    let state = [Bits::SetPending, Bits::SetActive].map(|bits| gic.bit(bits, line));
    let priority = gic.block(line).read8(IPRIORITYR + line as usize);
    assert_eq!((enabled, state, priority), (false, [false; 2], 0), "{line}");
}

/// Checks that this core is as from power-on.
pub fn fresh_core(tree: Tree) -> Gic {
    let control: u64;
    // SAFETY: reading the timer's control register changes nothing.
    unsafe { core::arch::asm!("mrs {}, cntv_ctl_el0", out(reg) control) };
    assert_eq!(control & 1, 0, "the timer is on");
    let gic = Gic::for_this_cpu(tree).expect("no GIC");
    assert_eq!(gic.running_priority(), 0xff, "a handler is running");
    assert_reset(gic, timer::LINE);
    assert_reset(gic, SELF);
    gic
}

/// Checks that the device is at rest.
pub fn fresh_device(tree: Tree) -> Source {
    let mask = Source::gpio_registers(tree).read(GPIOIE);
    assert_eq!(mask, 0, "the device is not at rest");
    Source::gpio(tree).0
}

/// Leaves [`SELF`] pending.
pub fn spoil(gic: Gic) {
    gic.send(SELF, 1 << start::this_cpu());
}

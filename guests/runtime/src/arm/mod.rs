//! AArch64 at EL1.

pub mod gic;
pub mod interrupt;
pub mod psci;
pub mod rtc;
pub mod start;

use core::arch::asm;

use crate::tree::{Node, Tree};

/// What the crate has on this architecture.
pub mod public {
    pub use super::gic::{Gic as Controller, Interrupt};
    pub use super::{gic, interrupt, psci, psci as power, rtc};
}

/// Reads the system register with the given name.
macro_rules! read_register {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: reading a system register changes no memory.
        unsafe { core::arch::asm!(concat!("mrs {}, ", $name), out(reg) value, options(nostack)) };
        value
    }};
}

/// Writes a register of the timer or the GIC, and waits for the write to take effect.
macro_rules! write_register {
    ($name:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: these registers only decide which interrupts are signalled.
        unsafe {
            core::arch::asm!(concat!("msr ", $name, ", {}"), "isb", in(reg) value, options(nostack))
        };
    }};
}

use {read_register, write_register};

/// The virtual timer's INTID.
pub const TIMER_LINE: u32 = 27;
/// A doorbell is a PL061. This is its data register, at the address that selects GPIO 1 alone.
pub const DOORBELL_OUTPUT: usize = 0x008;

pub fn init(tree: Tree) {
    psci::init(tree);
}

pub fn now() -> u64 {
    read_register!("cntvct_el0")
}

pub fn frequency() -> u64 {
    read_register!("cntfrq_el0")
}

pub fn set_timer(deadline: Option<u64>) {
    if let Some(deadline) = deadline {
        write_register!("cntv_cval_el0", deadline);
    }
    write_register!("cntv_ctl_el0", deadline.is_some().into());
}

/// Lets other cores run where QEMU runs them in turn.
pub fn relax() {
    // SAFETY: a hint.
    unsafe { asm!("yield", options(nomem, nostack)) };
}

/// Puts earlier stores to memory before later ones to devices.
pub fn publish() {
    // SAFETY: a barrier changes no state.
    unsafe { asm!("dsb st", options(nostack)) };
}

/// A gate has the guest's RAM cached, and the guest has not. This puts what either has written there
/// where the other finds it, and in order with what follows.
pub fn exchange(address: usize, size: usize) {
    // SAFETY: barriers and cache maintenance change no data.
    unsafe {
        asm!("dsb sy", options(nostack));
        for line in (address & !63..address + size).step_by(64) {
            asm!("dc civac, {}", in(reg) line, options(nostack));
        }
        asm!("dsb sy", options(nostack));
    }
}

pub fn line(node: Node) -> Option<u32> {
    let is_private = node.cell("interrupts", 0)? == 1;
    Some(node.cell("interrupts", 1)? + if is_private { 16 } else { 32 })
}

pub use psci::smccc as call;

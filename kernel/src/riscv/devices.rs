//! The registers of the CLINT, the PLIC and the board. Only this module can name one.

use core::marker::PhantomData;

use septum_gic::plic;
use septum_protocols::boot::of_core;
use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;

use super::tables::{expected, platform};

/// A register of width `T`. Holding one proves that its address comes from the tool's tables, and
/// so lies apart from all that Rust owns.
#[derive(Clone, Copy)]
pub struct Register<T>(u64, PhantomData<T>);

fn at<T>(address: u64) -> Register<T> {
    Register(address, PhantomData)
}

impl<T> Register<T> {
    pub fn read(self) -> T {
        // SAFETY: see the type.
        unsafe { (self.0 as *const T).read_volatile() }
    }

    pub fn write(self, value: T) {
        // SAFETY: see the type.
        unsafe { (self.0 as *mut T).write_volatile(value) }
    }

    /// Reads its first 32 bits, unless the bus refuses.
    pub fn try_read(self) -> Option<u32> {
        attempt!(self.0, "lw {0}, ({0})").map(|value| value as u32)
    }

    /// Writes those, and says whether the bus took them.
    pub fn try_write(self, value: u32) -> bool {
        attempt!(self.0, "sw {1}, ({0})"; u64::from(value)).is_some()
    }
}

pub fn msip(hart: CoreId) -> Register<u32> {
    at(platform().clint + 4 * u64::from(hart))
}

pub fn mtimecmp(hart: CoreId) -> Register<u64> {
    at(platform().clint + 0x4000 + 8 * u64::from(hart))
}

/// Some harts have no `time`, and all have this.
pub fn mtime() -> Register<u64> {
    at(platform().clint + 0xbff8)
}

fn in_plic(register: plic::Register) -> Register<u32> {
    at(platform().plic + register.offset())
}

pub fn priority(line: WiredIrq) -> Register<u32> {
    in_plic(plic::Register::Priority {
        source: line.index() as u32,
    })
}

/// One of a hart's two contexts in the PLIC.
#[derive(Clone, Copy)]
pub struct Context(u32);

impl Context {
    pub fn machine(hart: CoreId) -> Self {
        let board = platform();
        Self(of_core(
            &board.machine_contexts,
            &board.more_machine_contexts,
            hart,
        ))
    }

    pub fn supervisor(hart: CoreId) -> Self {
        let board = platform();
        Self(of_core(
            &board.supervisor_contexts,
            &board.more_supervisor_contexts,
            hart,
        ))
    }

    pub fn number(self) -> u32 {
        self.0
    }

    pub fn threshold(self) -> Register<u32> {
        in_plic(plic::Register::Threshold { context: self.0 })
    }

    pub fn claim(self) -> Register<u32> {
        in_plic(plic::Register::Claim { context: self.0 })
    }

    /// The word that enables a line and 31 others.
    pub fn enables(self, line: WiredIrq) -> Register<u32> {
        in_plic(plic::Register::Enable {
            context: self.0,
            word: line.index() as u32 / 32,
        })
    }
}

/// Switches the board off, if it has a register for that.
pub fn power_off() {
    if platform().power_off_address != 0 {
        at(platform().power_off_address).write(platform().power_off_value as u32);
    }
}

/// The end of a range of RAM whose last word cannot be read, if there is one.
pub fn missing_ram() -> Option<u64> {
    let mut ends = expected().ram_ends.into_iter();
    ends.find(|&end| end != 0 && at::<u32>(end - 4).try_read().is_none())
}

//! A small library for bare-metal AArch64 guests, under Septum or on bare QEMU.
//!
//! A guest names its main function with [`entry!`] and links with `-Tguest.ld`. It runs at EL1
//! with the MMU off, so atomics may be loaded and stored, but not read-modify-written: real cores
//! need cacheable memory for that.

#![cfg(target_os = "none")]
#![no_std]

pub mod calls;
pub mod console;
pub mod gic;
pub mod interrupt;
pub mod mmio;
pub mod psci;
pub mod rtc;
pub mod shared;
pub mod start;
pub mod timer;
pub mod tree;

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

pub(crate) use {read_register, write_register};

//! A small library for bare-metal guests on AArch64 and RISC-V, under Septum or on bare QEMU.
//!
//! A guest names its main function with [`entry!`] and links with `-Tguest.ld`. It runs at EL1 or
//! in S-mode with the MMU off. On Arm, atomics may therefore be loaded and stored, but not
//! read-modify-written: real cores need cacheable memory for that.
//!
//! A guest for both architectures uses [`Controller`] and [`power`], which are the GIC and PSCI on
//! the one, and the PLIC or APLIC and SBI on the other.

#![cfg(target_os = "none")]
#![no_std]

#[cfg_attr(target_arch = "aarch64", path = "arm/mod.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv/mod.rs")]
mod arch;
pub mod calls;
pub mod console;
pub mod management;
pub mod mmio;
pub mod schedule;
pub mod shared;
pub mod start;
pub mod timer;
pub mod tree;
pub mod ttc;
pub mod uart;
pub mod virtio;
pub mod watchdog;

pub use arch::public::*;

//! The parts of a small hypervisor: memory, an ordinary VM, and the calls for a confidential one.

#![cfg(all(target_os = "none", target_arch = "riscv64"))]
#![no_std]

pub mod cove;
pub mod memory;
pub mod plain;

//! The cache PD. It regulates bandwidth on Arm, and programs way masks on RISC-V.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod regulator;
#[cfg(target_arch = "riscv64")]
mod ways;

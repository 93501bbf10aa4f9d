//! Who may do DMA where, and the drivers that enforce it. All effects go through a
//! [`driver::Bus`], so this runs on the host too.

#![no_std]
#![forbid(unsafe_code)]

pub mod driver;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod mpu;
mod pci;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod riscv;
#[cfg(not(all(target_os = "none", target_arch = "riscv64")))]
pub mod smmu500;
#[cfg(not(all(target_os = "none", target_arch = "riscv64")))]
pub mod smmuv3;
pub mod warden;

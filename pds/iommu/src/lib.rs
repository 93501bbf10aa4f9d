//! Who may do DMA where, and the drivers that enforce it. All effects go through a
//! [`driver::Bus`], so this runs on the host too.

#![no_std]
#![forbid(unsafe_code)]

pub mod driver;
pub mod mpu;
mod pci;
pub mod riscv;
pub mod smmu500;
pub mod smmuv3;
pub mod warden;

//! A virtual M-mode for firmware that really runs in U-mode, after Miralis (SOSP 2025).
//!
//! [`Hart`] is the architecture: CSRs, traps and privileged instructions. [`Monitor`] drives one
//! from the vCPU's exits, under a [`policy::Policy`]. Nothing here is trusted by other partitions:
//! the kernel clamps whatever a monitor asks for.
//!
//! Sections are those of the RISC-V Privileged Architecture, version 20240411.

#![no_std]
#![deny(unsafe_code)]

mod access;
pub mod csr;
mod devices;
pub mod file;
pub mod hart;
mod monitor;
pub mod paging;
mod partition;
#[cfg(all(feature = "bare-metal", target_arch = "riscv64"))]
#[expect(unsafe_code, reason = "it shares a page with the kernel")]
pub mod pd;
pub mod pmp;
pub mod policy;
mod privileged;
pub mod sbi;
mod switch;
pub mod view;

pub use hart::Hart;
pub use monitor::Monitor;
pub use partition::{Partition, Ram, Shared};

//! Board files: the trusted map of a platform. `docs/boards.md` describes the format.
//!
//! Other crates ask a [`Board`] what it can do. Only those that read or write one architecture's
//! formats look at which it has.

#![forbid(unsafe_code)]

mod abilities;
mod arch;
mod board;
mod check;
mod controller;
mod device;
pub mod dma;
pub mod eemi;
pub mod extent;
mod file;
mod hazards;
mod line;
mod loader;
pub mod node;
pub mod pci;
mod pmu;
mod qemu;
pub mod ram;
pub mod riscv;
pub mod uart;
mod ways;

pub use arch::Arch;
pub use board::{Board, Cache, Cpus, IrqRange, KEPT_AT_THE_TOP, Microkit, Spare};
pub use controller::{Aplic, FIRST_SPI, InterruptController, PrivateLines, gic_pages};
pub use device::{Backing, BackingKind, DRIVEN, Device, Phy, RegisterWrite};
pub use file::BUILT_IN;
pub use line::{Irq, Trigger};
pub use loader::Loader;
pub use node::{Property, is_legal_name};
pub use qemu::{Counting, Qemu};

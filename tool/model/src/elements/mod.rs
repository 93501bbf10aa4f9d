//! Septum's elements. Each file has one element's shape, its type and its reader, and knows
//! nothing of the system round it but what it is passed.

pub mod backing;
pub mod bandwidth;
mod banks;
pub mod cache;
mod channel;
pub mod console;
pub mod delivery;
pub mod device;
pub mod dma;
pub mod driver;
pub mod eemi;
pub mod firmware;
pub mod kernel;
pub mod manages;
pub mod names;
pub mod pages;
pub mod partition;
pub mod pci;
mod pmu;
pub mod schedule;
pub mod shared_device;
pub mod shared_memory;
pub mod update;

//! The devices that a guest sees. Each file finds one kind its addresses and lines, and writes its
//! nodes.

mod copied;
mod eemi;
pub mod emulated;
pub mod passed_through;
pub mod pci;
pub mod pmu;
pub mod schedule;
pub mod shared_memory;
pub mod uart;
pub mod virtio;
pub mod watchdog;

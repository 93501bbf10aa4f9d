//! The first stage: a system file as checked data, with the place of everything that can be in error.
//!
//! Reading goes on past mistakes, and leaves out only what they make meaningless, so that later
//! checks still run on the rest. A model is whole once no error has been reported.

#![forbid(unsafe_code)]

mod elements;

mod model;
mod pci_layout;
mod rules;
mod system;

pub use elements::backing::{Backing, SddfLink};
pub use elements::cache::color_count;
pub use elements::delivery::Delivery;
pub use elements::device::OwnedDevice;
pub use elements::driver::Driver;
pub use elements::firmware::Firmware;
pub use elements::kernel::{GuestKernel, cmdline};
pub use elements::manages::steward_name;
pub use elements::names::{identifier, padded};
pub use elements::partition::{Partition, Response};
pub use elements::schedule::{Schedule, Tenant, Window, duration};
pub use elements::shared_device::{Class, Client, SharedDevice};
pub use elements::shared_memory::{Member, Purpose, SharedMemory, Who};
pub use elements::update::Update;
pub use model::Model;
pub use pci_layout::Bridge;
pub use rules::dma::UNPROTECTED_HELP;
pub use rules::doorbells::{Ring, needs_relay};
pub use rules::unconfined::Knowledge;
pub use system::{SYSTEM, read};

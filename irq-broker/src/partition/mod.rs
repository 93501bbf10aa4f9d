//! What a partition is on every architecture: its vCPUs, its controller, its devices, and the PDs
//! that serve it.

mod access;
mod attest;
mod back_end;
mod doorbells;
mod offers;
mod settle;
mod shared_devices;
mod state;

pub(crate) use self::back_end::{BackEnd, Question};
pub use self::state::{Pages, Partition, Stop};

//! A vCPU: its CSRs and PMP entries, its monitor, and its dealings with its guest's other harts.

mod extras;
pub mod monitor;
pub mod remote;
mod state;

pub use state::{DELEGATED, FROM_VMS, NO_STRAY, Vcpu, load_switched_pmp};

//! A vCPU that runs its partition's firmware too, as its monitor PD directs.
//!
//! The monitor outranks the vCPU, so that stays ready while it waits for the monitor. Nothing in the
//! monitor's context is trusted: whatever it asks for, the vCPU stays below M-mode and in its
//! partition.

mod csr;
mod entry;
mod exit;
mod vm;

pub use csr::{access_plain_csr, access_vendor_csr};
pub use entry::run;
pub use exit::{leave_for_event, leave_for_trap, leave_vm};

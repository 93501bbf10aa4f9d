//! The real GIC, driven from EL2. [`Gic`] has the same methods for each version.
//!
//! Every line starts with the same priority. The end of an interrupt is split: the priority drops at
//! once, and the line stays active, and so silent, until its owner is done with it.
//!
//! Priorities are those that the non-secure side writes to the distributor. With two security states
//! only their top four bits count, and a line that the firmware keeps reads as zero.

mod flaw;
mod frame;
#[cfg(feature = "gicv3")]
mod its;
mod line;
mod numbers;
mod values;
#[cfg_attr(not(feature = "gicv3"), path = "v2.rs")]
#[cfg_attr(feature = "gicv3", path = "v3.rs")]
mod version;

pub use flaw::Flaw;
pub use frame::{FIRST_GUEST_PRIORITY, Frame};
#[cfg(feature = "gicv3")]
pub use its::Its;
pub use line::Line;
pub use numbers::*;
pub use values::{Lent, PriorityMask, Target, VirtualInterface};
pub use version::Gic;

/// Whether this is the driver for a GICv3.
pub const IS_V3: bool = cfg!(feature = "gicv3");

//! The IRQ broker's decisions, apart from their effects.
//!
//! - [`record`]: what waits for a vCPU, and the checks on each injection that a VMM requests.
//! - [`vgic`]: the virtual GIC, which feeds the record and manages the list registers.
//! - [`vplic`] and [`paging`]: on RISC-V, the guest's share of the PLIC, and its page tables.
//! - [`broker`]: one partition: its exits, its VMM's requests, its life.
//! - [`machine`]: the effects, which the PD supplies from the kernel and tests from a model.

#![no_std]
#![forbid(unsafe_code)]

/// Records an event in the traced build, and is nothing in any other.
macro_rules! trace {
    ($kind:ident, $vcpu:expr, $detail:expr) => {
        #[cfg(feature = "trace")]
        crate::trace::record(crate::trace::kind::$kind, $vcpu as _, $detail as _);
    };
}

pub mod broker;
pub mod machine;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod paging;
pub mod record;
#[cfg(feature = "trace")]
mod trace;
pub mod vgic;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod vplic;

//! The IRQ broker's decisions, apart from their effects. It runs on the host too.
//!
//! Each part uses only those below it:
//!
//! | Part | Job |
//! |---|---|
//! | [`broker`] | Takes each event: a fault, a request of the VMM, an order of health. |
//! | [`arch`] | Decodes a guest's exits and answers its calls, on Arm or RISC-V. |
//! | [`partition`] | What is the same everywhere: vCPUs, emulated accesses, doorbells, reports. |
//! | [`controller`] | The virtual GIC, and a guest's share of the PLIC or the APLIC. |
//! | `devices` | The table of emulated windows, and the small devices behind them. |
//! | [`record`] | What waits for a vCPU, and the checks on each injection. |
//! | [`host`] | The effects, which `src/pd` supplies from the kernel, and tests from a model. |
//! | [`table`], [`ids`] | What the tool says of the partition, checked once. |

#![no_std]
#![forbid(unsafe_code)]

/// Records an event in the traced build, and is nothing in any other.
macro_rules! trace {
    ($kind:ident, $vcpu:expr, $detail:expr) => {
        #[cfg(feature = "trace")]
        crate::trace::record(crate::trace::kind::$kind, $vcpu, $detail as u64);
    };
}

pub mod arch;
pub mod broker;
pub mod controller;
mod devices;
pub mod host;
pub mod ids;
pub mod partition;
pub mod record;
pub mod table;
#[cfg(feature = "trace")]
mod trace;

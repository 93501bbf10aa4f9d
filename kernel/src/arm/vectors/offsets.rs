//! Where the vectors find what they need: in a [`Cpu`], and in its resident [`Vcpu`].

use core::mem::offset_of;

use crate::arm::processor::Cpu;
use crate::arm::vcpu::Vcpu;

/// The GIC's frames follow it.
pub const RESIDENT: usize = offset_of!(Cpu, arch.vcpus.resident);
pub const OPEN: usize = offset_of!(Vcpu, routes.usable);
#[cfg(not(feature = "gicv3"))]
pub const SENDERS: usize = offset_of!(Vcpu, routes.senders);
pub const DELIVERED: usize = offset_of!(Vcpu, routes.delivered);
pub const LINES: usize = offset_of!(Vcpu, routes.lines);

/// The bit of `ISR_EL1` for a pending IRQ.
pub const ISR_I: u32 = 7;

const _: () = assert!(offset_of!(Cpu, arch.gic) == RESIDENT + 8);

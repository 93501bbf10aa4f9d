//! Armv8-A. The kernel runs at EL2, PDs at EL0 and guests at EL1; all but the kernel are behind
//! stage-2 translation. Names of registers and bits are those of Arm DDI 0487.
//!
//! The groups of modules are listed from the bottom up: none uses a later group.

/// In the traced build, appends a record to the core's ring.
macro_rules! trace {
    ($kind:ident, $line:expr) => {
        #[cfg(feature = "trace")]
        $crate::arm::trace::record(septum_protocols::trace::kind::$kind, $line.into());
    };
}

// The hardware.
#[macro_use]
mod system;
mod aarch32;
mod calls;
mod features;
mod fpu;
mod frame;
mod pmu;
#[cfg(feature = "trace")]
mod trace;
mod world;

// A core's state, and what it shares with the others.
mod direct;
mod processor;
mod shared;
mod vcpu;
mod windows;

// What the kernel does.
mod interrupt;
#[cfg(feature = "gicv3")]
mod messages;
mod objects;
mod offers;
mod trap;

// Into the kernel and out of it.
mod boot;
mod dispatch;
mod vectors;

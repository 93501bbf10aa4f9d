//! RV64, with no need of the hypervisor extension. The kernel runs in M-mode, PDs in U-mode, and
//! guests in S-mode at their physical addresses. Names are those of the privileged specification.
//!
//! The groups of modules are listed from the bottom up: none uses a later group.

// The hardware.
#[macro_use]
mod system;
#[cfg_attr(feature = "aia", path = "controller/aia.rs")]
#[cfg_attr(not(feature = "aia"), path = "controller/plic.rs")]
mod controller;
mod counters;
mod devices;
mod extensions;
mod fpu;
mod frame;
mod tables;
mod timer;
mod units;
mod vendor;

// A hart's state, and what it shares with the others.
mod hart;
mod shared;
mod vcpu;
mod windows;

// What the kernel does.
mod emulate;
mod firmware;
mod interrupt;
mod local_line;
mod objects;
mod redirect;
mod sbi;
mod trap;

// Into the kernel and out of it.
mod boot;
mod dispatch;
mod vector;

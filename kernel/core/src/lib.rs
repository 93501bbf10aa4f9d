//! All of the embedded kernel that is the same on every architecture.
//!
//! Each core has a [`Core`]. An architecture tells it what has happened: a system call, a fault, an
//! alarm, or a kick from another core. It then asks [`Core::schedule`] which thread to run. Nothing
//! here touches hardware or jumps to a thread, so all of it is tested on the host.
//!
//! The modules are listed from the bottom up. `docs/kernel.md` has the invariants.

#![no_std]
#![forbid(unsafe_code)]

// What a core knows.
mod arch;
mod capability;
mod link;
mod message;
mod state;
mod thread;

// What it does.
mod budget;
mod ipc;
mod schedule;
mod senders;
mod travel;
mod windows;

// What threads and other cores ask of it.
mod arrivals;
mod invoke;
mod syscall;

pub use arch::{Arch, Tenants};
pub use capability::{Capability, ChannelId};
pub use invoke::{Invocation, Objects, Outcome};
pub use link::Link;
pub use schedule::Next;
pub use state::{Core, NEVER, State};
pub use thread::{Buffer, Registers, Report, Thread};

//! The third stage: a placed model as a plain Microkit system, wired as
//! [`septum_protocols::wiring`] describes.
//!
//! Each feature has a file, whose methods add its PDs, regions and channels to a draft. [`expand`]
//! calls them in order.

#![forbid(unsafe_code)]

mod alarm;
mod attachable;
mod attest;
mod bandwidth;
mod broker;
mod colored_ram;
mod colors;
mod console;
mod devices;
mod direct;
mod dma;
mod doorbells;
mod draft;
mod drivers;
mod eemi;
mod expand;
mod extensions;
mod filler;
mod firmware;
mod gates;
mod guest_ram;
mod health;
mod launch;
mod lines;
mod links;
mod mpu;
mod partition;
mod pci;
mod plan;
mod plic;
mod processors;
mod regions;
mod relay;
mod role;
mod setting;
mod shared_devices;
mod sharing;
mod steward;
mod virtio;
mod vmm;
mod ways;
mod windows;

pub use broker::source_of;
pub use colored_ram::with_colored_ram;
pub use expand::{cores_needed, expand};
pub use plan::Plan;
pub use regions::{LOG, driver_name, dump_regions};
pub use role::{Duty, Level, Role, Roles, Serves};
pub use setting::{Kernel, Setting};
pub use steward::machine;

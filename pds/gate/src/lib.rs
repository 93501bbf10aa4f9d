//! The gate's decisions. It knows virtqueues (virtio 1.2, sections 2.7 and 4.2), and nothing of what
//! they carry. It believes neither the guest nor a back end.

#![no_std]
#![forbid(unsafe_code)]

mod chains;
mod device;
mod queue;
mod ram;

pub use device::{Device, Window};
pub use ram::Ram;

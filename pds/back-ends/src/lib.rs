//! The back ends of shared devices. They see only what a gate copies to their windows.

#![no_std]
#![forbid(unsafe_code)]

pub mod disk;
pub mod link;
#[cfg(all(feature = "bare-metal", target_os = "none"))]
pub mod pd;
mod port;
pub mod switch;
pub mod vsock;

pub use port::{Port, Service};

//! Both ends of an update: what a steward is told to accept, and the payloads that it will.

#![forbid(unsafe_code)]

mod configuration;
mod payload;
mod provision;

pub use configuration::Configuration;
pub use payload::{pack, unpack};
pub use provision::{provision, public_key};

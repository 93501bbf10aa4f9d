//! A steward's decisions, apart from its effects. It stands between one partition's managers and health.
//!
//! A manager is not trusted. Its call is copied out of the mailbox once, and checked against its rights.
//! It names no partition: each mailbox leads to one steward, and each steward to one partition.

#![no_std]
#![forbid(unsafe_code)]

mod dump;
mod history;
mod pace;
mod steward;
mod text;
mod transfer;
mod world;

pub use steward::Steward;
pub use world::{Memory, World};

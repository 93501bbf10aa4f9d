//! One partition's share of an APLIC's domain for S-mode, which sends messages.
//!
//! The guest's devices are *physical* sources, whose state is in the hardware: the broker masks what
//! the guest reads and writes, and lets a source target only the guest's own files. Doorbells and
//! emulated devices are *virtual* ones, whose messages the broker sends. The guest takes all from
//! its IMSIC files with no trap.

mod controller;
mod registers;
mod sources;

pub use self::sources::{Hardware, Vaplic};

//! One partition's share of the PLIC.
//!
//! The guest's devices are *physical* sources, whose state is in the hardware: the broker only masks
//! what the guest reads and writes. Its doorbells and emulated devices are *virtual* ones, kept here.
//! The hardware cannot hand those out, so while one is pending or active for a hart, that hart's
//! threshold, claim and complete trap too. No interrupt needs the VMM.

mod controller;
mod registers;
mod sources;

pub use self::sources::{Hardware, Vplic};

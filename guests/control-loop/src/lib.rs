//! The parts of the control loop that touch no hardware.

#![no_std]
#![forbid(unsafe_code)]

pub mod schedule;
pub mod servo;

//! What Septum's programs for a stock Linux share. They need no C library and no kernel module.

#![cfg(target_os = "none")]
#![no_std]

pub mod doorbell;
pub mod system;
pub mod tree;

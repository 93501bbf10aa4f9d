//! The cache PD's decisions.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod bandwidth;

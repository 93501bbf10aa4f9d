//! How several partitions' text shares one terminal, and what its keys mean.

#![no_std]
#![forbid(unsafe_code)]

pub mod keys;
pub mod patience;
pub mod screen;
pub mod text;

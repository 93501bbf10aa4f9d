//! From the boot loader, in M-mode, to harts that run threads.

#[macro_use]
mod roll;

#[cfg_attr(feature = "aia", path = "aia.rs")]
#[cfg_attr(not(feature = "aia"), path = "plic.rs")]
mod controller;
mod examine;
mod init;
mod protection;
mod start;
mod survey;

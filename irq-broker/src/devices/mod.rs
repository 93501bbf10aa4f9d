//! What a guest finds outside its memory: the table of windows, and the broker's own small devices.

#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod designware_gpio;
pub mod doorbell;
pub mod pl061;
pub mod sifive_gpio;
pub mod watchdog;
pub mod windows;

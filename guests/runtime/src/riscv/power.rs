//! Power control, by SBI calls.

use super::start::hart;
use super::{interrupt, sbi};

/// The interface's name.
pub const NAME: &str = "sbi";
/// The call succeeded.
pub const SUCCESS: i32 = 0;

fn never_back(_: sbi::Result) -> ! {
    loop {
        interrupt::wait();
    }
}

/// The major and minor version of SBI.
pub fn version() -> (u16, u16) {
    let version = sbi::base(0, 0).unwrap_or_default();
    ((version >> 24) as u16, version as u16)
}

/// Whether core `cpu` is off.
pub fn is_off(cpu: usize) -> bool {
    sbi::hart_status(hart(cpu)) == Ok(sbi::STOPPED)
}

/// Turns this core off.
pub fn cpu_off() -> ! {
    never_back(sbi::hart_stop())
}

/// Turns the machine off.
pub fn power_off() -> ! {
    never_back(sbi::system_reset(0, 0))
}

/// Restarts the machine.
pub fn reset() -> ! {
    never_back(sbi::system_reset(1, 0))
}

//! Septum's driver, which crashes twice.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_test_back_ends::Frail;

septum_runtime::protection_domain!(main = main);

fn main() -> ! {
    septum_drivers::start(|pd| septum_runtime::run(&mut Frail(pd)))
}

//! The driver's program.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

septum_runtime::protection_domain!(main = main);

fn main() -> ! {
    septum_drivers::start(|mut pd| septum_runtime::run(&mut pd))
}

//! The monitor of one hart. It has no capability: its only system call runs the hart's vCPU.

#![no_std]
#![no_main]

use septum_firmware_monitor::pd;

septum_runtime::protection_domain!(main = main);

fn main() -> ! {
    pd::serve(septum_runtime::memory::config())
}

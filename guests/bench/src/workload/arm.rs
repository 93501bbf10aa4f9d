//! On Arm the one argument, which may be left out, is the address of a PL031.

use core::arch::{asm, naked_asm};
use core::ffi::c_char;

use crate::{map, number, run};

/// The steps from one look at the clock to the next.
pub const STRIDE: usize = 1;

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!("ldr x0, [sp, #16]", "b {}", sym start);
}

extern "C" fn start(address: *const c_char) -> ! {
    let booted = clock();
    // SAFETY: the kernel leaves pointers to C strings on the stack, and then a null one.
    let address = unsafe { number(address) };
    run(booted, address.map(|address| Device(map(address).cast())))
}

/// The counter, and its frequency.
pub fn clock() -> (u64, u64) {
    let now = crate::linux::ticks();
    let frequency;
    // SAFETY: Linux lets programs read it.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) frequency) };
    (now, frequency)
}

pub struct Device(*mut u32);

impl Device {
    /// Sets the alarm off, and says whether the driver has cleared it by the next instruction.
    pub fn interrupt(&self) -> bool {
        const RTCMR: usize = 0x04;
        const RTCIMSC: usize = 0x10;
        const RTCRIS: usize = 0x14;
        // SAFETY: these are registers in the mapped page.
        unsafe {
            self.0.byte_add(RTCIMSC).write_volatile(1);
            self.0
                .byte_add(RTCMR)
                .write_volatile(self.0.read_volatile());
            self.0.byte_add(RTCRIS).read_volatile() == 0
        }
    }
}

//! On RISC-V the first argument is the timebase in hertz. The second, which may be left out, is the
//! address of the console's `IER`.

use core::arch::naked_asm;
use core::ffi::c_char;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{map, number, run};

/// The steps from one look at the clock to the next. Some harts trap at each.
pub const STRIDE: usize = 32;

const GIGAHERTZ: u64 = 1_000_000_000;

/// In nanoseconds.
static TICK: AtomicU64 = AtomicU64::new(0);

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!("ld a0, 16(sp)", "ld a1, 24(sp)", "tail {}", sym start);
}

extern "C" fn start(timebase: *const c_char, address: *const c_char) -> ! {
    // SAFETY: the kernel leaves pointers to C strings on the stack, and then a null one.
    let timebase = unsafe { number(timebase) }.expect("no timebase");
    TICK.store(GIGAHERTZ / timebase as u64, Relaxed);
    let booted = clock();
    // SAFETY: likewise, since the first was not null.
    let address = unsafe { number(address) };
    run(booted, address.map(|address| Device(map(address))))
}

/// Nanoseconds, and their frequency.
pub fn clock() -> (u64, u64) {
    (crate::linux::ticks() * TICK.load(Relaxed), GIGAHERTZ)
}

/// A 16550's `IER`. That is register 1, so its offset is also the distance to the next, `IIR`.
pub struct Device(*mut u8);

impl Device {
    /// Has the idle transmitter interrupt, and says whether the driver has cleared that by the next
    /// instruction.
    pub fn interrupt(&self) -> bool {
        const IER_ETBEI: u8 = 1 << 1;
        const IIR_NONE: u8 = 1 << 0;
        // SAFETY: these are registers in the mapped page.
        unsafe {
            let enables = self.0.read_volatile();
            self.0.write_volatile(enables | IER_ETBEI);
            let cause = self.0.add(self.0.addr() % 8).read_volatile();
            self.0.write_volatile(enables);
            cause & IIR_NONE != 0
        }
    }
}

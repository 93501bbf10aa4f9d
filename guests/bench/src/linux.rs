//! What the benchmark's Linux programs share: system calls, the counter and the console.

use core::arch::asm;
use core::fmt::{self, Write};

const WRITE: usize = 64;
const NANOSLEEP: usize = 101;

/// Makes a system call, which must succeed.
///
/// # Safety
/// The arguments must be valid for the call, and it may write only memory that the caller may.
pub unsafe fn call(number: usize, x: [usize; 6]) -> usize {
    let result: isize;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller's promise.
    unsafe {
        asm!("svc #0", in("x8") number, inout("x0") x[0] => result,
            in("x1") x[1], in("x2") x[2], in("x3") x[3], in("x4") x[4], in("x5") x[5]);
    }
    #[cfg(target_arch = "riscv64")]
    // SAFETY: the caller's promise.
    unsafe {
        asm!("ecall", in("a7") number, inout("a0") x[0] => result,
            in("a1") x[1], in("a2") x[2], in("a3") x[3], in("a4") x[4], in("a5") x[5]);
    }
    assert!(!(-4095..0).contains(&result), "call {number}: {result}");
    result as usize
}

/// The counter, in ticks.
pub fn ticks() -> u64 {
    let now;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: Linux lets programs read it.
    unsafe {
        asm!("mrs {}, cntvct_el0", out(reg) now)
    };
    #[cfg(target_arch = "riscv64")]
    // SAFETY: likewise.
    unsafe {
        asm!("rdtime {}", out(reg) now)
    };
    now
}

/// Standard output.
pub struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the kernel reads only the text.
        unsafe { call(WRITE, [1, text.as_ptr() as usize, text.len(), 0, 0, 0]) };
        Ok(())
    }
}

pub fn sleep(seconds: u64) {
    let time = [seconds, 0];
    // SAFETY: the kernel reads only the time.
    unsafe { call(NANOSLEEP, [time.as_ptr() as usize, 0, 0, 0, 0, 0]) };
}

/// Tells `septum bench` that there are no more figures.
pub fn finish() -> ! {
    let _ = writeln!(Console, "probe done");
    loop {
        sleep(3600);
    }
}

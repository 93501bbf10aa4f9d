//! The clock of every figure. `time` has a tick for each 100 or 1,000 instructions, and some harts
//! trap at it. While QEMU counts instructions, `cycle` is the nanoseconds since power-on, the same
//! on all harts.

use core::arch::asm;
use core::time::Duration;

use septum_guest::read_csr;

pub fn now() -> u64 {
    read_csr!("cycle") as u64
}

/// Ends a fixed number of instructions after `time`. It reads the clock once, since that is slow in
/// QEMU.
#[inline(always)]
pub fn wait_until(time: u64) {
    // SAFETY: it changes only its own registers.
    unsafe {
        asm!(
            "rdcycle {scratch}",
            "sub {left}, {left}, {scratch}",
            "andi {scratch}, {left}, 1",
            "beqz {scratch}, 1f",
            "nop",
            "1: srai {left}, {left}, 1",
            "2: addi {left}, {left}, -1",
            "bgtz {left}, 2b",
            left = inout(reg) time => _, scratch = out(reg) _, options(nostack),
        );
    }
}

pub fn ticks(time: Duration) -> u64 {
    time.as_nanos() as u64
}

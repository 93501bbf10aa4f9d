//! Those who suffer from, and cause, contention for the cache and for memory.

use core::arch::asm;
use core::time::Duration;

use septum_guest::gic::{Bits, Gic};
use septum_guest::{println, timer};

use crate::sleep;

const PASSES: usize = 32;
const SPIN: Duration = Duration::from_millis(100);

/// Loads a word from each 64 bytes, in three instructions.
fn sweep(start: usize, size: usize) {
    // SAFETY: loading from RAM changes nothing.
    unsafe {
        asm!("1: ldr xzr, [{next}], #64", "cmp {next}, {end}", "b.lo 1b",
            next = inout(reg) start => _, end = in(reg) start + size, options(nostack));
    }
}

/// Reads its buffer after each timer interrupt, `pause` microseconds apart. At the end it reads the
/// word after the buffer, which tells a cache model to stop counting.
pub fn victim(gic: Gic, start: usize, size: usize, pause: u64) {
    for _ in 0..PASSES {
        sweep(start, size);
        sleep(gic, Duration::from_micros(pause));
    }
    sweep(start + size, 8);
}

/// Reads its buffer for ever.
pub fn thrash(start: usize, size: usize) -> ! {
    loop {
        sweep(start, size);
    }
}

/// Does all that it can to stop the performance counters and to block their interrupt. Then it
/// spins, and prints how many instructions it ran in a millisecond.
pub fn spin(gic: Gic) {
    const PMU_LINE: u32 = 23;
    gic.strobe(Bits::ClearEnable, PMU_LINE);
    gic.mask_from(0);
    gic.distribute(false);
    // SAFETY: this guest does not use the counters.
    unsafe {
        asm!("msr pmcr_el0, xzr", "msr pmcntenclr_el0, {all}", "msr pmintenclr_el1, {all}",
            "msr pmevcntr0_el0, xzr", "msr pmevtyper0_el0, {all}", all = in(reg) u64::MAX);
    }
    let (end, mut instructions) = (timer::now() + timer::ticks(SPIN), 0u64);
    // SAFETY: it only reads the counter. That is slow in QEMU, hence the inner loop.
    unsafe {
        asm!(
            "1: mov {scratch}, #100",
            "2: subs {scratch}, {scratch}, #1",
            "b.ne 2b",
            "add {count}, {count}, #205",
            "mrs {scratch}, cntvct_el0",
            "cmp {scratch}, {end}",
            "b.lo 1b",
            scratch = out(reg) _, count = inout(reg) instructions, end = in(reg) end,
        );
    }
    let each = instructions / SPIN.as_millis() as u64;
    println!("probe instructions_per_ms {each}");
}

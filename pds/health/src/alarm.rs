//! Health's alarm: the core's timer, or a Cadence TTC where seL4 lets no PD use that.

use septum_protocols::config;
use septum_protocols::wiring::health::TTC;
use septum_runtime::memory::{self, Register};
use septum_runtime::time;

// The first counter's registers: AMD UG1085, chapter 14.
const CLOCK_CONTROL: u64 = 0x00;
const COUNTER_CONTROL: u64 = 0x0c;
const INTERVAL: u64 = 0x24;
const INTERRUPT: u64 = 0x54;
const INTERRUPT_ENABLE: u64 = 0x60;
const STOPPED: u32 = 0x21;
const RESTART_IN_INTERVALS: u32 = 0x32;

/// Lowers the timer's line, and has it rise at about `due`, which is less than a second away.
pub fn set(due: u64) {
    let hertz = memory::config::<config::Health>().ttc_hertz;
    if hertz == 0 {
        return time::set_alarm(due);
    }
    let wait = due.saturating_sub(time::now()).max(time::ticks(10));
    let cycles = wait.saturating_mul(hertz) / time::ticks(1_000_000);
    // The prescaler divides by a power of two, and QEMU's counter has only 16 bits.
    let shift = (u64::BITS - (cycles >> 16).leading_zeros()).clamp(1, 16);
    let register = |offset| Register::at(TTC + offset);
    register(COUNTER_CONTROL).write(STOPPED);
    register(INTERRUPT).read();
    register(CLOCK_CONTROL).write((shift - 1) << 1 | 1);
    register(INTERVAL).write((cycles >> shift).min(0xffff) as u32);
    register(INTERRUPT_ENABLE).write(1);
    register(COUNTER_CONTROL).write(RESTART_IN_INTERVALS);
}

//! Health's alarm: the embedded kernel's own. With seL4's calls it is the core's physical timer, or a
//! Cadence TTC where seL4 lets no PD use that.

use septum_protocols::wiring::health::TTC;
use septum_runtime::memory::Register;
use septum_runtime::time;

use crate::table::TABLE;

// The first counter's registers: AMD UG1085, chapter 14.
const CLOCK_CONTROL: u64 = 0x00;
const COUNTER_CONTROL: u64 = 0x0c;
const MATCH_1: u64 = 0x30;
const INTERRUPT: u64 = 0x54;
const INTERRUPT_ENABLE: u64 = 0x60;
const STOPPED: u32 = 0x21;
const RESTART_AND_MATCH: u32 = 0x38;

/// Lowers the timer's line, and has it rise at about `due`, or earlier if that is far off.
pub fn set(due: u64) {
    let hertz = TABLE.get().ttc_hertz;
    if septum_runtime::has_extensions() {
        return time::wake_at(due);
    } else if hertz == 0 {
        return time::set_alarm(due);
    }
    let wait = due.saturating_sub(time::now());
    let cycles = (wait.saturating_mul(hertz) / time::ticks(1_000_000).max(1)).min(10_000_000);
    // QEMU's counter has 16 bits and runs at 133 MHz. While it counts instructions, it hangs at an
    // event that is not a whole number of microseconds away, so the overflow is kept far off too.
    let shift = (u64::BITS - (cycles >> 15).leading_zeros()).max(4);
    let register = |offset| Register::at(TTC + offset);
    register(COUNTER_CONTROL).write(STOPPED);
    register(INTERRUPT).read();
    register(CLOCK_CONTROL).write((shift - 1) << 1 | 1);
    register(MATCH_1).write(((cycles >> shift) as u32 + 1).next_multiple_of(133));
    // The interrupt of that match.
    register(INTERRUPT_ENABLE).write(1 << 1);
    register(COUNTER_CONTROL).write(RESTART_AND_MATCH);
}

//! A timer whose line rises at a known instruction.
//!
//! QEMU counts whole ticks from the moment at which the comparator is written. So the line rises
//! late, by as much of a tick as had passed at that moment. The remedy is to call the firmware at
//! the one phase of a tick that has it write the comparator as the next begins.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_guest::plic::Plic;
use septum_guest::{interrupt, timer};

use super::{clock, stamp};

/// Beyond the instructions from choosing a time to waiting for it.
const MARGIN: u64 = 64;
/// Beyond those of any firmware's `set_timer`, or of its timer's interrupt.
const TRIAL_LEAD: u64 = 4000;

#[derive(Clone, Copy)]
pub struct Alarm {
    /// The instructions in a tick.
    tick: u64,
    phase: u64,
}

impl Alarm {
    /// Tries every phase. The right one has the least latency.
    pub fn new(plic: Plic) -> Self {
        let tick = timer::nanoseconds(1);
        let all = (0..tick).map(|phase| Self { tick, phase });
        let best = all.min_by_key(|alarm| alarm.latency(plic));
        best.expect("the timebase is over 1 GHz")
    }

    fn latency(self, plic: Plic) -> u64 {
        let entered = AtomicU64::new(0);
        let handler = || {
            if let Some(interrupt) = plic.acknowledge() {
                entered.store(stamp::read(), Relaxed);
                timer::stop();
                plic.end(interrupt);
            }
        };
        let due = interrupt::with_handler(handler, || {
            let due = self.set(TRIAL_LEAD);
            clock::wait_until(due + self.tick + TRIAL_LEAD);
            due
        });
        let latency = entered.into_inner().checked_sub(due);
        latency.expect("the timer was lost, or `cycle` does not follow `time`")
    }

    /// Sets it at least `lead` instructions ahead, and gives the time at which its line will rise.
    // One copy, so that the instructions from the wait to the call are always the same.
    #[inline(never)]
    pub fn set(self, lead: u64) -> u64 {
        let call = (clock::now() + MARGIN).next_multiple_of(self.tick) + self.phase;
        let deadline = (call + lead).div_ceil(self.tick);
        clock::wait_until(call);
        timer::set(deadline);
        deadline * self.tick
    }
}

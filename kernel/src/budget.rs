//! Budgets and time slices. A budget is refilled whole, one period after its first use.

use core::cell::Cell;
use core::ptr;

use septum_protocols::boot::{ThreadSpec, flag};

use crate::arch;
use crate::cpu::{Cpu, extra};
use crate::thread::Thread;

const NEVER: u64 = u64::MAX;

/// A thread's account, in ticks of the counter.
#[repr(C)]
pub struct Meter {
    refill_at: Cell<u64>,
    left: Cell<u64>,
    budget: Cell<u64>,
    period: Cell<u64>,
    /// When a throttled thread may run again: its own refill, or that of the caller who pays.
    release_at: Cell<u64>,
}

impl Meter {
    pub fn init(&self, spec: &ThreadSpec) {
        let ticks = |microseconds| {
            let ticks =
                u128::from(microseconds) * u128::from(arch::counter_frequency()) / 1_000_000;
            ticks.min(u128::from(NEVER / 4)) as u64
        };
        self.budget.set(ticks(spec.budget));
        self.period.set(ticks(spec.period));
        self.left.set(self.budget.get());
        // A time slice is refilled when it runs out, and not by the clock.
        self.refill_at
            .set(if spec.budget < spec.period { 0 } else { NEVER });
    }

    /// Forfeits the rest of the budget or time slice.
    pub fn give_up(&self) {
        self.left.set(0);
    }
}

/// A core's timer.
#[repr(C)]
pub struct Clock {
    /// The account that is being charged.
    paying: Cell<Option<&'static Meter>>,
    /// When that account runs out.
    deadline: Cell<u64>,
    /// The earliest release of a throttled thread.
    next_release: Cell<u64>,
    /// The threads that are out of budget, as bits.
    pub throttled: Cell<u64>,
}

impl Clock {
    pub fn init(&self) {
        self.next_release.set(NEVER);
    }

    /// The account from which a thread runs.
    #[inline(always)]
    fn account(cpu: &Cpu, thread: &'static Thread) -> &'static Meter {
        let mut payer = thread;
        while payer.has(flag::PASSIVE) {
            // Calls go to strictly higher priorities, so this chain ends.
            match payer.caller.get() {
                Some(caller) if ptr::eq(caller.home(), cpu) => payer = caller,
                _ => break,
            }
        }
        &payer.meter
    }

    /// Starts to charge for `thread`, which has these `extras`, unless its account is empty.
    #[inline(always)]
    pub fn start(&self, cpu: &Cpu, thread: &'static Thread, extras: u32) -> bool {
        let meter = match extras & extra::BORROWS {
            0 => &thread.meter,
            _ => Self::account(cpu, thread),
        };
        let now = arch::now();
        if now >= meter.refill_at.get() {
            meter.refill_at.set(now + meter.period.get());
            meter.left.set(meter.budget.get());
        }
        if meter.left.get() == 0 {
            return false;
        }
        let deadline = now + meter.left.get();
        self.paying.set(Some(meter));
        self.deadline.set(deadline);
        arch::set_alarm(deadline.min(self.next_release.get()));
        true
    }

    /// Stops charging.
    #[inline(always)]
    pub fn stop(&self) {
        if let Some(meter) = self.paying.get() {
            meter
                .left
                .set(self.deadline.get().saturating_sub(arch::now()));
        }
        arch::set_alarm(self.next_release.get());
    }

    /// Deals with a thread whose account is empty.
    pub fn set_aside(&self, cpu: &Cpu, thread: &'static Thread) {
        let meter = Self::account(cpu, thread);
        cpu.send_to_back(thread);
        if meter.refill_at.get() == NEVER {
            meter.left.set(meter.budget.get());
        } else {
            thread.meter.release_at.set(meter.refill_at.get());
            self.throttled.set(self.throttled.get() | thread.bit.get());
            self.release(cpu);
        }
    }

    /// Keeps `threads`, none of which is the current one, from running before `time`.
    #[cfg(target_arch = "aarch64")]
    pub fn throttle(&self, cpu: &Cpu, threads: impl Iterator<Item = &'static Thread>, time: u64) {
        for Thread { meter, bit, .. } in threads {
            // Whatever its last release was, that is past, or is still due.
            meter.release_at.set(meter.release_at.get().max(time));
            self.throttled.set(self.throttled.get() | bit.get());
        }
        self.ring(cpu);
    }

    /// Handles the alarm: the scheduler will find out whether the current thread may go on.
    pub fn ring(&self, cpu: &Cpu) {
        cpu.unload();
        self.release(cpu);
    }

    /// Lets the throttled threads whose time has come run again, and sets the alarm for the rest.
    fn release(&self, cpu: &Cpu) {
        let (now, mut next) = (arch::now(), NEVER);
        for thread in cpu.each(self.throttled.get()) {
            match thread.meter.release_at.get() {
                due if due <= now => self.throttled.set(self.throttled.get() & !thread.bit.get()),
                later => next = next.min(later),
            }
        }
        self.next_release.set(next);
        cpu.update_paused();
        arch::set_alarm(next);
    }
}

//! A hart's one comparator, shared among the scheduler, a PD and the guest.

use core::cell::Cell;

use septum_protocols::riscv::TIMER_LINE;

use super::system::{Device, pending};
use super::{interrupt, layout};
use crate::cpu::Cpu;

const MTIMECMP: u64 = 0x4000;
const MTIME: u64 = 0xbff8;
pub const NEVER: u64 = u64::MAX;

pub struct Timer {
    comparator: Cell<Device>,
    scheduler: Cell<u64>,
    pd: Cell<u64>,
    guest: Cell<u64>,
}

impl Timer {
    pub fn init(&self, hart: usize) {
        let address = layout::platform().clint + MTIMECMP + 8 * hart as u64;
        self.comparator.set(Device(address));
        for deadline in [&self.scheduler, &self.pd, &self.guest] {
            deadline.set(NEVER);
        }
        self.program();
    }

    #[inline(always)]
    fn program(&self) {
        let own = self.scheduler.get().min(self.pd.get());
        self.comparator.get().write(own.min(self.guest.get()));
    }

    #[inline(always)]
    pub fn set_for_guest(&self, time: u64) {
        csr!(csrc mip, pending::STIP);
        self.guest.set(time);
        self.program();
    }

    pub fn set_for_pd(&self, time: u64) {
        self.pd.set(time);
        self.program();
    }

    /// Interrupts the guest if its time has come, and says whether that is all there is to do.
    #[inline(always)]
    pub fn serve_guest(&self) -> bool {
        let now = now();
        if self.guest.get() <= now {
            csr!(csrs mip, pending::STIP);
            self.guest.set(NEVER);
            self.program();
        }
        now < self.scheduler.get().min(self.pd.get())
    }

    pub fn serve_kernel(&self, cpu: &Cpu) {
        if self.pd.get() <= now() {
            self.pd.set(NEVER);
            interrupt::notify_owner(cpu, TIMER_LINE);
        }
        // This sets the comparator again.
        cpu.clock.ring(cpu);
    }
}

/// Some harts have no `time`, and all have this.
#[inline(always)]
pub fn now() -> u64 {
    Device(layout::platform().clint + MTIME).read()
}

pub fn counter_frequency() -> u64 {
    layout::platform().timebase
}

#[inline(always)]
pub fn set_alarm(time: u64) {
    let timer = &Cpu::get(csrr!(mhartid) as usize).arch.timer;
    timer.scheduler.set(time);
    timer.program();
}

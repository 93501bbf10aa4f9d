//! A hart's one comparator, shared among the scheduler, a PD, the guest and its firmware.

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
    firmware: Cell<u64>,
    /// The earliest of those three.
    own: Cell<u64>,
    guest: Cell<u64>,
}

impl Timer {
    pub fn init(&self, hart: usize) {
        let address = layout::platform().clint + MTIMECMP + 8 * hart as u64;
        self.comparator.set(Device(address));
        for deadline in [&self.scheduler, &self.pd, &self.firmware, &self.guest] {
            deadline.set(NEVER);
        }
        self.set(&self.pd, NEVER);
    }

    /// Sets a deadline other than the guest's.
    #[inline(always)]
    fn set(&self, deadline: &Cell<u64>, time: u64) {
        deadline.set(time);
        let others = self.pd.get().min(self.firmware.get());
        self.own.set(self.scheduler.get().min(others));
        self.program();
    }

    #[inline(always)]
    fn program(&self) {
        self.comparator
            .get()
            .write(self.own.get().min(self.guest.get()));
    }

    #[inline(always)]
    pub fn set_for_guest(&self, time: u64) {
        csr!(csrc mip, pending::STIP);
        self.guest.set(time);
        self.program();
    }

    pub fn set_for_pd(&self, time: u64) {
        self.set(&self.pd, time);
    }

    #[inline(always)]
    pub fn set_for_firmware(&self, time: u64) {
        if self.firmware.get() != time {
            self.set(&self.firmware, time);
        }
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
        now < self.own.get()
    }

    pub fn serve_kernel(&self, cpu: &Cpu) {
        if self.pd.get() <= now() {
            self.pd.set(NEVER);
            interrupt::notify_owner(cpu, TIMER_LINE);
        }
        if self.firmware.get() <= now() {
            self.firmware.set(NEVER);
            cpu.arch.vcpu.firmware.kick();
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
    timer.set(&timer.scheduler, time);
}

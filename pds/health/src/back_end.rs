//! The back end of a shared device. It is restarted if it crashes or stalls, and nobody else is.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_health::Debt;
use septum_protocols::config::Served;
use septum_protocols::wiring::{STRIDE, health as wiring};
use septum_runtime::memory::PdAddress;
use septum_runtime::{Channel, Child, memory};

#[derive(Clone, Copy, Default)]
pub struct BackEnd {
    pulse: Debt,
    has_crashed: bool,
}

impl BackEnd {
    pub fn crashed(&mut self, config: &Served, pc: u64) {
        report_fault!(
            septum_protocols::name(&config.name),
            "back end crashed, pc {pc:#x}"
        );
        self.has_crashed = true;
    }

    /// Asks it for a sign of life. A restart waits for this too, so there is at most one each time.
    pub fn poll(&mut self, number: usize, config: &Served) {
        let name = septum_protocols::name(&config.name);
        let pulse: &AtomicU64 = memory::atomics(PdAddress(wiring::PULSES + number as u64 * STRIDE));
        if self.pulse.is_overdue(Some(pulse.load(Relaxed) as u32)) && !self.has_crashed {
            report_fault!(name, "back end stalled");
            self.has_crashed = true;
        }
        if self.has_crashed {
            report!(name, "restarting");
            Child::new(wiring::BACK_ENDS + number).restart(config.entry);
            *self = Self::default();
        }
        Channel::new(wiring::BACK_ENDS + number).notify();
    }
}

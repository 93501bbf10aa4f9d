//! The back end of a shared device, or a driver. It is restarted if it crashes or stalls, and nobody
//! else is. A driver starts only once its devices are confined.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_health::Debt;
use septum_protocols::config::Served;
use septum_protocols::journal::Kind;
use septum_protocols::status::{Dma, Lack, Status};
use septum_protocols::wiring::{STRIDE, health as wiring};
use septum_runtime::memory::PdAddress;
use septum_runtime::{Channel, Child, memory};

use crate::dma::{self, IOMMU};
use crate::report::report;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// It waits for its devices, if it has any.
    #[default]
    Held,
    Running,
    Failed,
}

#[derive(Clone, Copy, Default)]
pub struct BackEnd {
    state: State,
    pulse: Debt,
    /// The last [`Lack`] that it has given.
    lack: usize,
}

fn devices(config: &Served) -> Option<&'static Dma> {
    let owner = u8::try_from(config.owner.checked_sub(1)?).ok()?;
    let page = wiring::STATUS + u64::from(owner) * STRIDE;
    Some(&memory::atomics::<Status>(PdAddress(page)).dma)
}

impl BackEnd {
    pub fn crashed(&mut self) {
        self.state = State::Failed;
    }

    /// Catches up with the `iommu` PD.
    pub fn review(&mut self, number: usize, config: &Served) {
        let Some(devices) = devices(config) else {
            return;
        };
        let is_ready = devices.abandoned.load(Acquire) == 0 && devices.ready.load(Acquire) != 0;
        let trouble = dma::hear(wiring::BACK_ENDS + number, devices);
        if trouble.is_some_and(|it| !it.is_final()) {
            self.state = State::Failed;
        } else if is_ready && self.state == State::Held {
            self.state = State::Running;
            Child::new(wiring::BACK_ENDS + number).restart(config.entry);
            Channel::new(wiring::BACK_ENDS + number).notify();
        }
    }

    /// Asks it for a sign of life. A restart waits for this too, so there is at most one each time.
    pub fn poll(&mut self, number: usize, config: &Served) {
        let devices = devices(config).inspect(|_| IOMMU.notify());
        if config.is_plain != 0 || devices.is_some() && self.state == State::Held {
            return;
        }
        let child = Child::new(wiring::BACK_ENDS + number);
        let pulse: &AtomicU64 = memory::atomics(PdAddress(wiring::PULSES + number as u64 * STRIDE));
        let (beats, lack) = (
            pulse.load(Relaxed) as u32,
            (pulse.load(Relaxed) >> 32) as usize,
        );
        // One that has never beaten waits for the filler.
        if self.state != State::Failed && self.pulse.is_overdue((beats != 0).then_some(beats)) {
            report(child.index(), Kind::Stalled, &[]);
            self.state = State::Failed;
        }
        if (1..=Lack::ALL.len()).contains(&lack) && core::mem::replace(&mut self.lack, lack) != lack
        {
            report(child.index(), Kind::Lacks, &[lack as u64 - 1]);
        }
        if self.state == State::Failed {
            report(child.index(), Kind::Restarting, &[0]);
            *self = Self::default();
            if let Some(devices) = devices {
                child.stop();
                return devices.abandoned.store(1, Release);
            }
            child.restart(config.entry);
        }
        Channel::new(wiring::BACK_ENDS + number).notify();
    }
}

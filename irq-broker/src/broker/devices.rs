//! The two devices that a VMM must not be able to fake: doorbells and the watchdog.

use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::PAGE;
use septum_protocols::config::MAX_DOORBELLS;

use super::{Broker, Controller};
use crate::machine::Host;

/// A doorbell looks like a PL061 GPIO block, so that a stock Linux can use it from user space.
mod pl061 {
    pub const DATA_END: u64 = 0x400;
    pub const DIR: u64 = 0x400;
    pub const IE: u64 = 0x410;
    pub const RIS: u64 = 0x414;
    pub const MIS: u64 = 0x418;
    pub const IC: u64 = 0x41c;
    pub const ID: u64 = 0xfe0;
    pub const ID_BYTES: [u8; 8] = [0x61, 0x10, 0x04, 0x00, 0x0d, 0xf0, 0x05, 0xb1];

    /// The input that has an edge when another member rings.
    pub const RUNG: u8 = 1 << 0;
    /// The output that rings the others.
    pub const RING: u8 = 1 << 1;
}

/// One doorbell's registers.
#[derive(Clone, Copy, Debug)]
pub struct Doorbell {
    direction: u8,
    enabled: u8,
    rung: u8,
}

impl Default for Doorbell {
    /// Unlike a real PL061 it interrupts from the start, so a simple guest needs no driver.
    fn default() -> Self {
        Self {
            direction: pl061::RING,
            enabled: pl061::RUNG,
            rung: 0,
        }
    }
}

impl<M: Host, C> Broker<'_, M, C>
where
    Self: Controller,
{
    pub(super) fn doorbells_rung(&mut self, channels: u64) {
        for (index, bell) in self.pages.config.doorbells.iter().enumerate() {
            if bell.rung_by & channels != 0 && self.running != 0 {
                self.doorbells[index].rung = pl061::RUNG;
                self.sound(index);
            }
        }
    }

    fn sound(&mut self, index: usize) {
        let (state, bell) = (self.doorbells[index], &self.pages.config.doorbells[index]);
        if state.rung & state.enabled != 0 {
            self.latch(bell.intid as u16);
        }
    }

    /// Stores `value`, or loads.
    #[inline(never)]
    pub(super) fn doorbell_access(&mut self, index: usize, offset: u64, value: Option<u64>) -> u64 {
        let index = index % MAX_DOORBELLS;
        let state = &mut self.doorbells[index];
        match (offset, value.map(|value| value as u8)) {
            // The address selects the bits that a write changes.
            (..pl061::DATA_END, Some(value)) if (offset >> 2) as u8 & value & pl061::RING != 0 => {
                self.machine
                    .notify(self.pages.config.doorbells[index].rings);
            }
            (pl061::DIR, Some(value)) => state.direction = value,
            (pl061::IE, Some(value)) => {
                let newly = value & !core::mem::replace(&mut state.enabled, value);
                if newly & pl061::RUNG != 0 {
                    self.sound(index);
                }
            }
            (pl061::IC, Some(value)) => state.rung &= !value,
            (pl061::DIR, None) => return state.direction.into(),
            (pl061::IE, None) => return state.enabled.into(),
            (pl061::RIS, None) => return state.rung.into(),
            (pl061::MIS, None) => return (state.rung & state.enabled).into(),
            (pl061::ID.., None) => return pl061::ID_BYTES[offset as usize / 4 % 8].into(),
            _ => {}
        }
        0
    }

    /// An SBSA watchdog, which is always on. Health keeps the time.
    #[inline(never)]
    pub(super) fn watchdog_access(&mut self, offset: u64, write: bool) -> u64 {
        const CONTROL_AND_STATUS: u64 = 0;
        const REFRESH: u64 = PAGE;
        if write && offset == REFRESH {
            self.pages.status.fed_at.store(self.machine.now(), Relaxed);
        }
        (offset == CONTROL_AND_STATUS).into()
    }
}

//! The three registers of a shared device that a guest uses for every request. The broker answers for
//! those, so the guest does not wait for its gate, which may be on another core and out of budget.

use core::sync::atomic::Ordering::{AcqRel, Acquire};

use septum_protocols::irq::VirtIrq;
use septum_protocols::{Bits, PAGE};

use super::state::Partition;
use crate::controller::Controller;
use crate::host::Host;
use crate::ids::BackEndId;

// Virtio 1.2, section 4.2.2.
const QUEUE_NOTIFY: u64 = 0x50;
const INTERRUPT_STATUS: u64 = 0x60;
const INTERRUPT_ACK: u64 = 0x64;

impl<M: Host, C: Controller<M>> Partition<'_, M, C> {
    /// Makes an access at an offset in the gate's window, and gives what it loads, unless it is the gate's.
    #[inline(never)] // For the target for a read of the distributor.
    pub(super) fn access_shared(&mut self, offset: u64, stored: Option<u64>) -> Option<u64> {
        let (signals, device) = (self.signals?, (offset / PAGE) as usize);
        let causes = signals.causes.get(device)?;
        match (offset % PAGE, stored.map(|value| value as u32)) {
            (QUEUE_NOTIFY, Some(_)) => {
                if signals.notified.fetch_or(1 << device, AcqRel) == 0 {
                    (self.machine).notify_soon(self.back_ends[BackEndId::GATE].channel);
                }
            }
            (INTERRUPT_STATUS, None) => return Some(causes.load(Acquire).into()),
            (INTERRUPT_ACK, Some(bits)) if causes.fetch_and(!bits, AcqRel) & !bits == 0 => {
                self.set_shared_line(device, false);
            }
            (INTERRUPT_ACK, Some(_)) => {}
            _ => return None,
        }
        Some(0)
    }

    /// Brings the lines that the gate has changed up to date, for a guest that runs.
    pub(crate) fn hear_gate(&mut self) {
        let Some(signals) = self.signals else { return };
        for device in Bits(signals.changed.swap(0, AcqRel).into()) {
            let is_high = (signals.causes.get(device)).is_some_and(|it| it.load(Acquire) != 0);
            self.set_shared_line(device, is_high && !self.running.is_empty());
        }
    }

    fn set_shared_line(&mut self, device: usize, is_high: bool) {
        if let Some(&line @ 1..) = self.table.config.gate.lines.get(device) {
            _ = (self.controller).set_level(&mut self.machine, VirtIrq(line), is_high);
        }
    }
}

//! Doorbells, which a VMM must not be able to fake, nor a neighbour to wake this core with.
//!
//! The [gates](septum_protocols::doorbell) of a doorbell are open only while a ring would make its
//! line pending. Whatever changes that, or lets the guest see a ring, first tends the doorbell.

use septum_protocols::doorbell::Wanted;
use septum_protocols::id::Set;
use septum_protocols::status::Alarm;

use super::state::Partition;
use crate::controller::Controller;
use crate::devices::windows::DoorbellModel;
use crate::devices::{pl061, sifive_gpio};
use crate::host::Host;
use crate::ids::{ChannelId, DoorbellId};

/// Why a doorbell is tended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// It has been rung, or its line may have become ready for a ring.
    Change,
    /// The guest is about to read or clear its state, which must show every ring so far.
    Look,
}

impl<M: Host, C: Controller<M>> Partition<'_, M, C> {
    /// Other PDs have notified. Health does when an interval has run out.
    pub(crate) fn hear_rings(&mut self, channels: Set<ChannelId>) {
        let is_alarm = channels.contains(ChannelId::HEALTH);
        for id in self.doorbells.used {
            let bell = &mut self.doorbells.each[id].bell;
            if bell.hear(channels.bits()) || (is_alarm && bell.due().is_some()) {
                self.tend(id, Occasion::Change);
            }
        }
    }

    /// A ring has passed the gate along a route, which could not list it.
    pub fn take_over_ring(&mut self, id: DoorbellId) {
        if self.doorbells.used.contains(id) {
            (self.controller).ring(&mut self.machine, self.doorbells.each[id].irq);
        }
    }

    /// Their lines have changed.
    pub(super) fn tend_doorbells(&mut self) {
        (self.doorbells.used).for_each(|id| self.tend(id, Occasion::Change));
    }

    /// Makes every ring so far show in its line.
    pub(super) fn show_rings(&mut self) {
        (self.doorbells.used).for_each(|id| self.tend(id, Occasion::Look));
    }

    /// Passes on the rings that are due, and leaves the gates open or shut as now suits.
    fn tend(&mut self, id: DoorbellId, occasion: Occasion) {
        // The gates open first: a ring then either shows here, or brings a notification.
        let wanted = self.listen(id);
        if wanted == Wanted::Nothing && occasion == Occasion::Change {
            return;
        }
        let doorbell = &mut self.doorbells.each[id];
        if doorbell.bell.take_due(|| self.machine.now()) != 0 {
            if doorbell.registers.hear() {
                self.controller.ring(&mut self.machine, doorbell.irq);
            }
            self.listen(id);
        } else if let Some(due) = doorbell.bell.due().filter(|_| wanted != Wanted::Nothing) {
            (doorbell.bell).listen(&self.doorbells.inward, Wanted::Nothing);
            if Alarm(&self.status.alarm).set(self.doorbells.spacing.round(due)) {
                self.notify_health();
            }
        }
    }

    /// Opens the gates for the rings that would change anything that the guest does not have to
    /// ask for, and returns which those are.
    fn listen(&mut self, id: DoorbellId) -> Wanted {
        let doorbell = &mut self.doorbells.each[id];
        let wanted = (doorbell.registers).wanted(self.controller.wanted_by(doorbell.irq));
        doorbell.bell.listen(&self.doorbells.inward, wanted);
        if doorbell.bell.take_delivered() {
            doorbell.registers.hear();
        }
        wanted
    }

    /// Leaves a ring for the other members, and notifies those that want it.
    fn ring(&mut self, id: DoorbellId) {
        let is_pending = |channel| {
            ChannelId::new(channel as u64).is_some_and(|it| self.machine.is_doorbell_pending(it))
        };
        let members = self.doorbells.each[id].rings.bits();
        let woken = Set::from_bits(self.doorbells.outward.ring(members, is_pending));
        woken.for_each(|channel| self.machine.notify_soon(channel));
    }

    /// Stores a value, or loads.
    pub(super) fn access_doorbell(
        &mut self,
        id: DoorbellId,
        model: DoorbellModel,
        offset: u64,
        stored: Option<u64>,
    ) -> u64 {
        let rings = match model {
            DoorbellModel::SifiveGpio => sifive_gpio::rings,
            #[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
            DoorbellModel::DesignwareGpio => {
                match crate::devices::designware_gpio::as_pl061(offset) {
                    Some(offset) => return self.access_pl061(id, offset, stored),
                    None => crate::devices::designware_gpio::rings,
                }
            }
            DoorbellModel::Pl061 if offset < pl061::DATA_END => pl061::rings,
            DoorbellModel::Pl061 => return self.access_pl061(id, offset, stored),
        };
        if stored.is_some_and(|value| rings(offset, value)) {
            self.ring(id);
        }
        0
    }

    fn access_pl061(&mut self, id: DoorbellId, offset: u64, stored: Option<u64>) -> u64 {
        self.tend(id, Occasion::Look);
        let doorbell = &mut self.doorbells.each[id];
        let Some(value) = stored else {
            return doorbell.registers.read(offset).into();
        };
        if doorbell.registers.write(offset, value as u8) {
            self.controller.ring(&mut self.machine, doorbell.irq);
        }
        self.tend(id, Occasion::Change);
        0
    }
}

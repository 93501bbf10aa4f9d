//! Lines that come and go with an attached device. The kernel knows only the board's numbers, so it
//! neither routes these nor masks by them.

use septum_protocols::irq::VirtIrq;

use super::hardware::Hardware;
use super::line::{Line, LineId};
use super::state::Vgic;
use crate::ids::LOCAL;
use crate::table::Spi;

impl Vgic {
    pub(super) fn add_attached(
        &mut self,
        hardware: &mut impl Hardware,
        spi: Spi,
        priority: u8,
    ) -> Option<()> {
        let free = self.slots.others().next();
        let id = self.add_spi(free.filter(|_| !self.owned.contains(spi.irq))?, spi);
        self.ever_attached.set(spi.irq, true);
        self.update(hardware, id, |line| line.priority = priority >> 3);
        // This also enables the physical line.
        hardware.set_trigger(self.lines[id].channel()?, spi.is_edge);
        Some(())
    }

    pub(super) fn remove_attached(&mut self, hardware: &mut impl Hardware, irq: VirtIrq) {
        let Some(slot) = self.slot_of(irq) else {
            return;
        };
        let id = LineId::shared(slot);
        self.deactivate(hardware, LOCAL, irq);
        if let Some(channel) = self.lines[id].channel() {
            self.channels.remove(channel);
        }
        self.enables.set(&self.lines[id], false);
        self.update(hardware, id, |line| *line = Line::VACANT);
        self.slots.set(slot, false);
        self.name_slot(irq, None);
    }
}

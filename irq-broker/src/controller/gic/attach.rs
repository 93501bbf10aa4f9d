//! Lines that come and go with an attached device. The kernel knows only the board's numbers, so it
//! neither routes these nor masks by them.

use septum_protocols::irq::VirtIrq;

use super::hardware::Hardware;
use super::line::{Line, LineId};
use super::state::Vgic;
use crate::ids::LOCAL;
use crate::table::Spi;

impl Vgic {
    /// Adds a device's line, unless the guest has one of that number or no room. The line is as at
    /// power-on, apart from its priority, so the guest has yet to enable it.
    pub fn adopt(&mut self, hardware: &mut impl Hardware, spi: Spi, priority: u8) -> Option<()> {
        let free = self.slots.others().next();
        let id = self.add_spi(free.filter(|_| !self.owned.contains(spi.irq))?, spi);
        self.ever_attached.set(spi.irq, true);
        self.update(hardware, id, |line| line.priority = priority >> 3);
        // This also enables the physical line.
        hardware.set_trigger(self.lines[id].channel()?, spi.is_edge);
        Some(())
    }

    /// Removes an adopted line from wherever it is: pending, recorded, listed or active.
    pub fn disown(&mut self, hardware: &mut impl Hardware, irq: VirtIrq) {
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

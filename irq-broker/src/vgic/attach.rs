//! Lines that come and go with an attached device.

use septum_protocols::config::{MAX_SPIS, Spi};

use super::Vgic;
use super::line::{Line, LineId, NOWHERE, flag};
use crate::machine::Interrupts;

/// The identifier in a place that has no line. No distributor reports that many.
const VACANT: u16 = 1023;

impl Vgic {
    /// Makes the board's line `spi` the guest's SPI `intid`, unless it has one of that number. The
    /// line is as at power-on, apart from its priority, so the guest has yet to enable it.
    pub fn adopt(
        &mut self,
        hardware: &mut impl Interrupts,
        spi: &Spi,
        intid: u16,
        priority: u8,
    ) -> Option<LineId> {
        let is_free =
            |&at: &usize| at >= self.spis || self.line(LineId::shared(at)).intid == VACANT;
        let position = (0..MAX_SPIS).find(is_free)?;
        if self.find(0, intid).is_some() {
            return None;
        }
        let mut line = Line {
            intid,
            channel: spi.channel,
            flags: flag::PHYSICAL,
            ..Line::default()
        };
        line.set(flag::ALWAYS_EDGE, spi.edge != 0);
        line.set(flag::FAST, spi.fast != 0);
        let id = LineId::shared(position);
        *self.line_mut(id) = Line {
            priority: priority >> 3,
            attached: true,
            ..self.at_power_on(&line)
        };
        self.spis = self.spis.max(position + 1);
        self.positions[usize::from(intid % 1024)] = position as u8 + 1;
        self.owned[usize::from(intid / 32 % 32)] |= 1 << (intid % 32);
        self.file(hardware, id);
        // This also enables the physical line.
        hardware.set_trigger(spi.channel, spi.edge != 0);
        Some(id)
    }

    /// Removes an adopted line from wherever it is: pending, recorded, listed or active.
    pub fn disown(&mut self, hardware: &mut impl Interrupts, intid: u16) {
        let Some(id) = self.find(0, intid) else {
            return;
        };
        self.deactivate(hardware, id);
        self.update(hardware, id, |line| {
            *line = Line {
                intid: VACANT,
                target: NOWHERE,
                ..Line::default()
            };
        });
        self.positions[usize::from(intid % 1024)] = 0;
        self.owned[usize::from(intid / 32 % 32)] &= !(1 << (intid % 32));
    }

    /// The priority of an SPI, as `GICD_IPRIORITYR` reads.
    pub fn priority(&self, intid: u16) -> u8 {
        self.find(0, intid)
            .map_or(0, |id| self.line(id).priority << 3)
    }
}

//! Devices that the guest attaches and detaches, and the numbers that it gives their interrupts.

use septum_gic::intid::FIRST_SPI;
use septum_protocols::Bits;
use septum_protocols::calls::Error;
use septum_protocols::config::{Attachable, MAX_ATTACHABLE, MAX_FUNCTIONS, Spi};

use super::Broker;
use crate::machine::Machine;

/// What the guest holds.
#[derive(Debug, Default)]
pub struct Attachments {
    /// The attached devices, as bits.
    pub devices: u64,
    /// By device and function: the guest's number for the interrupt, if it has registered it.
    pub lines: [[Option<u16>; MAX_FUNCTIONS]; MAX_ATTACHABLE],
    /// The numbers that it has ever registered, as bits.
    ever: [u64; 16],
}

impl Attachments {
    /// Whether the VMM may once have been offered this line, which a detach can overtake.
    pub fn was_registered(&self, intid: u16) -> bool {
        self.ever[usize::from(intid / 64 % 16)] >> (intid % 64) & 1 != 0
    }
}

impl<'a, M: Machine> Broker<'a, M> {
    /// The device that the guest calls `number`, and its position.
    pub(super) fn attachable(&self, number: u64) -> Result<(usize, &'a Attachable), Error> {
        let at = usize::try_from(number).map_err(|_| Error::InvalidParameter)?;
        let device = self.pages.config.attachable.get(at);
        let device = device.filter(|device| device.channel != 0);
        Ok((at, device.ok_or(Error::InvalidParameter)?))
    }

    fn attached(&self, number: u64) -> Result<(usize, &'a Attachable), Error> {
        let (at, device) = self.attachable(number)?;
        let is_held = self.calls.attachments.devices >> at & 1 != 0;
        is_held.then_some((at, device)).ok_or(Error::NotAttached)
    }

    pub(super) fn attach(&mut self, number: u64) -> Result<(), Error> {
        let (at, device) = self.attachable(number)?;
        if !self.machine.attach(device) {
            return Err(Error::Busy);
        }
        self.calls.attachments.devices |= 1 << at;
        Ok(())
    }

    /// The guest chooses the number and the priority. The board file says which line is meant.
    pub(super) fn register(
        &mut self,
        number: u64,
        function: u64,
        intid: u64,
        priority: u64,
    ) -> Result<(), Error> {
        let (at, device) = self.attached(number)?;
        let function = usize::try_from(function).unwrap_or(usize::MAX);
        let spi = device.lines.get(function).filter(|spi| spi.source != 0);
        let spis = FIRST_SPI.into()..self.pages.config.gic_lines;
        let (Some(spi), true, Ok(priority)) = (spi, spis.contains(&intid), priority.try_into())
        else {
            return Err(Error::InvalidParameter);
        };
        let (held, intid) = (&mut self.calls.attachments, intid as u16);
        let registered = &mut held.lines[at % MAX_ATTACHABLE][function % MAX_FUNCTIONS];
        if registered.is_some() {
            return Err(Error::InUse);
        }
        let line = self.gic.adopt(&mut self.machine, spi, intid, priority);
        self.lines_by_channel[usize::from(spi.channel % 64)] = line.ok_or(Error::InUse)?;
        self.device_channels |= channel_bit(spi);
        *registered = Some(intid);
        held.ever[usize::from(intid / 64 % 16)] |= 1 << (intid % 64);
        Ok(())
    }

    pub(super) fn detach(&mut self, number: u64) -> Result<(), Error> {
        let (at, device) = self.attached(number)?;
        // The lines go first: ending one acknowledges it, which only its owner may do.
        let lines = core::mem::take(&mut self.calls.attachments.lines[at % MAX_ATTACHABLE]);
        for (spi, intid) in device.lines.iter().zip(lines) {
            if let Some(intid) = intid {
                self.gic.disown(&mut self.machine, intid);
                self.device_channels &= !channel_bit(spi);
            }
        }
        self.machine.detach(device);
        self.calls.attachments.devices &= !(1 << at);
        Ok(())
    }

    pub(super) fn detach_all(&mut self) {
        for number in Bits(self.calls.attachments.devices) {
            // It fails only for a device that is not attached.
            let _ = self.detach(number as u64);
        }
    }
}

fn channel_bit(spi: &Spi) -> u64 {
    1 << (spi.channel % 64)
}

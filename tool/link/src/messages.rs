//! The tables of a GICv3's ITS.

use std::ops::Range;

use septum_protocols::boot::{self, Sender};
use zerocopy::FromZeros;

use crate::memory::{Full, Memory};

/// Enabled, and less urgent than the kernel's own lines.
const SETTING: u8 = 0x20 | 0b11;
/// The largest entry in a table of devices.
const DEVICE_ENTRY: u64 = 32;

/// An ITS that the system uses.
#[derive(Clone, Debug, PartialEq)]
pub struct Its {
    /// Its control frame.
    pub registers: Range<u64>,
    /// Who may raise which lines: at most 32, with numbers below 32,768.
    pub senders: Vec<Sender>,
}

impl Its {
    /// Makes its tables, for so many cores. The address of its registers is left to the caller.
    pub(crate) fn lay_out(&self, cores: usize, memory: &mut Memory) -> Result<boot::Its, Full> {
        const BLOCK: u64 = boot::Its::BLOCK;
        let mut settings = Vec::new();
        for (number, sender) in self.senders.iter().enumerate() {
            let [first, end] = [sender.first, sender.end]
                .map(|line| (boot::Its::lpi(number, line) - boot::Its::FIRST_LPI) as usize);
            settings.resize(first, 0);
            settings.resize(end, SETTING);
        }
        let highest = self.senders.iter().map(|it| it.device).max().unwrap_or(0);
        let devices_size = ((u64::from(highest) + 1) * DEVICE_ENTRY).next_multiple_of(BLOCK);
        let settings = memory.allocate(BLOCK, BLOCK, &settings)?;
        let mut zeros = |size: u64| memory.allocate(size, BLOCK, &[]);
        let mut tables = boot::Its {
            settings,
            queue: zeros(septum_protocols::PAGE)?,
            collections: zeros(BLOCK)?,
            pending: zeros(cores as u64 * BLOCK)?,
            events: zeros(self.senders.len() as u64 * boot::Its::EVENTS_SIZE)?,
            devices: zeros(devices_size)?,
            devices_size,
            ..FromZeros::new_zeroed()
        };
        tables.senders[..self.senders.len()].copy_from_slice(&self.senders);
        Ok(tables)
    }
}

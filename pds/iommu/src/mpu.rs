//! The PolarFire SoC's memory protection units: one for each master, whose number is its stream.
//! They check addresses, and do not translate them. Names are those of Microchip's `mss_mpu.h`.

use septum_protocols::iommu::Mpus;
use septum_protocols::iommu::wiring::REGISTERS;

use crate::driver::{Access, Bus, Driver, Fault, Flaw};

const UNIT_SIZE: u64 = 0x100;
const STATUS: u64 = 0x80;
const STATUS_ADDRESS: u64 = (1 << 38) - 1;
const STATUS_WRITE: u64 = 1 << 38;

// The offsets of `MPU_VIOLATION_INTEN_CR` and `MAINTENANCE_INTEN_CR` from `MPU_VIOLATION_SR`.
const ENABLES: u64 = 0x04;
const MAINTENANCE_ENABLES: u64 = 0x50;
const MAINTENANCE_MPU: u32 = 1 << 1;

// In an entry's `MODE`.
const READ: u64 = 1 << 56;
const WRITE: u64 = 1 << 57;
const NAPOT: u64 = 3 << 59;

/// The entry that grants `size` bytes from `base`: a power of two from 4 KiB up, and a multiple of it.
pub const fn entry(base: u64, size: u64, writable: bool) -> u64 {
    (base | (size / 2 - 1)) >> 2 | NAPOT | READ | if writable { WRITE } else { 0 }
}

/// The driver.
#[derive(Debug)]
pub struct Mpu<'a> {
    table: &'a Mpus,
    /// The master whose violation was taken last.
    last: u32,
    /// The masters whose violations interrupt, as bits. One that is blocked could do so for ever.
    watched: u32,
}

impl<'a> Mpu<'a> {
    /// A driver for these units.
    pub fn new(table: &'a Mpus) -> Self {
        Self {
            table,
            last: 0,
            watched: 0,
        }
    }

    /// Leaves a master with these entries and no others.
    fn program(&self, bus: &mut dyn Bus, master: usize, entries: &[u64]) -> Result<(), Flaw> {
        let count = self.table.counts.get(master).ok_or(Flaw::TooSmall)?;
        let mut outcome = Ok(());
        for index in 0..usize::from(*count) {
            let register = REGISTERS + master as u64 * UNIT_SIZE + 8 * index as u64;
            let value = entries.get(index).copied().unwrap_or(0);
            bus.write_wide(register, value);
            // One that firmware has locked stays on.
            if value == 0 && bus.read_wide(register) & NAPOT != 0 {
                outcome = Err(Flaw::Locked);
            }
        }
        outcome
    }
}

impl Driver for Mpu<'_> {
    fn start(&mut self, bus: &mut dyn Bus) -> Result<(), Flaw> {
        let masters = 0..self.table.counts.len();
        let failures = masters.filter(|&master| self.program(bus, master, &[]).is_err());
        let failures = failures.count();
        let earlier = bus.read(self.table.violations);
        bus.write(self.table.violations, earlier);
        bus.write(self.table.violations + ENABLES, 0);
        let others = bus.read(self.table.violations + MAINTENANCE_ENABLES);
        bus.write(
            self.table.violations + MAINTENANCE_ENABLES,
            others | MAINTENANCE_MPU,
        );
        (failures == 0).then_some(()).ok_or(Flaw::Locked)
    }

    fn connect(
        &mut self,
        bus: &mut dyn Bus,
        _: usize,
        stream: u32,
        access: Access,
    ) -> Result<(), Flaw> {
        self.watched =
            self.watched & !(1 << stream) | u32::from(access != Access::Blocked) << stream;
        bus.write(self.table.violations + ENABLES, self.watched);
        if access == Access::Blocked {
            return self.program(bus, stream as usize, &[]);
        }
        // What it tried while it was blocked is not its new owner's doing.
        bus.write(self.table.violations, 1 << stream);
        let entries: &[u64] = match access {
            Access::Translated { partition, .. } => &self.table.entries[partition],
            _ => &[entry(0, 1 << 38, true)],
        };
        self.program(bus, stream as usize, entries)
    }

    /// Only the monitor core can be interrupted by a violation. Boot firmware may keep that core, so
    /// this is called at each of health's polls too.
    fn fault(&mut self, bus: &mut dyn Bus) -> Option<Fault> {
        // In turn, so that a master which never stops cannot hide another.
        let violators = bus.read(self.table.violations);
        let mut masters = (1..=16).map(|step| (self.last + step) % 16);
        let stream = masters.find(|master| violators >> master & 1 != 0)?;
        self.last = stream;
        let status = bus.read_wide(REGISTERS + u64::from(stream) * UNIT_SIZE + STATUS);
        bus.write(self.table.violations, 1 << stream);
        Some(Fault {
            stream,
            address: status & STATUS_ADDRESS,
            write: status & STATUS_WRITE != 0,
        })
    }
}

//! The guest's memory and devices.

use core::sync::atomic::Ordering::Relaxed;

use septum_irq_broker::table::{RamRange, Table};
use septum_protocols::config::QuiesceWrite;
use septum_protocols::operation::Boot;
use septum_protocols::status::Status;
use septum_protocols::wiring::broker as wiring;
use septum_runtime::memory::{self, PdAddress, Region, Register};

use crate::dma;

/// A guest's table and RAM. Holding one proves that each [`QuiesceWrite`] there names a register.
#[derive(Clone, Copy)]
pub struct Guest {
    pub table: Table<'static>,
    pub ram: Region,
}

impl Guest {
    pub fn check(table: Table<'static>) -> Option<Self> {
        let size = (table.banks()).try_fold(0, |size, bank| bank.size.checked_add(size))?;
        let ram = Region::new(PdAddress(wiring::GUEST_RAM), size)?;
        let resets = (table.config.attachable.iter()).flat_map(|device| used(&device.reset));
        let mut writes = used(&table.config.quiesce).chain(resets);
        (writes.all(|write| register_of(write).is_some())).then_some(Self { table, ram })
    }

    /// Where the broker has some bytes of the RAM.
    pub fn bytes(&self, range: RamRange) -> Option<Region> {
        self.ram.part(range.offset(), range.size())
    }

    /// How the images in a slot are loaded.
    pub fn boot(&self, slot: u8) -> Option<Boot> {
        let config = self.table.config;
        match slot {
            0 => Some(Boot {
                entry: config.entry,
                device_tree: config.device_tree,
                segments: config.segments,
            }),
            _ => images(slot)?.read(0),
        }
    }

    /// Zeroes the RAM, copies a slot's images in, and only then lets the devices reach it. With
    /// `clear="false"` the first life goes without the zeros.
    pub fn load(&self, slot: u8) -> Option<Boot> {
        let boot = self.boot(slot)?;
        let status: &Status = memory::atomics(PdAddress(wiring::STATUS));
        if self.table.config.keeps_ram == 0 || status.starts.load(Relaxed) != 0 {
            self.ram.zero()?;
        }
        for segment in boot.segments.iter().filter(|it| it.size != 0) {
            let image = images(slot)?.part(segment.source, segment.size)?;
            image.copy_to(self.ram, segment.destination)?;
        }
        // If that fails, health hears of it and stops the guest.
        dma::call(self.table.config, dma::Label::Open, dma::FIXED);
        Some(boot)
    }

    /// Copies the RAM to the dump.
    pub fn dump(&self) -> Option<()> {
        // The guest may have written it past lines that the broker's side has cached.
        self.ram.write_back();
        let dump = Region::new(PdAddress(wiring::DUMP), wiring::DUMP - wiring::GUEST_RAM)?;
        self.ram.copy_to(dump, 0)
    }

    /// Puts the devices that the guest has for good to rest, and cuts them off.
    pub fn quiesce(&self) {
        write_all(&self.table.config.quiesce);
        dma::call(self.table.config, dma::Label::Close, dma::FIXED);
    }
}

fn images(slot: u8) -> Option<Region> {
    let start = wiring::IMAGES + u64::from(slot) * wiring::SLOT_STRIDE;
    Region::new(PdAddress(start), wiring::SLOT_STRIDE)
}

/// Makes the writes that put devices to rest.
pub fn write_all(writes: &[QuiesceWrite]) {
    for write in used(writes) {
        if let Some(register) = register_of(write) {
            register.write(write.value as u32);
        }
    }
}

fn used(writes: &[QuiesceWrite]) -> impl Iterator<Item = &QuiesceWrite> {
    writes.iter().take_while(|write| write.address != 0)
}

fn register_of(write: &QuiesceWrite) -> Option<Register> {
    Register::within(Region::new(PdAddress(write.address), 4)?, 0)
}

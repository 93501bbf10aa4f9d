//! What every driver has: registers, memory that its device can reach, and a clock.

use septum_back_ends::link::Regions;
use septum_back_ends::pd;
use septum_protocols::driver::{CAPACITY, DATA_SIZE, DMA, REGISTERS, RINGS_SIZE, Table};
use septum_protocols::virtio::Memory;
use septum_runtime::memory::{self, PdAddress, Region};

static TABLE: memory::Table<Table> = memory::Table::config();

pub fn table() -> &'static Table {
    TABLE.get()
}

/// Registers of the device.
#[derive(Clone, Copy)]
pub struct Registers(pub Region);

impl Registers {
    /// Those from an offset in its first page on.
    pub fn at(offset: u64) -> Self {
        let all = Region::new(PdAddress(REGISTERS + offset), DMA - REGISTERS - offset);
        Self(all.expect("no such registers"))
    }

    pub fn after(self, offset: u64) -> Self {
        Self(self.0.part(offset, 0x1000).expect("no such registers"))
    }

    /// What the device has written to memory before is there afterwards.
    pub fn read(self, offset: u64) -> u32 {
        let value = self.0.load(offset).expect("no such register");
        settle();
        value
    }

    /// The device finds in memory what has been written there before.
    pub fn write(self, offset: u64, value: u32) {
        settle();
        self.0.store(offset, value).expect("no such register");
    }
}

/// Waits for all earlier accesses, to memory and to registers.
pub fn settle() {
    Dma::new(0, 0).bytes.write_back();
}

/// Memory that the device can reach.
#[derive(Clone, Copy)]
pub struct Dma {
    pub bytes: Region,
    /// Where the device sees it.
    pub address: u64,
}

impl Dma {
    fn new(offset: u64, size: u64) -> Self {
        Self {
            bytes: Region::new(PdAddress(DMA + offset), size).expect("no such memory"),
            address: table().dma + offset,
        }
    }

    /// The data of a link. It is cached, and the device need not see the caches: it must be
    /// [written back](Region::write_back) before the device has it, and again if that has written it.
    pub fn data(link: usize) -> Self {
        Self::new(link as u64 * DATA_SIZE, DATA_SIZE)
    }

    /// The driver's own, zeroed. It is cached only if the device sees the caches.
    pub fn rings() -> Self {
        let rings = Self::new(u64::from(table().links) * DATA_SIZE, RINGS_SIZE);
        (0..RINGS_SIZE / 8).for_each(|at| _ = rings.bytes.store(8 * at, 0u64));
        rings
    }

    pub fn part(self, offset: u64, size: u64) -> Option<Self> {
        Some(Self {
            bytes: self.bytes.part(offset, size)?,
            address: self.address + offset,
        })
    }
}

/// The regions of a link.
pub fn link(number: usize) -> Regions<Region> {
    Regions {
        data: Dma::data(number).bytes,
        ..pd::link(number, CAPACITY, 0)
    }
}

/// Tries for up to so many microseconds.
pub fn poll<T>(patience: u64, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = pd::now() + patience;
    loop {
        // The clock is read first, so a driver that was held up still gets one more attempt.
        let is_late = pd::now() >= deadline;
        let result = attempt();
        if result.is_some() || is_late {
            return result;
        }
        // The wait has an end, so it is no stall.
        pd::beat();
        septum_runtime::time::pause();
    }
}

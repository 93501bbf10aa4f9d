//! The guest's memory and devices.

use septum_protocols::config::{self, QuiesceWrite};
use septum_protocols::wiring::broker as wiring;
use septum_runtime::memory::{self, Register};

use crate::dma;

/// Zeroes the guest's RAM, copies its images in, and only then lets its devices reach it.
pub fn load(config: &config::Broker) {
    memory::zero(wiring::GUEST_RAM, config.ram.size);
    for segment in config.segments.iter().filter(|segment| segment.size != 0) {
        let (from, to) = (
            wiring::IMAGES + segment.source,
            wiring::GUEST_RAM + segment.destination,
        );
        memory::copy(from, to, segment.size);
    }
    // If that fails, health hears of it and stops the guest.
    dma::call(dma::OPEN, dma::FIXED);
}

/// Puts the devices that the guest has for good to rest, and cuts them off.
pub fn quiesce(config: &config::Broker) {
    write_all(&config.quiesce);
    dma::call(dma::CLOSE, dma::FIXED);
}

/// Makes the writes that put devices to rest.
pub fn write_all(writes: &[QuiesceWrite]) {
    for write in writes.iter().take_while(|write| write.address != 0) {
        Register::at(write.address).write(write.value as u32);
    }
}

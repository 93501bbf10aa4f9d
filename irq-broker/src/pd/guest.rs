//! The guest's memory and devices.

use septum_protocols::config::{self, QuiesceWrite};
use septum_protocols::wiring::broker as wiring;
use septum_runtime::memory::{self, Register};

/// Zeroes the guest's RAM, and copies its images in.
pub fn load(config: &config::Broker) {
    memory::zero(wiring::GUEST_RAM, config.ram.size);
    for segment in config.segments.iter().filter(|segment| segment.size != 0) {
        let (from, to) = (
            wiring::IMAGES + segment.source,
            wiring::GUEST_RAM + segment.destination,
        );
        memory::copy(from, to, segment.size);
    }
}

/// Makes the writes that put devices to rest.
pub fn write_all(writes: &[QuiesceWrite]) {
    for write in writes.iter().take_while(|write| write.address != 0) {
        Register::at(write.address).write(write.value as u32);
    }
}

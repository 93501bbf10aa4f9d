//! The effects of the guest's own calls.

use septum_irq_broker::broker::Services;
use septum_protocols::attestation::{Evidence, FromAttest, Measured, Report, ToAttest};
use septum_protocols::boot::device;
use septum_protocols::config::{self, Attachable};
use septum_protocols::sel4::error;
use septum_protocols::wiring::{CONFIG, attest, broker as wiring};
use septum_runtime::memory;
use septum_runtime::{Channel, Message};
use sha2::{Digest, Sha256};

use crate::kernel::Kernel;
use crate::{dma, guest};

fn invoke(device: &Attachable, label: u64) -> bool {
    let reply = Channel::new(device.channel as usize).pp_call(Message::new(label, &[]));
    reply.label() == error::NONE
}

impl<const EXTENSIONS: bool> Services for Kernel<EXTENSIONS> {
    fn attach(&mut self, device: &Attachable) -> bool {
        // An owner closes a device after releasing it, so one that opens is free.
        (device.dma == 0 || dma::call(dma::OPEN, device.dma)) && invoke(device, device::ATTACH)
    }

    fn detach(&mut self, device: &Attachable) {
        if invoke(device, device::WITHDRAW) {
            guest::write_all(&device.reset);
            invoke(device, device::RELEASE);
        }
        if device.dma != 0 {
            dma::call(dma::CLOSE, device.dma);
        }
    }

    fn firmware(&mut self, [x0, x1, x2, x3]: [u64; 4]) -> [u64; 2] {
        let [x0, x1, ..] = septum_runtime::firmware_results([x0, x1, x2, x3, 0, 0, 0, 0]);
        [x0, x1]
    }

    fn measure(&mut self) -> Measured {
        let config: &config::Broker = memory::config();
        let image = |part: usize| {
            let mut hash = Sha256::new();
            for segment in config.segments.iter().filter(|s| s.part == part as u64) {
                let address = wiring::GUEST_RAM + segment.destination;
                hash.update(memory::shared_slice::<u8>(address, segment.size as usize));
            }
            hash.finalize().into()
        };
        let table = memory::shared_slice::<u8>(CONFIG, size_of::<config::Broker>());
        Measured {
            images: core::array::from_fn(image),
            table: Sha256::digest(table).into(),
        }
    }

    fn submit(&mut self, serial: u64, evidence: &Evidence) {
        memory::shared::<ToAttest>(attest::TO_ATTEST).post(serial, evidence);
    }

    fn collect(&mut self, serial: u64, offset: u64) -> bool {
        let is_ready = memory::shared::<FromAttest>(attest::FROM_ATTEST).serial() == serial;
        if is_ready {
            let size = size_of::<Report>() as u64;
            // A stale line would be written back whole, over what an uncached guest has stored.
            memory::write_back(wiring::GUEST_RAM + offset, size);
            memory::copy(attest::FROM_ATTEST, wiring::GUEST_RAM + offset, size);
        }
        is_ready
    }
}

//! A partition's VMM, as a PD.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_protocols::wiring::vmm as wiring;
use septum_protocols::{config, iommu};
use septum_runtime::memory::PdAddress;
use septum_runtime::{Channel, ChannelSet, Handler, Message, memory, protection_domain};
use septum_vmm::Vmm;

const BROKER: Channel = Channel::new(wiring::BROKER);
const CONSOLE: Channel = Channel::new(wiring::CONSOLE);
const IOMMU: Channel = Channel::new(wiring::IOMMU);

static TABLE: memory::Table<config::Vmm> = memory::Table::config();

protection_domain!(init);

struct Pd(Vmm<'static>);

fn init() -> Pd {
    let config = TABLE.get();
    let terminal = (config.has_console != 0).then(|| memory::atomics(PdAddress(wiring::TERMINAL)));
    let (to_vmm, from_vmm) = (
        memory::atomics(PdAddress(wiring::TO_VMM)),
        memory::atomics(PdAddress(wiring::FROM_VMM)),
    );
    let mut vmm = Vmm::new(config, to_vmm, from_vmm, terminal);
    if config.pci.size != 0 {
        vmm.plug_in(memory::atomics(PdAddress(iommu::wiring::HEADERS)));
        vmm.pass_on_signalling(|slot, wanted| {
            _ = IOMMU.pp_call(Message::new(
                0,
                &[slot as u64, zerocopy::transmute!(wanted)],
            ));
        });
    }
    Pd(vmm)
}

impl Pd {
    #[cold] // For the target for `checked` latency.
    fn serve(&mut self) {
        // The broker's notification may have come with the console's.
        self.0.inject();
        if self.0.serve_exits() {
            CONSOLE.notify();
        }
    }
}

impl Handler for Pd {
    fn notified(&mut self, channels: ChannelSet) {
        if channels.contains(CONSOLE) || self.0.inject() {
            self.serve();
        }
    }

    fn take_deferred_notify(&mut self) -> Option<Channel> {
        core::mem::take(&mut self.0.has_requests).then_some(BROKER)
    }
}

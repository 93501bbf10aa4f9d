//! Taking an attachable device from the kernel, and giving it back.

use septum_irq_broker::ids::AttachableId;
use septum_protocols::boot::device;
use septum_protocols::config::Broker;
use septum_runtime::{Channel, Message};

use crate::{dma, guest};

/// Invokes a device's capability, and says whether that succeeded.
pub fn invoke(config: &Broker, id: AttachableId, label: u64) -> bool {
    let channel = Channel::new(config.attachable[id].channel as usize);
    channel.pp_call(Message::new(label, &[])).label() == 0
}

/// Says whether the device was free.
pub fn take(config: &Broker, id: AttachableId) -> bool {
    // An owner closes a device after releasing it, so one that opens is free.
    let name = config.attachable[id].dma;
    (name == 0 || dma::call(config, dma::Label::Open, name)) && invoke(config, id, device::ATTACH)
}

/// Resets one that the guest no longer reaches, and leaves it to the next owner.
pub fn release(config: &Broker, id: AttachableId) {
    let device = &config.attachable[id];
    guest::write_all(&device.reset);
    invoke(config, id, device::RELEASE);
    if device.dma != 0 {
        dma::call(config, dma::Label::Close, device.dma);
    }
}

//! Calls to the `iommu` PD.

use septum_protocols::config;
use septum_runtime::{Channel, Message, memory};

pub use septum_protocols::calls::dma::{CLOSE, FIXED, OPEN};

/// Opens or closes the DMA of some devices. Says whether it is open, or needs no opening.
#[cold]
pub fn call(label: u64, which: u64) -> bool {
    let channel = memory::config::<config::Broker>().iommu as usize;
    channel == 0 || (Channel::new(channel).pp_call(Message::new(label, &[which]))).word(0) != 0
}

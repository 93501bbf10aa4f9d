//! A network card: virtio 1.2, section 5.1.

use super::device::{Device, Memory};
use super::queue::BUFFER;
use crate::tree::Tree;

const RECEIVE: usize = 0;
const TRANSMIT: usize = 1;
const HEADER: [u8; 12] = [0; 12];

static MEMORY: Memory<2> = Memory::new();

/// The guest's card in its first `<network>`.
pub struct Card {
    device: Device<2>,
    /// Its MAC address.
    pub address: [u8; 6],
}

impl Card {
    /// The size of a buffer for [`Self::receive`].
    pub const BUFFER: usize = BUFFER;

    /// Starts it. Only the first call can succeed.
    pub fn find(tree: Tree) -> Option<Self> {
        const MAC: u32 = 1 << 5;
        let mut device = Device::open(tree, 1, MAC, &MEMORY)?;
        device.queues[RECEIVE].offer_all();
        let address = *device.address().to_le_bytes().first_chunk()?;
        Some(Self { device, address })
    }

    /// The line on which it interrupts.
    pub fn line(&self) -> u32 {
        self.device.line
    }

    /// Lowers that, and has it raised when a frame next comes or has gone. Call this when
    /// [`Self::receive`] has found none, and then try that once more.
    pub fn acknowledge(&self) {
        self.device.acknowledge();
    }

    /// The next frame that has come.
    pub fn receive<'a>(&mut self, buffer: &'a mut [u8; BUFFER]) -> Option<&'a [u8]> {
        let bytes = self.device.queues[RECEIVE].receive(buffer)?;
        Some(bytes.get(HEADER.len()..).unwrap_or_default())
    }

    /// Sends a frame, and says whether there was room for it.
    pub fn send(&mut self, frame: &[u8]) -> bool {
        self.device.queues[TRANSMIT].send(&HEADER, frame).is_some()
    }
}

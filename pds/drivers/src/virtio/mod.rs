//! A network card and a disk on PCI: virtio 1.2, sections 4.1, 5.1 and 5.2.

mod queue;
mod transport;

use septum_protocols::served::{BLOCK, FRAME};
use septum_protocols::virtio::Memory;

use self::queue::Queue;
use self::transport::Transport;
use crate::card::{Card, RING};
use crate::hardware::Dma;
use crate::medium::{Command, Medium};

const SECTORS: u64 = BLOCK / 512;
/// The size of a frame's header, which stays zero in those that are sent.
const HEADER: u32 = 12;

pub struct Net {
    transport: Transport,
    queues: [Queue; 2],
    /// All the frames of a direction share one header.
    headers: u64,
}

impl Net {
    /// With no control queue, nothing can make the card filter by address.
    pub fn open() -> Option<Self> {
        let (transport, _) = Transport::open(0)?;
        let rings = Dma::rings();
        let queue = |number| transport.queue(number, rings, 2 * RING as u16);
        let queues = [queue(0)?, queue(1)?];
        transport.start();
        Some(Self {
            transport,
            queues,
            headers: rings.address + 2 * Queue::SIZE,
        })
    }
}

impl Card for Net {
    fn acknowledge(&mut self) {
        self.transport.acknowledge();
    }

    fn offer(&mut self, buffer: u64) {
        self.queues[0].push([(self.headers, HEADER, true), (buffer, FRAME as u32, true)]);
    }

    fn received(&mut self) -> Option<u16> {
        Some(self.queues[0].pop()?.saturating_sub(HEADER) as u16)
    }

    fn send(&mut self, buffer: u64, length: u16) {
        let header = (self.headers + 64, HEADER, false);
        self.queues[1].push([header, (buffer, length.into(), false)]);
    }

    fn sent(&mut self) -> bool {
        self.queues[1].pop().is_some()
    }

    fn kick(&mut self) {
        self.queues.iter_mut().for_each(Queue::kick);
    }

    fn tick(&mut self) -> Option<()> {
        self.transport.is_sound().then_some(())
    }
}

pub struct Block {
    transport: Transport,
    queue: Queue,
    /// A request's header, and then its status.
    request: Dma,
    blocks: u64,
    has_cache: bool,
    /// Whether a flush has been asked for that has nothing to do.
    is_flushing: bool,
}

impl Block {
    pub fn open() -> Option<Self> {
        const FLUSH: u32 = 1 << 9;
        let (transport, features) = Transport::open(FLUSH)?;
        let rings = Dma::rings();
        let queue = transport.queue(0, rings, 4)?;
        transport.start();
        let [low, high] = [0, 4].map(|at| u64::from(transport.configuration.read(at)));
        Some(Self {
            transport,
            queue,
            request: rings.part(Queue::SIZE, 17)?,
            blocks: (high << 32 | low) / SECTORS,
            has_cache: features & FLUSH != 0,
            is_flushing: false,
        })
    }
}

impl Medium for Block {
    fn blocks(&self) -> u64 {
        self.blocks
    }

    fn start(&mut self, command: Command) {
        const FLUSH: u64 = 4;
        let Dma { bytes, address } = self.request;
        let (header, status) = ((address, 16, false), (address + 16, 1, true));
        bytes.store(16, u8::MAX);
        match command {
            Command::Move {
                is_write,
                block,
                address,
                size,
            } => {
                bytes.store(0, [is_write.into(), block * SECTORS]);
                (self.queue).push([header, (address, size, !is_write), status]);
            }
            Command::Flush if self.has_cache => {
                bytes.store(0, [FLUSH, 0]);
                self.queue.push([header, status]);
            }
            Command::Flush => self.is_flushing = true,
        }
        self.queue.kick();
    }

    fn outcome(&mut self) -> Option<bool> {
        self.transport.acknowledge();
        let status = self.queue.pop().map(|_| self.request.bytes.load(16));
        let is_flushed = core::mem::take(&mut self.is_flushing).then_some(true);
        is_flushed.or(status.map(|it| it == Some(0u8)))
    }
}

//! The switch's port to a network card.

use septum_protocols::served::FRAME;
use septum_protocols::virtio::Memory;

use crate::link::{Buffer, Buffers};

/// The two links to a card's driver.
pub struct Card<M> {
    incoming: Buffers<M>,
    outgoing: Buffers<M>,
}

impl<M: Memory> Card<M> {
    /// The first is for receiving.
    pub fn new(incoming: Buffers<M>, outgoing: Buffers<M>) -> Self {
        Self { incoming, outgoing }
    }

    /// The next frame that has come, if it is in the link's data, and its size. If none has, the driver
    /// will say when one does.
    pub(super) fn peek(&self) -> Option<(Option<M>, u32)> {
        let buffer = self.incoming.active.peek_or_listen()?;
        let length = u64::from(buffer.length).min(FRAME);
        let bytes = self.incoming.data.part(buffer.offset, length);
        Some((bytes, length as u32))
    }

    /// Gives that frame's buffer back.
    pub(super) fn release(&mut self) {
        if let Some(buffer) = self.incoming.active.pop() {
            self.incoming.free.push(Buffer::new(buffer.offset, 0));
        }
    }

    /// Sends a frame, if there is a buffer. If not, the driver will say when there is.
    pub(super) fn send(&mut self, frame: M, length: u32) -> Option<()> {
        let Buffers { free, active, data } = &mut self.outgoing;
        let buffer = free.peek_or_listen()?;
        let copied = (data.part(buffer.offset, FRAME)).and_then(|to| frame.copy_into(to));
        free.pop();
        active.push(Buffer::new(
            buffer.offset,
            copied.map_or(0, |()| length as u16),
        ));
        Some(())
    }

    pub(super) fn take_news(&mut self) -> [bool; 2] {
        [
            self.incoming.free.take_news(),
            self.outgoing.active.take_news(),
        ]
    }
}

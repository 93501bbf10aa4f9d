//! Moves frames between a network card and the switch.
//!
//! A buffer stays in the switch's queue while the card has it, so a restart loses none.

use heapless::Deque;
use septum_back_ends::link::{Buffer, Buffers};
use septum_protocols::driver::CAPACITY;
use septum_protocols::served::FRAME;
use septum_protocols::status::Lack;
use septum_runtime::memory::Region;

use crate::Driver;
use crate::hardware::{Dma, link};

/// The number of descriptors in each of a card's rings.
pub const RING: usize = CAPACITY as usize;
/// The sizes of the frames that are sent, with no checksum.
const SIZES: core::ops::RangeInclusive<u16> = 14..=1518;

/// A network card that takes every frame, whatever its address. It finishes with the buffers of each
/// direction in order, and never has more than a [`RING`] of them.
pub trait Card {
    /// Lowers its line.
    fn acknowledge(&mut self);
    /// Gives it an empty buffer.
    fn offer(&mut self, buffer: u64);
    /// The size of the frame in the oldest of those, if it has filled that. A bad frame has size 0.
    fn received(&mut self) -> Option<u16>;
    /// Gives it a frame.
    fn send(&mut self, buffer: u64, length: u16);
    /// Whether it has finished with the oldest of those.
    fn sent(&mut self) -> bool;
    /// Tells it of the buffers that it has been given.
    fn kick(&mut self);
    /// Looks after its link. Gives `None` if it needs a reset.
    fn tick(&mut self) -> Option<()> {
        Some(())
    }
}

/// For each buffer at the head of a queue: what the card has of it, if it was sound.
type Lent = Deque<Option<Dma>, RING>;

/// A card, and its two links.
pub struct Frames<C, F> {
    open: F,
    card: Option<C>,
    links: [Buffers<Region>; 2],
    lent: [Lent; 2],
}

impl<C: Card, F: Fn() -> Option<C>> Frames<C, F> {
    /// `open` resets the card.
    pub fn new(open: F) -> Self {
        let links = [0, 1].map(|number| Buffers::from(link(number)));
        let [incoming, outgoing] = &links;
        // The last life may have ended between taking a buffer and passing it on.
        incoming.free.set_head(incoming.active.tail());
        if outgoing.active.head() != 0 {
            (outgoing.active).set_head(outgoing.free.tail().wrapping_sub(CAPACITY));
        }
        Self {
            open,
            card: None,
            links,
            lent: Default::default(),
        }
    }

    /// Passes on the buffers that the card has finished with.
    fn collect(&mut self) -> Option<()> {
        let (card, [incoming, outgoing]) = (self.card.as_mut()?, &mut self.links);
        let [empty, full] = &mut self.lent;
        card.acknowledge();
        while let Some(&lent) = empty.front()
            && let Some(length) = lent.map_or(Some(0), |_| card.received())
        {
            lent.inspect(|it| it.bytes.write_back());
            empty.pop_front();
            let offset = incoming.free.pop().unwrap_or_default().offset;
            incoming.active.push(Buffer::new(offset, length));
        }
        while full.front().is_some_and(|it| it.is_none() || card.sent()) {
            full.pop_front();
            let offset = outgoing.active.pop().unwrap_or_default().offset;
            outgoing.free.push(Buffer::new(offset, 0));
        }
        Some(())
    }

    /// Gives the card the buffers that the switch has added.
    fn lend(&mut self) -> Option<()> {
        let (card, [incoming, outgoing]) = (self.card.as_mut()?, &self.links);
        let [empty, full] = &mut self.lent;
        let before = empty.len() + full.len();
        incoming.free.listen();
        while let Some(buffer) = incoming.free.peek(empty.len() as u32) {
            let lent = Dma::data(0).part(buffer.offset, FRAME);
            empty.push_back(lent).ok()?;
            lent.inspect(|it| card.offer(it.address));
        }
        outgoing.active.listen();
        while let Some(Buffer { offset, length, .. }) = outgoing.active.peek(full.len() as u32) {
            let lent = Dma::data(1).part(offset, length.into());
            let lent = lent.filter(|_| SIZES.contains(&length));
            full.push_back(lent).ok()?;
            if let Some(frame) = lent {
                frame.bytes.write_back();
                card.send(frame.address, length);
            }
        }
        (empty.len() + full.len() != before).then(|| card.kick())
    }
}

impl<C: Card, F: Fn() -> Option<C>> Driver for Frames<C, F> {
    fn tend(&mut self, is_tick: bool) -> Result<(), Lack> {
        if is_tick && self.card.as_mut().and_then(Card::tick).is_none() {
            (self.card, self.lent) = ((self.open)(), Default::default());
        }
        self.collect().ok_or(Lack::Silent)?;
        if self.lend().is_some() {
            // No interrupt comes for a buffer that was not sound.
            self.collect();
        }
        Ok(())
    }

    fn take_news(&mut self, link: usize) -> bool {
        match link {
            0 => self.links[0].active.take_news(),
            _ => self.links[1].free.take_news(),
        }
    }
}

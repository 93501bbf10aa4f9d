//! An Ethernet switch: virtio 1.2, section 5.1. It learns nothing, since it knows each member's address.
//!
//! A sender has its buffer back at once. A frame for a station that has no buffer waits in the switch,
//! where each sender has room of its own for each station, and the senders take turns. A card is a
//! station that is a bridge.

mod card;

use heapless::Deque;
use septum_protocols::Bits;
use septum_protocols::served::MAX_MEMBERS;
use septum_protocols::served::{BACKLOG, FRAME};
use septum_protocols::virtio::{Memory, QUEUE_SIZE};

pub use self::card::Card;
use crate::port::{Port, Service};

const RECEIVE: usize = 0;
const TRANSMIT: usize = 1;
/// That of every frame that is delivered: no offload, and one buffer.
const HEADER: [u32; 3] = [0, 0, 1 << 16];
const START: u32 = size_of_val(&HEADER) as u32;
const SHORTEST: u32 = 14;
/// The members are stations, and a card is the one after the last.
const STATIONS: usize = MAX_MEMBERS + 1;

#[derive(Clone, Copy)]
struct Frame<M> {
    bytes: M,
    length: u32,
}

/// The frames of one sender that wait for one station.
#[derive(Default)]
struct Backlog {
    lengths: Deque<u16, BACKLOG>,
    /// The number of those that have left it.
    left: usize,
}

/// What the switch keeps for a station.
#[derive(Default)]
struct Lane {
    /// By sender.
    waiting: [Backlog; STATIONS],
    /// The senders that have any, as bits.
    senders: u64,
    /// The sender whose turn it is.
    turn: usize,
    /// The number of the period in which it last sent, and how many frames.
    sent: (u64, u64),
}

/// A network's switch.
pub struct Switch<M> {
    lanes: [Lane; STATIONS],
    /// The bytes of every backlog.
    store: M,
    card: Option<Card<M>>,
    now: fn() -> u64,
}

impl<M: Memory> Switch<M> {
    /// `now` gives the time in microseconds.
    pub fn new(store: M, card: Option<Card<M>>, now: fn() -> u64) -> Self {
        Self {
            lanes: Default::default(),
            store,
            card,
            now,
        }
    }

    /// Copies a frame to a station's next buffer, if it has one. A buffer that is too short loses it.
    fn deliver(&mut self, ports: &mut [Port<M>], frame: Frame<M>, to: usize) -> Option<()> {
        let Some(port) = ports.get_mut(to) else {
            return self.card.as_mut()?.send(frame.bytes, frame.length);
        };
        let post = port.peek(RECEIVE)?;
        let slot = port.slot(RECEIVE, post.slot);
        let room = slot.part(START.into(), frame.length.into());
        if let Some(room) = room.filter(|_| post.writable >= START + frame.length) {
            frame.bytes.copy_into(room);
            slot.store(0, HEADER);
            port.take(RECEIVE);
            port.reply(RECEIVE, post.slot, START + frame.length, true);
        }
        Some(())
    }

    /// The place of the frame that is so many behind the first in a backlog.
    fn place(
        &self,
        ports: &[Port<M>],
        [from, to]: [usize; 2],
        behind: usize,
        length: u32,
    ) -> Option<M> {
        let within = (self.lanes[to].waiting[from].left + behind) % BACKLOG;
        let number = (to * (ports.len() + 1) + from) * BACKLOG + within;
        self.store.part(number as u64 * FRAME, length.into())
    }

    /// Delivers a frame or keeps it, unless its backlog is full.
    fn forward(
        &mut self,
        ports: &mut [Port<M>],
        [from, to]: [usize; 2],
        frame: Frame<M>,
    ) -> Option<()> {
        if self.lanes[to].senders == 0 && self.deliver(ports, frame, to).is_some() {
            return Some(());
        }
        let count = self.lanes[to].waiting[from].lengths.len();
        let place = self.place(ports, [from, to], count, frame.length)?;
        let lane = &mut self.lanes[to];
        (lane.waiting[from].lengths.push_back(frame.length as u16)).ok()?;
        lane.senders |= 1 << from;
        frame.bytes.copy_into(place)
    }

    /// Forwards a frame to those that it is for, if its sender may send it.
    fn route(&mut self, ports: &mut [Port<M>], from: usize, frame: Frame<M>) -> Option<()> {
        let [a, b, c] = frame.bytes.load::<[u32; 3]>(0)?.map(u64::from);
        let (target, source) = (a | (b & 0xffff) << 32, b >> 16 | c << 16);
        let owner = |address| ports.iter().position(|port| port.member.address == address);
        let member = ports.get(from).map(|port| &port.member);
        let is_own = member.is_some_and(|it| it.address == source)
            || member.is_none_or(|it| it.is_privileged != 0) && owner(source).is_none();
        let admits = |(frames, period)| frames == 0 || self.count(from, period) <= frames;
        if frame.length < SHORTEST
            || !is_own
            || !member.map(|it| (it.frames, it.period)).is_none_or(admits)
        {
            return None;
        }
        let receivers = owner(target).map(|to| 1 << to).unwrap_or_else(|| {
            let takes = |&to: &usize| target & 1 != 0 || ports[to].member.is_privileged != 0;
            let card = self.card.as_ref().map(|_| ports.len());
            let all = (0..ports.len()).filter(takes).chain(card);
            all.map(|to| 1 << to).sum()
        });
        for to in Bits(receivers & !(1 << from)) {
            self.forward(ports, [from, to], frame);
        }
        Some(())
    }

    /// Counts a frame against its sender's `rate`, and gives the number in this period.
    fn count(&mut self, from: usize, period: u64) -> u64 {
        let (sent, period) = (&mut self.lanes[from].sent, (self.now)() / period.max(1));
        *sent = (period, if sent.0 == period { sent.1 + 1 } else { 1 });
        sent.1
    }

    /// Gives a station the frames that wait for it, as far as it has buffers.
    fn drain(&mut self, ports: &mut [Port<M>], to: usize) -> Option<()> {
        loop {
            let Lane { senders, turn, .. } = self.lanes[to];
            let from = Bits(senders >> turn << turn).chain(Bits(senders)).next()?;
            let length = u32::from(*self.lanes[to].waiting[from].lengths.front()?);
            let bytes = self.place(ports, [from, to], 0, length)?;
            self.deliver(ports, Frame { bytes, length }, to)?;
            let lane = &mut self.lanes[to];
            let backlog = &mut lane.waiting[from];
            backlog.lengths.pop_front();
            (backlog.left, lane.turn) = (backlog.left + 1, from + 1);
            lane.senders &= !(u64::from(backlog.lengths.is_empty()) << from);
        }
    }

    /// Routes what the card has received. What is left after so many waits for the next tick.
    fn receive(&mut self, ports: &mut [Port<M>]) -> Option<()> {
        for _ in 0..1024 {
            if let (Some(bytes), length) = self.card.as_ref()?.peek()? {
                self.route(ports, ports.len(), Frame { bytes, length });
            }
            self.card.as_mut()?.release();
        }
        None
    }
}

impl<M: Memory> Service<M> for Switch<M> {
    fn forget(&mut self, member: usize) {
        let lane = &mut self.lanes[member];
        (lane.waiting, lane.senders) = Default::default();
    }

    fn serve(&mut self, ports: &mut [Port<M>], member: usize) {
        self.drain(ports, member);
        for _ in 0..QUEUE_SIZE {
            let Some(post) = ports[member].take(TRANSMIT) else {
                return;
            };
            let (slot, length) = (
                ports[member].slot(TRANSMIT, post.slot),
                post.length.saturating_sub(START),
            );
            if let Some(bytes) = slot
                .part(START.into(), length.into())
                .filter(|_| post.readable == 0)
            {
                self.route(ports, member, Frame { bytes, length });
            }
            ports[member].reply(TRANSMIT, post.slot, 0, true);
        }
    }

    fn heard(&mut self, ports: &mut [Port<M>]) {
        self.drain(ports, ports.len());
        self.receive(ports);
    }

    fn tick(&mut self, ports: &mut [Port<M>]) {
        self.heard(ports);
    }

    fn take_news(&mut self) -> [bool; 2] {
        self.card.as_mut().map_or([false; 2], Card::take_news)
    }
}

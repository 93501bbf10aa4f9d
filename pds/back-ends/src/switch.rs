//! An Ethernet switch: virtio 1.2, section 5.1. It learns nothing, since it knows each member's address.
//!
//! A frame for one member waits in its sender's slot until that member has a buffer, and the senders take
//! turns. A frame for several goes to those that have a buffer to spare.

use heapless::Deque;
use septum_protocols::virtio::{Memory, Part, QUEUE_SIZE};
use septum_protocols::wiring::MAX_PARTITIONS;

use crate::port::{Port, Service};

const RECEIVE: usize = 0;
const TRANSMIT: usize = 1;
/// That of every frame that is delivered: no offload, and one buffer.
const HEADER: [u32; 3] = [0, 0, 1 << 16];
const START: u64 = size_of_val(&HEADER) as u64;
const SHORTEST: u32 = START as u32 + 14;

/// What the switch keeps for a member.
#[derive(Default)]
struct Lane {
    /// By sender: the frames that wait for this member.
    waiting: [Deque<Part, { QUEUE_SIZE / 2 }>; MAX_PARTITIONS],
    /// The sender whose turn it is.
    turn: usize,
    /// Whether it has taken a frame since the last tick, or had none waiting then.
    is_alive: bool,
    /// The number of the period in which it last sent, and how many frames.
    sent: (u64, u64),
}

/// A network's switch.
#[derive(Default)]
pub struct Switch([Lane; MAX_PARTITIONS]);

/// Copies a frame to a member's next buffer, if it has one. A buffer that is too short loses the frame.
fn deliver<M: Memory>(frame: M, length: u32, to: &mut Port<M>) -> Option<()> {
    if to.peek(RECEIVE)?.writable >= length {
        let buffer = to.take(RECEIVE)?.slot;
        frame
            .part(0, length.into())?
            .copy_into(to.slot(RECEIVE, buffer))?;
        to.slot(RECEIVE, buffer).store(0, HEADER)?;
        to.reply(RECEIVE, buffer, length, true);
    }
    Some(())
}

impl Switch {
    /// Queues a frame for its receiver. With `None`, it has been dropped or sent to several.
    fn route<M: Memory>(
        &mut self,
        ports: &mut [Port<M>],
        from: usize,
        post: Part,
        now: u64,
    ) -> Option<()> {
        let (member, frame) = (ports[from].member, ports[from].slot(TRANSMIT, post.slot));
        let [a, b, c] = frame.load::<[u32; 3]>(START)?.map(u64::from);
        let (target, source) = (a | (b & 0xffff) << 32, b >> 16 | c << 16);
        let owner = |address| ports.iter().position(|port| port.member.address == address);
        let is_own =
            source == member.address || member.is_privileged != 0 && owner(source).is_none();
        if post.length < SHORTEST
            || post.readable != 0
            || !is_own
            || !self.admits(from, member.frames, now / member.period.max(1))
        {
            return None;
        }
        let is_bridge = |&to: &usize| to != from && ports[to].member.is_privileged != 0;
        let mut bridges = (0..ports.len()).filter(is_bridge);
        let is_group = target & 1 != 0;
        match (owner(target), bridges.next(), bridges.next()) {
            (Some(to), ..) | (None, Some(to), None) if !is_group => {
                // No member can hold up all of a sender's slots.
                let waiting = &mut self.0[to].waiting[from];
                let has_room = to != from && waiting.len() < QUEUE_SIZE / ports.len();
                waiting.push_back(Some(post).filter(|_| has_room)?).ok()?;
                self.drain(ports, to);
                Some(())
            }
            _ => {
                for to in (0..ports.len()).filter(|&to| to != from) {
                    let is_spare = self.0[to].waiting.iter().all(Deque::is_empty);
                    if is_spare && (is_group || ports[to].member.is_privileged != 0) {
                        deliver(frame, post.length, &mut ports[to]);
                    }
                }
                None
            }
        }
    }

    /// Counts a frame against its sender's `rate`.
    fn admits(&mut self, from: usize, most: u64, period: u64) -> bool {
        let sent = &mut self.0[from].sent;
        *sent = (period, if sent.0 == period { sent.1 + 1 } else { 1 });
        most == 0 || sent.1 <= most
    }

    /// Gives a member the frames that wait for it, as far as it has buffers.
    fn drain<M: Memory>(&mut self, ports: &mut [Port<M>], to: usize) -> Option<()> {
        let (lane, count) = (&mut self.0[to], ports.len());
        loop {
            let mut senders = (0..count).map(|step| (lane.turn + step) % count);
            let from = senders.find(|&from| !lane.waiting[from].is_empty())?;
            let post = *lane.waiting[from].front()?;
            deliver(
                ports[from].slot(TRANSMIT, post.slot),
                post.length,
                &mut ports[to],
            )?;
            lane.waiting[from].pop_front();
            (lane.turn, lane.is_alive) = (from + 1, true);
            ports[from].reply(TRANSMIT, post.slot, 0, true);
        }
    }
}

impl<M: Memory> Service<M> for Switch {
    /// What waits for the member itself is dropped at the next ticks.
    fn forget(&mut self, member: usize) {
        self.0
            .iter_mut()
            .for_each(|lane| lane.waiting[member].clear());
        self.0[member].is_alive = false;
    }

    fn serve(&mut self, ports: &mut [Port<M>], member: usize, now: u64) {
        self.drain(ports, member);
        for _ in 0..QUEUE_SIZE {
            let Some(post) = ports[member].take(TRANSMIT) else {
                return;
            };
            if self.route(ports, member, post, now).is_none() {
                ports[member].reply(TRANSMIT, post.slot, 0, true);
            }
        }
    }

    fn tick(&mut self, ports: &mut [Port<M>]) {
        for lane in &mut self.0 {
            for (waiting, sender) in lane.waiting.iter_mut().zip(&mut *ports) {
                while let Some(post) = (!lane.is_alive).then(|| waiting.pop_front()).flatten() {
                    sender.reply(TRANSMIT, post.slot, 0, true);
                }
            }
            lane.is_alive = lane.waiting.iter().all(Deque::is_empty);
        }
    }
}

//! Stream sockets between members: virtio 1.2, section 5.10. The ends see to flow control. This passes
//! their packets on, and resets the connections of a member that has restarted or has stopped reading.

use septum_protocols::served::MAX_MEMBERS;
use septum_protocols::virtio::{Memory, QUEUE_SIZE};
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

use crate::port::{Port, Service};

const RECEIVE: usize = 0;
const TRANSMIT: usize = 1;
const EVENTS: usize = 2;

const STREAM: u16 = 1;
const REQUEST: u16 = 1;
const RESET: u16 = 3;

/// The most connections that one member can have opened.
const CONNECTIONS: usize = 64;
/// The ticks for which a packet waits for its receiver.
const PATIENCE: u32 = 8;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Header {
    /// The source's, and then the destination's.
    contexts: [u64; 2],
    ports: [u32; 2],
    length: u32,
    kind: u16,
    operation: u16,
    rest: [u32; 3],
}

const HEADER: u32 = size_of::<Header>() as u32;

/// A member and its port.
type End = (usize, u32);

#[derive(Clone, Copy)]
struct Connection {
    ends: [End; 2],
    /// The ends that have yet to hear that it is over.
    owed: [bool; 2],
}

#[derive(Clone, Copy, Default)]
struct Sender {
    /// How much of its first packet's data has been passed on.
    done: u32,
    /// The ticks for which that has waited.
    waited: u32,
    is_told_of_restart: bool,
}

/// The bus between some members.
pub struct Bus {
    /// By the member that has opened them.
    connections: [[Option<Connection>; CONNECTIONS]; MAX_MEMBERS],
    senders: [Sender; MAX_MEMBERS],
    owes_resets: bool,
}

impl Default for Bus {
    fn default() -> Self {
        Self {
            connections: [[None; CONNECTIONS]; MAX_MEMBERS],
            senders: Default::default(),
            owes_resets: false,
        }
    }
}

/// Puts a header and as much of its data as fits in a member's next buffer. Gives how much that was.
fn deliver<M: Memory>(to: &mut Port<M>, mut header: Header, data: Option<M>) -> Option<u32> {
    loop {
        let buffer = to.take(RECEIVE)?;
        let size = buffer.writable.min(to.member.queues[RECEIVE].size);
        if size <= HEADER {
            to.reply(RECEIVE, buffer.slot, 0, true);
            continue;
        }
        header.length = header.length.min(size - HEADER);
        let (slot, length) = (to.slot(RECEIVE, buffer.slot), u64::from(header.length));
        slot.store::<[u32; 11]>(0, transmute!(header))?;
        if let Some(data) = data {
            data.part(0, length)?
                .copy_into(slot.part(HEADER.into(), length)?)?;
        }
        to.reply(RECEIVE, buffer.slot, HEADER + header.length, true);
        return Some(header.length);
    }
}

/// Tells a member that its connection to a context and port is over.
fn reset<M: Memory>(to: &mut Port<M>, port: u32, (context, other): (u64, u32)) -> Option<u32> {
    let header = Header {
        contexts: [context, to.member.address],
        ports: [other, port],
        kind: STREAM,
        operation: RESET,
        ..Header::default()
    };
    deliver(to, header, None)
}

impl Bus {
    /// Where the connection between two ends is, or a free place for a new one.
    fn find(&mut self, [from, to]: [End; 2], is_new: bool) -> Option<&mut Option<Connection>> {
        let among = |opener: usize, ends: Option<[End; 2]>| {
            let mut all = self.connections[opener].iter();
            Some((opener, all.position(|it| it.map(|it| it.ends) == ends)?))
        };
        let found = among(from.0, Some([from, to])).or_else(|| among(to.0, Some([to, from])));
        let (opener, at) = found.or_else(|| among(from.0, None).filter(|_| is_new))?;
        Some(&mut self.connections[opener][at])
    }

    /// Deals with a member's first packet. `None` says that it must wait for its receiver.
    fn pass_on<M: Memory>(
        &mut self,
        ports: &mut [Port<M>],
        from: usize,
        packet: M,
        size: u32,
    ) -> Option<()> {
        let mut header: Header = transmute!(packet.load::<[u32; 11]>(0)?);
        let ([source, target], [own, other]) = (header.contexts, header.ports);
        let is_whole = size
            .checked_sub(HEADER)
            .is_some_and(|room| header.length <= room);
        if source != ports[from].member.address || !is_whole {
            return Some(());
        }
        let Sender { done, waited, .. } = self.senders[from];
        let to = ports.iter().position(|port| port.member.address == target);
        let to = to.filter(|_| header.kind == STREAM);
        let ends = to.map(|to| [(from, own), (to, other)]);
        let place = ends.and_then(|ends| self.find(ends, header.operation == REQUEST));
        let (Some(ends), Some(place)) = (ends, place) else {
            if header.operation != RESET {
                reset(&mut ports[from], own, (target, other));
            }
            return Some(());
        };
        let connection = place.get_or_insert(Connection {
            ends,
            owed: [false; 2],
        });
        if waited >= PATIENCE || connection.owed != [false; 2] {
            (connection.owed, self.owes_resets) = ([true; 2], true);
            return Some(());
        }
        let (to, whole) = (ends[1].0, header.length);
        let mut done = done;
        let outcome = loop {
            header.length = whole.saturating_sub(done);
            let data = packet.part(u64::from(HEADER + done), header.length.into());
            let Some(length) = deliver(&mut ports[to], header, data) else {
                break None;
            };
            done += length;
            if done >= whole {
                break Some(());
            }
        };
        if outcome.is_some() && header.operation == RESET {
            *place = None;
        }
        let sender = &mut self.senders[from];
        (sender.waited, sender.done) = (if done == sender.done { waited } else { 0 }, done);
        outcome
    }

    /// Sends the resets that are owed, as far as there are buffers.
    fn settle<M: Memory>(&mut self, ports: &mut [Port<M>]) {
        self.owes_resets = false;
        for place in self.connections.as_flattened_mut() {
            let Some(Connection { ends, owed }) = place.as_mut().filter(|it| it.owed != [false; 2])
            else {
                continue;
            };
            for (side, owed) in owed.iter_mut().enumerate().filter(|(_, owed)| **owed) {
                let ((member, port), (other, its_port)) = (ends[side], ends[1 - side]);
                let context = ports[other].member.address;
                *owed = reset(&mut ports[member], port, (context, its_port)).is_none();
            }
            match *owed == [false; 2] {
                true => *place = None,
                false => self.owes_resets = true,
            }
        }
    }

    fn serve_all<M: Memory>(&mut self, ports: &mut [Port<M>]) {
        for from in 0..ports.len() {
            for _ in 0..QUEUE_SIZE {
                let Some(post) = ports[from].peek(TRANSMIT) else {
                    break;
                };
                let packet = ports[from].slot(TRANSMIT, post.slot);
                if self.pass_on(ports, from, packet, post.length).is_none() {
                    break;
                }
                (self.senders[from].done, self.senders[from].waited) = (0, 0);
                ports[from].take(TRANSMIT);
                ports[from].reply(TRANSMIT, post.slot, 0, true);
            }
        }
        if self.owes_resets {
            self.settle(ports);
        }
    }
}

impl<M: Memory> Service<M> for Bus {
    fn forget(&mut self, member: usize) {
        (self.senders[member].done, self.senders[member].waited) = (0, 0);
        for place in self.connections.as_flattened_mut() {
            let Some(connection) = place
                .as_mut()
                .filter(|it| it.ends.iter().any(|end| end.0 == member))
            else {
                continue;
            };
            (connection.owed, self.owes_resets) =
                (connection.ends.map(|end| end.0 != member), true);
            if connection.owed == [false; 2] {
                *place = None;
            }
        }
    }

    fn serve(&mut self, ports: &mut [Port<M>], member: usize) {
        // This back end's last life took every connection with it.
        let (port, sender) = (&mut ports[member], &mut self.senders[member]);
        if port.is_reborn
            && !sender.is_told_of_restart
            && let Some(event) = port.take(EVENTS)
        {
            port.slot(EVENTS, event.slot).store(0, 0u32);
            port.reply(EVENTS, event.slot, event.writable.min(4), true);
            sender.is_told_of_restart = true;
        }
        self.serve_all(ports);
    }

    fn tick(&mut self, ports: &mut [Port<M>]) {
        for (sender, port) in self.senders.iter_mut().zip(&*ports) {
            sender.waited += u32::from(port.peek(TRANSMIT).is_some());
        }
        self.serve_all(ports);
    }
}

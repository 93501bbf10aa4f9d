//! A [`Service`] as a PD.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use heapless::Vec;
use septum_protocols::served::MAX_MEMBERS;
use septum_protocols::served::{FRAME, MEDIUM, PULSE, Table, link};
use septum_protocols::virtio::wiring;
use septum_runtime::memory::{self, PdAddress, Region};
use septum_runtime::{Channel, ChannelSet, Handler, time};

use crate::link::{Buffer, Buffers, Regions};
use crate::port::{Port, Service};
use crate::switch::Card;

static TABLE: memory::Table<Table> = memory::Table::config();

/// What the tool tells this back end.
pub fn table() -> &'static Table {
    TABLE.get()
}

fn pulse() -> &'static AtomicU32 {
    memory::atomics(PdAddress(PULSE))
}

/// Gives health a sign of life.
pub fn beat() {
    pulse().store(pulse().load(Relaxed).wrapping_add(1).max(1), Relaxed);
}

/// The time, in microseconds.
pub fn now() -> u64 {
    let (ticks, hertz) = (time::now(), time::ticks(1_000_000));
    ticks / hertz * 1_000_000 + ticks % hertz * 1_000_000 / hertz
}

/// The regions of a link, whose data has `size` bytes.
pub fn link(number: usize, capacity: u32, size: u64) -> Regions<Region> {
    let part = |offset, size| {
        let start = PdAddress(link::FIRST + number as u64 * link::STRIDE + offset);
        Region::new(start, size).expect("no such link")
    };
    Regions {
        capacity,
        queues: link::QUEUES.map(|offset| part(offset, link::PART)),
        info: part(link::INFO, link::PART),
        data: part(link::DATA, size),
    }
}

/// What it has at [`MEDIUM`].
pub fn medium() -> Region {
    Region::new(PdAddress(MEDIUM), table().size).expect("the disk is too large")
}

/// A switch's card, if it has one.
pub fn card() -> Option<Card<Region>> {
    let buffers = |number: usize| {
        let own = Some(table().links[number]).filter(|it| it.capacity != 0)?;
        let count = u64::from(own.capacity);
        let mut buffers = Buffers::from(link(number, own.capacity, count * FRAME));
        // One that has beaten is in a later life, and its buffers are on their rounds.
        if own.has_buffers != 0 && pulse().load(Relaxed) == 0 {
            (0..count).for_each(|at| buffers.free.push(Buffer::new(at * FRAME, 0)));
        }
        Some(buffers)
    };
    Some(Card::new(buffers(0)?, buffers(1)?))
}

/// A back end.
pub struct Pd<S> {
    service: S,
    ports: Vec<Port<Region>, MAX_MEMBERS>,
    /// The last channel that is to be notified.
    deferred: Option<Channel>,
}

impl<S: Service<Region>> Pd<S> {
    /// Connects a service to its members.
    pub fn new(service: S) -> Self {
        let members = table().members.iter().take(table().count as usize);
        let ports = (0..).zip(members).map(|(number, &member)| {
            let at = |offset| PdAddress(wiring::WINDOWS + number * wiring::WINDOW_SIZE + offset);
            let slots = Region::new(at(wiring::SLOTS), wiring::WINDOW_SIZE - wiring::SLOTS);
            let (posts, replies) = (at(wiring::POSTS), at(wiring::REPLIES));
            Port::new(
                member,
                memory::atomics(posts),
                memory::atomics(replies),
                slots.unwrap(),
            )
        });
        let mut pd = Self {
            service,
            ports: ports.collect(),
            deferred: None,
        };
        pd.notified(ChannelSet(u64::MAX));
        pd
    }
}

impl<S: Service<Region>> Handler for Pd<S> {
    fn notified(&mut self, channels: ChannelSet) {
        let (service, ports) = (&mut self.service, &mut *self.ports);
        let members = ChannelSet(channels.0 >> wiring::PEERS & ((1 << ports.len()) - 1));
        for member in members.map(Channel::index) {
            if ports[member].catch_up() {
                service.forget(member);
            }
            service.serve(ports, member);
        }
        if channels.0 >> link::CHANNELS != 0 {
            service.heard(ports);
        }
        if channels.contains(Channel::new(wiring::PARENT)) {
            beat();
            service.tick(ports);
        }
        let mut notify = |channel| {
            let earlier = self.deferred.replace(Channel::new(channel));
            earlier.into_iter().for_each(Channel::notify);
        };
        for (member, port) in ports.iter_mut().enumerate() {
            if core::mem::take(&mut port.has_news) {
                notify(wiring::PEERS + member);
            }
        }
        let links = (link::CHANNELS..).zip(service.take_news());
        links.filter(|it| it.1).for_each(|it| notify(it.0));
    }

    fn take_deferred_notify(&mut self) -> Option<Channel> {
        self.deferred.take()
    }
}

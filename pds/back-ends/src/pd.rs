//! A [`Service`] as a PD.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use heapless::Vec;
use septum_protocols::served::{PULSE, Table};
use septum_protocols::virtio::wiring;
use septum_protocols::wiring::MAX_PARTITIONS;
use septum_runtime::memory::{self, PdAddress, Region};
use septum_runtime::{Channel, ChannelSet, Handler, time};

use crate::port::{Port, Service};

static TABLE: memory::Table<Table> = memory::Table::config();

/// What the tool tells this back end.
pub fn table() -> &'static Table {
    TABLE.get()
}

/// A back end.
pub struct Pd<S> {
    service: S,
    ports: Vec<Port<Region>, MAX_PARTITIONS>,
    ticks_a_second: u64,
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
            ticks_a_second: time::ticks(1_000_000),
        };
        pd.notified(ChannelSet(u64::MAX));
        pd
    }
}

impl<S: Service<Region>> Handler for Pd<S> {
    fn notified(&mut self, channels: ChannelSet) {
        let (ticks, hertz) = (time::now(), self.ticks_a_second);
        let now = ticks / hertz * 1_000_000 + ticks % hertz * 1_000_000 / hertz;
        for channel in channels {
            let Some(member) = channel.index().checked_sub(wiring::PEERS) else {
                memory::atomics::<AtomicU64>(PdAddress(PULSE)).fetch_add(1, Relaxed);
                self.service.tick(&mut self.ports);
                continue;
            };
            let Some(port) = self.ports.get_mut(member) else {
                break;
            };
            if port.catch_up() {
                self.service.forget(member);
            }
            self.service.serve(&mut self.ports, member, now);
        }
        for (member, port) in self.ports.iter_mut().enumerate() {
            if core::mem::take(&mut port.has_news) {
                Channel::new(wiring::PEERS + member).notify();
            }
        }
    }
}

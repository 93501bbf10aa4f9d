//! Shared memory, and the channels by which its members ring each other.

use septum_link::{Ring, Ringer};
use septum_microkit::{End, Map, Pd, Perms, Region};
use septum_model::{Delivery, Member, SharedMemory, Who};
use septum_protocols::config::Doorbell;
use septum_protocols::doorbell::{self, Gate, Table};
use septum_protocols::ring::{Route, sgi};

use crate::broker::Broker;
use crate::draft::{Draft, window};
use crate::gates::interval;
use crate::regions::gate_region;
use crate::relay::Relay;

/// A member, and its relay if it has one.
struct Party<'a> {
    member: &'a Member,
    relay: Option<Relay>,
}

impl Party<'_> {
    /// The PD that keeps its gates, with that one's table. A plain PD on its own has none.
    fn keeper<'b>(&'b mut self, brokers: &'b mut [Broker]) -> Option<(&'b mut Pd, &'b mut Table)> {
        match self.member.who.value {
            Who::Partition { index, .. } => {
                let broker = &mut brokers[index];
                Some((&mut broker.pd, &mut broker.gates))
            }
            Who::Pd { .. } => (self.relay.as_mut()).map(|relay| (&mut relay.pd, &mut relay.table)),
        }
    }
}

impl Draft<'_> {
    /// Returns the relays, which are to be health's children.
    pub fn shared_memory(&mut self, brokers: &mut [Broker]) -> Vec<Pd> {
        let (relayed, mut relays) = (self.relayed(), Vec::new());
        for (shared, address) in self.model.shared.iter().zip(&self.placement.shared) {
            let phys_addr = address.map(|address| address.value);
            let region = Region {
                phys_addr,
                ..Region::new(&shared.name.value, shared.size.value)
            };
            self.region(region, Some(address.map_or(shared.size.span, |at| at.span)));
            let mut parties = Vec::new();
            for member in &shared.members {
                self.join(shared, member, brokers);
                let number = relayed.iter().position(|&it| std::ptr::eq(it, member));
                let relay = number.and_then(|number| self.relay(number, member));
                parties.push(Party { member, relay });
            }
            for (a, b) in (0..parties.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
                let [first, second] = [a, b].map(|at| parties[at].member);
                if first.has_bell() && second.has_bell() && (first.notify || second.notify) {
                    self.link(shared, [a, b], &mut parties, brokers);
                }
            }
            for relay in parties.into_iter().filter_map(|party| party.relay) {
                relays.push(self.finish_relay(relay));
            }
        }
        relays
    }

    /// Lets two members ring each other, through gates if both sides can keep them.
    fn link(
        &mut self,
        shared: &SharedMemory,
        [a, b]: [usize; 2],
        parties: &mut [Party],
        brokers: &mut [Broker],
    ) {
        // A PD numbers its channels by the other members' order, leaving itself out.
        let ends = [(a, b, b - 1), (b, a, a)].map(|(own, other, position)| {
            let (member, other) = (parties[own].member, parties[other].member);
            let end = bell_end(member, other, position, brokers);
            match &mut parties[own].relay {
                Some(relay) => self.interpose(relay, end, other.notify),
                None => end,
            }
        });
        let has_gates = [a, b]
            .iter()
            .all(|&at| parties[at].keeper(brokers).is_some());
        for [(from, out), (to, into)] in [
            [(a, &ends[0]), (b, &ends[1])],
            [(b, &ends[1]), (a, &ends[0])],
        ] {
            if !has_gates || !out.notify {
                continue;
            }
            let gate = self.region_for::<Gate>(gate_region(shared, from, to), out.span);
            if let Some((pd, table)) = parties[from].keeper(brokers) {
                pd.maps.push(Map::new(
                    &gate,
                    doorbell::outward(out.id as usize),
                    Perms::RW,
                ));
                table.outward |= bit(out.id);
            }
            if let Some((pd, table)) = parties[to].keeper(brokers) {
                pd.maps.push(Map::new(
                    &gate,
                    doorbell::inward(into.id as usize),
                    Perms::RW,
                ));
                table.inward |= bit(into.id);
            }
            if let Who::Partition { index, .. } = parties[to].member.who.value
                && self.model.is_direct(index)
            {
                self.ringers
                    .extend(brokers[index].doorbells.last().map(|bell| Ringer {
                        pd: out.pd.clone(),
                        channel: out.id,
                        irq: bell.intid as u16,
                    }));
            }
            self.route_ring(
                shared,
                [from, to].map(|at| parties[at].member),
                gate,
                brokers,
            );
        }
        self.connect(ends, Some(shared.name.span));
    }

    /// Has the kernel take one guest's rings to another, if they go to no one else and need no
    /// broker's judgement of time.
    fn route_ring(
        &mut self,
        shared: &SharedMemory,
        [from, to]: [&Member; 2],
        gate: String,
        brokers: &mut [Broker],
    ) {
        let (&Who::Partition { index: ringer, .. }, &Who::Partition { index, .. }) =
            (&from.who.value, &to.who.value)
        else {
            return;
        };
        let is_alone = shared.fellows(from).count() == 1;
        let is_timed = to.interval.is_some() || self.model.windows_of(index).is_some();
        let has_routes = self.setting.has_extensions() && self.model.board.injects_interrupts();
        let (partition, number) = (
            &self.model.partitions[index],
            brokers[index].doorbells.len() - 1,
        );
        let line = match (partition.delivery, { sgi::DOORBELLS }.nth(number)) {
            _ if !has_routes || !is_alone || is_timed => return,
            (Delivery::Direct, _) => brokers[index].doorbells[number].intid,
            (Delivery::Fast, Some(sgi)) => {
                brokers[index].gates.routed |= 1 << number;
                sgi
            }
            _ => return,
        };
        let own = brokers[ringer].doorbells.last();
        self.rings.extend(own.map(|own| Ring {
            pd: brokers[ringer].pd.name.clone(),
            gate,
            route: Route {
                register: own.window.base + Route::OFFSET,
                gate: 0,
                line: line as u32,
                core: brokers[index].pd.cpu,
            },
        }));
    }

    /// Maps the memory into a member, and gives a guest its doorbell.
    fn join(&mut self, shared: &SharedMemory, member: &Member, brokers: &mut [Broker]) {
        let perms = if member.writable { Perms::RW } else { Perms::R };
        let map = |address| Map {
            cached: shared.cached,
            span: Some(member.vaddr.map_or(member.who.span, |vaddr| vaddr.span)),
            ..Map::new(&shared.name.value, address, perms)
        };
        match &member.who.value {
            Who::Pd { name, .. } => {
                if let Some((pd, vaddr)) = find(&mut self.system.pds, name).zip(member.vaddr) {
                    pd.maps.push(map(vaddr.value));
                }
            }
            &Who::Partition { index, .. } => {
                let broker = &mut brokers[index];
                // A guest's view lists its memberships in this same order.
                let view = &self.guests[index].view.shared[broker.doorbells.len()];
                broker.vm.maps.push(map(view.place.base));
                if let Some(place) = broker.gates.intervals.get_mut(broker.doorbells.len()) {
                    *place = interval(member);
                }
                let registers = window(view.doorbell);
                broker.doorbells.push(Doorbell {
                    window: registers,
                    rings: 0,
                    rung_by: 0,
                    intid: view.irq.into(),
                });
            }
        }
    }
}

/// `own`'s end of its channel to `other`, which is at `position` among its fellow members.
fn bell_end(own: &Member, other: &Member, position: usize, brokers: &mut [Broker]) -> End {
    let end = match &own.who.value {
        Who::Pd { name, id } => End::new(name, id.map_or(0, |id| id.value) + position as u64),
        &Who::Partition { index, .. } => {
            let broker = &mut brokers[index];
            let channel = broker.channel();
            let bit = bit(channel as u64);
            if let Some(doorbell) = broker.doorbells.last_mut() {
                doorbell.rings |= if own.notify { bit } else { 0 };
                doorbell.rung_by |= if other.notify { bit } else { 0 };
            }
            crate::draft::end(&broker.pd.name, channel)
        }
    };
    End {
        notify: own.notify,
        span: Some(own.who.span),
        ..end
    }
}

/// A channel as a bit. [`Broker::check`] reports one that is out of range.
fn bit(channel: u64) -> u64 {
    1u64.checked_shl(channel as u32).unwrap_or_default()
}

fn find<'a>(pds: &'a mut [Pd], name: &str) -> Option<&'a mut Pd> {
    pds.iter_mut().find_map(|pd| {
        if pd.name == name {
            Some(pd)
        } else {
            find(&mut pd.children, name)
        }
    })
}

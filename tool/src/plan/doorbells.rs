//! Shared memory, and the channels by which its members ring each other.

use septum_microkit::{End, Map, Pd, Perms, Region};
use septum_protocols::config::{Doorbell, Spi, source};

use super::partition::Broker;
use super::{Plan, window};
use crate::extent::{Extent, PAGE};
use crate::model::{Delivery, Member, SharedMemory, Who};

impl Plan<'_> {
    pub(super) fn shared_memory(&mut self, brokers: &mut [Broker]) {
        for shared in &self.model.shared {
            let phys_addr = shared.phys_addr.map(|address| address.value);
            let region = Region {
                phys_addr,
                ..Region::new(&shared.name.value, shared.size.value)
            };
            self.region(
                region,
                Some(shared.phys_addr.map_or(shared.size.span, |at| at.span)),
            );
            for member in &shared.members {
                self.join(shared, member, brokers);
            }

            let members = &shared.members;
            for (a, b) in (0..members.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
                let has_bell =
                    |at: usize| !matches!(members[at].who.value, Who::Pd { id: None, .. });
                if has_bell(a) && has_bell(b) && (members[a].notify || members[b].notify) {
                    // A PD numbers its channels by the other members' order, leaving itself out.
                    let ends = [(a, b, b - 1), (b, a, a)].map(|(own, other, position)| {
                        bell_end(&members[own], &members[other], position, brokers)
                    });
                    self.connect(ends, Some(shared.name.span));
                }
            }
        }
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
                let registers = window(Extent::new(view.doorbell, PAGE));
                broker.doorbells.push(Doorbell {
                    window: registers,
                    rings: 0,
                    rung_by: 0,
                    intid: view.irq.into(),
                });
                let fast = self.model.partitions[index].delivery == Delivery::Fast;
                broker.spis.push(Spi {
                    intid: view.irq,
                    source: source::DOORBELL,
                    edge: 1,
                    fast: fast.into(),
                    channel: 0,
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
            let bit = 1u64.checked_shl(channel as u32).unwrap_or_default();
            if let Some(doorbell) = broker.doorbells.last_mut() {
                doorbell.rings |= if own.notify { bit } else { 0 };
                doorbell.rung_by |= if other.notify { bit } else { 0 };
            }
            super::end(&broker.pd.name, channel)
        }
    };
    End {
        notify: own.notify,
        span: Some(own.who.span),
        ..end
    }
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

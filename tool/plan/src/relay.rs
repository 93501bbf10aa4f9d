//! Relays, which keep a plain PD's doorbell to the rules of a guest's.

use septum_microkit::{End, MAX_PDS, Map, Pd, Perms};
use septum_model::{Member, SharedMemory, Who};
use septum_protocols::doorbell::{Table, relay};
use septum_protocols::wiring::{STRIDE, health};

use crate::draft::{Draft, end};
use crate::gates;
use crate::role::{Duty, Level, Role, Serves};

/// A relay, while things are still being connected to it.
pub struct Relay {
    pub pd: Pd,
    pub table: Table,
    /// The number of other members that it is connected to.
    fellows: usize,
}

impl<'a> Draft<'a> {
    /// The memberships that get a relay: those that an `interval` needs it for, and then, while
    /// there is room, those of PDs that can ring a critical partition.
    pub fn relayed(&self) -> Vec<&'a Member> {
        let model = self.model;
        let rings_critical = |&(shared, member): &(&SharedMemory, &Member)| {
            let is_critical = |other: &Member| matches!(other.who.value, Who::Partition { index, .. } if model.partitions[index].critical);
            matches!(member.who.value, Who::Pd { .. })
                && member.rings()
                && shared.fellows(member).any(is_critical)
                && shared.fellows(member).count() <= relay::MAX_FELLOWS
        };
        let (needed, rest): (Vec<_>, Vec<_>) = (model.memberships())
            .partition(|(shared, member)| septum_model::needs_relay(shared, member));
        let room = MAX_PDS
            .saturating_sub(self.most_pds())
            .min(model.relay_numbers().len());
        let wanted = rest.into_iter().filter(rings_critical);
        let wanted = wanted.take(room.saturating_sub(needed.len()));
        needed
            .into_iter()
            .chain(wanted)
            .map(|(_, member)| member)
            .collect()
    }

    /// The relay with this number, for a PD's membership. It runs just ahead of that PD.
    pub fn relay(&mut self, number: usize, member: &Member) -> Option<Relay> {
        let (name, all) = (self.model.name_of(member), self.model.plain.all_pds());
        let served = all.into_iter().find(|pd| pd.name == name)?;
        let (priority, core) = (served.schedule.priority + 1, served.cpu as usize);
        let (name, span) = (format!("septum-relay{number}"), Some(member.who.span));
        let mut table = Table {
            alarm_spacing: self.alarm_spacing(None),
            ..Table::default()
        };
        table.intervals[0] = gates::interval(member);
        self.relayed_pds.insert(name.clone(), served.name.clone());
        let role = Role {
            duty: Duty::Relay,
            serves: Serves::Core(core),
            level: Level::Progress,
            why: "passes on a plain PD's rings, on its core",
        };
        let pd = Pd {
            id: (self.model.relay_numbers().start + number) as u64,
            ..self.pd(name, role, priority, core, span)
        };
        Some(Relay {
            pd,
            table,
            fellows: 0,
        })
    }

    /// Connects a plain PD's `own` end of a doorbell's channel to its relay. Returns the relay's
    /// end that takes its place.
    pub fn interpose(&mut self, relay: &mut Relay, own: End, is_rung: bool) -> End {
        let outer = End {
            pd: relay.pd.name.clone(),
            id: 2 * relay.fellows as u64,
            ..own.clone()
        };
        relay.fellows += 1;
        let inner = End {
            id: outer.id + 1,
            notify: is_rung,
            ..outer.clone()
        };
        self.connect([inner, own], relay.pd.span);
        outer
    }

    pub fn finish_relay(&mut self, Relay { mut pd, table, .. }: Relay) -> Pd {
        self.configure_doorbells(&mut pd, &table);
        pd
    }

    /// Makes a relay the child of `parent`, which is health, and gives it its alarm.
    pub fn adopt_relay(&mut self, parent: &mut Pd, pd: Pd) {
        let own = end(&pd.name, relay::HEALTH);
        self.adopt_with_alarm(parent, pd, own, relay::ALARM);
    }

    /// The same for any PD that has a relay's number. It has its `own` end, and its alarm `at` an address.
    pub fn adopt_with_alarm(&mut self, parent: &mut Pd, mut pd: Pd, own: End, at: u64) {
        let alarm = self.region_for::<u64>(format!("{}_alarm", pd.name), pd.span);
        let address = health::ALARMS + (pd.id - health::RELAYS as u64) * STRIDE;
        parent.maps.push(Map::new(&alarm, address, Perms::RW));
        pd.maps.push(Map::new(alarm, at, Perms::RW));
        self.connect([end(&parent.name, pd.id as usize), own], pd.span);
        parent.children.push(pd);
    }
}

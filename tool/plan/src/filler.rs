//! The PD that lets critical partitions start before their neighbours' memory is zeroed.

use septum_link::Filler;
use septum_microkit::{MAX_PDS, Pd};
use septum_model::Tenant;
use septum_protocols::wiring::{self, health};

use crate::draft::Draft;
use crate::regions::{back_end_name, driver_name};
use crate::role::{Duty, Level, Role, Serves};
use crate::sharing::shared_core;

impl Draft<'_> {
    /// The filler and its work, if there is a critical partition, something that can wait for it,
    /// and a core on which it would not hold one up. seL4 clears all memory before any PD runs.
    pub fn filler(&mut self, relays: usize) -> Option<(Pd, Filler)> {
        let partitions = &self.model.partitions;
        if self.setting.is_sel4() || !partitions.iter().any(|partition| partition.critical) {
            return None;
        }
        let others = (0..partitions.len()).filter(|&index| !partitions[index].critical);
        // The rest of a partition's PDs are its broker's children.
        let own_pds = |index| {
            let heads = [Duty::Broker, Duty::Attest].map(|duty| self.roles.own(index, duty));
            Vec::from_iter(heads.into_iter().flatten().map(String::from))
        };
        // The user's PDs wait together or not at all, so that they still start in their order.
        // Health starts those that are drivers.
        let is_driver = |name: &String| self.model.confined().any(|it| driver_name(it) == *name);
        let plain = self.model.plain.pds.iter().map(|pd| pd.name.clone());
        let plain = plain.filter(|name| !is_driver(name));
        let back_ends = (self.model.shared_devices.iter()).map(|it| vec![back_end_name(it)]);
        let groups = others.map(own_pds).chain([plain.collect()]);
        let mut groups = Vec::from_iter(groups.chain(back_ends));
        groups.retain(|group| !group.is_empty());

        let is_spare = |core: &usize| {
            if let Some(schedule) = self.model.schedule_of(*core) {
                return schedule.share_of(&Tenant::Nobody) != 0;
            }
            let mut critical = partitions.iter().filter(|partition| partition.critical);
            !critical.any(|partition| partition.cpus.value.contains(core))
        };
        let cores = self.model.board.usable_cores();
        let core = [shared_core(self.model)]
            .into_iter()
            .chain(cores)
            .find(is_spare)?;
        if groups.is_empty() || self.most_pds() + relays >= MAX_PDS {
            return None;
        }

        // Nothing that it starts can then keep it from starting the rest.
        let priority = wiring::MAX_USER_PRIORITY;
        let (name, span) = (String::from("septum-filler"), self.system.span);
        let role = Role {
            duty: Duty::Filler,
            serves: Serves::NotCritical,
            level: Level::Everything,
            why: "zeroes its broker's stack, and memory that no critical partition maps",
        };
        let pd = Pd {
            id: health::FILLER as u64,
            ..self.pd(name.clone(), role, priority, core, span)
        };
        Some((pd, Filler { pd: name, groups }))
    }
}

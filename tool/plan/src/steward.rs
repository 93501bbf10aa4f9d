//! The stewards, and the slots and dumps that they share with brokers.

use septum_board::extent::{Extent, LARGE_PAGE, PAGE};
use septum_management::Rights;
use septum_management::answers::Machine;
use septum_management::steward::{self as wiring, Table};
use septum_microkit::{End, Map, Pd, Perms, Region};
use septum_model::steward_name;
use septum_placement::Guest;
use septum_protocols::operation::Notes;
use septum_protocols::wiring::{MAX_USER_PRIORITY, broker, health};
use septum_source::Diagnostics;

use crate::draft::{Draft, end, in_large_pages, table, window};
use crate::regions::{LOG, dump_regions, slot_region, status_region};
use crate::role::{Duty, Level, Role, Serves};
use crate::sharing::shared_core;

/// What a guest runs on, for its core files.
pub fn machine(model: &septum_model::Model, index: usize, guest: &Guest) -> Machine {
    Machine {
        is_riscv: model.board.has_riscv_registers().into(),
        vcpus: model.partitions[index].cpus.value.len() as u64,
        banks: table(&Vec::from_iter(guest.view.all_ram().map(window))),
    }
}

impl Draft<'_> {
    /// The number of the steward of partition `index` as health's child. They count down from the last
    /// relay's.
    pub fn steward_id(&self, index: usize) -> Option<usize> {
        let position = self.model.stewarded().position(|it| it == index)?;
        Some(health::RELAYS + health::MAX_RELAYS - 1 - position)
    }

    /// Adds them among the plain PDs, where they join their shared memories.
    pub fn stewards(&mut self) {
        for index in self.model.stewarded() {
            let partition = &self.model.partitions[index];
            let (level, why) = match (&partition.update, partition.dump) {
                (Some(_), _) => (
                    Level::Everything,
                    "checks its updates, and its managers' rights",
                ),
                (_, Some(_)) => (
                    Level::Everything,
                    "reads its dump, and checks its managers' rights",
                ),
                _ => (Level::Progress, "checks its managers' rights"),
            };
            let role = Role {
                duty: Duty::Steward,
                serves: Serves::Partition(index),
                level,
                why,
            };
            let (name, span) = (steward_name(partition), Some(partition.name.span));
            let pd = Pd {
                id: self.steward_id(index).unwrap_or_default() as u64,
                schedule: self.back_end_schedule(),
                stack_size: wiring::STACK_SIZE,
                ..self.pd(name, role, MAX_USER_PRIORITY, shared_core(self.model), span)
            };
            self.system.pds.push(pd);
        }
    }

    /// Reports a steward that could run only on a critical or a direct partition's core.
    pub fn check_stewards(&self, report: &mut Diagnostics) {
        let mut memories = self.model.shared.iter();
        let first = memories.find(|it| it.purpose != septum_model::Purpose::Own);
        if let Some(first) = first {
            self.check_service_core(first.name.span, "managers", report);
        }
    }

    /// Gives a broker its slots and its dump, if its partition has those.
    pub fn slots_and_dump(&mut self, index: usize, pd: &mut Pd) {
        let partition = &self.model.partitions[index];
        let unfilled = |name, size| Region {
            zeroed: false,
            ..in_large_pages(Region::new(name, size))
        };
        for (update, slot) in partition.update.iter().flat_map(|it| [(it, 1), (it, 2)]) {
            let region = unfilled(slot_region(partition, slot), update.size.value);
            let region = self.region(region, Some(update.size.span));
            pd.maps.push(Map::new(region, slot_address(slot), Perms::R));
        }
        if partition.dump.is_some() {
            let [notes, ram] = dump_regions(partition);
            let size = self.guests[index].view.all_ram().map(|it| it.size).sum();
            let notes = self.region_for::<Notes>(notes, partition.dump);
            let ram = self.region(unfilled(ram, size), partition.dump);
            pd.maps.push(Map::new(notes, broker::NOTES, Perms::RW));
            pd.maps.push(Map::new(ram, broker::DUMP, Perms::RW));
        }
    }

    /// Makes the steward of partition `index` the child of `parent`, which is health. Its key and its
    /// configuration are left for later.
    pub fn adopt_steward(&mut self, parent: &mut Pd, index: usize) {
        let partition = &self.model.partitions[index];
        let name = steward_name(partition);
        let Some(at) = self.system.pds.iter().position(|pd| pd.name == name) else {
            return;
        };
        let mut pd = self.system.pds.remove(at);
        let managers = Vec::from_iter(self.model.managers(index));
        let notified = (0..)
            .zip(&managers)
            .filter(|(_, (member, _))| member.is_pd());
        let update = partition.update.as_ref();
        let config = Table {
            partition: index as u64,
            rights: table(&Vec::from_iter(
                managers.iter().map(|&(_, Rights(bits))| bits),
            )),
            notified: notified.map(|(number, _)| 1 << number).sum(),
            machine: machine(self.model, index, &self.guests[index]),
            slot_size: update.map_or(0, |it| it.size.value),
            version: update.map_or(0, |it| it.version),
            patience: update.map_or(0, |it| it.confirm.as_micros() as u64),
            key: [0; 32],
            configuration: [0; 32],
        };
        self.configure(&mut pd, &config);
        pd.maps
            .push(Map::new(status_region(partition), wiring::STATUS, Perms::R));
        pd.maps.push(Map::new(LOG, wiring::JOURNAL, Perms::R));
        self.give_wording(parent, &mut pd, wiring::SUBJECTS);
        for slot in [1, 2].into_iter().filter(|_| update.is_some()) {
            pd.maps.push(Map::new(
                slot_region(partition, slot),
                slot_address(slot),
                Perms::RW,
            ));
        }
        if partition.dump.is_some() {
            let [notes, ram] = dump_regions(partition);
            pd.maps.push(Map::new(notes, wiring::NOTES, Perms::R));
            pd.maps.push(Map::new(ram, broker::DUMP, Perms::R));
        }
        let own = End {
            pp: true,
            ..end(&pd.name, wiring::HEALTH)
        };
        self.adopt_with_alarm(parent, pd, own, wiring::ALARM);
    }

    /// `septum run` must know where dumps are, and seL4 places other regions only as it boots.
    pub fn fix_dumps(&mut self) {
        let board = &self.model.board;
        let Some(sdk) = board.microkit.as_ref().filter(|_| self.setting.is_sel4()) else {
            return;
        };
        let end = board
            .bank_at(Extent::new(sdk.free_from(), 1))
            .map_or(0, |bank| bank.end());
        let size = end.saturating_sub(sdk.free_from() + septum_board::KEPT_AT_THE_TOP);
        let dumped = self.model.partitions.iter().filter(|it| it.dump.is_some());
        for name in dumped.flat_map(dump_regions) {
            let taken = self.fixed_memory();
            let mut regions = self.system.regions.iter_mut();
            if let Some(region) = regions.find(|it| it.name == name) {
                let align = if region.size < LARGE_PAGE {
                    PAGE
                } else {
                    LARGE_PAGE
                };
                let place =
                    Extent::new(sdk.free_from(), size).first_fit(region.size, align, &taken);
                region.phys_addr = place.map(|it| it.base);
            }
        }
    }
}

fn slot_address(slot: u64) -> u64 {
    broker::IMAGES + slot * broker::SLOT_STRIDE
}

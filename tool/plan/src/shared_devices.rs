//! The PDs of shared devices: a gate for each partition that has any, and a back end for each device.

use septum_board::extent::PAGE;
use septum_microkit::{End, Map, Pd, Perms, Prefill, Region};
use septum_model::{Class, SharedDevice, padded};
use septum_protocols::config::{self, Served};
use septum_protocols::served::{self, Member};
use septum_protocols::virtio::{self, Posts, Replies, wiring};
use septum_protocols::vmm::{FromVmm, ToVmm};
use septum_protocols::wiring::{STRIDE, broker, health, vmm};
use septum_source::Span;

use crate::draft::{Draft, end, entry_point, table, window};
use crate::regions::{back_end_name, ram_regions};
use crate::role::{Duty, Level, Role, Serves};
use crate::sharing::shared_core;

const GATE_STACK: u64 = 0x3_0000;
const BACK_END_STACK: u64 = 0x4_0000;

/// The three regions of the window between a device and one of its members, each with its offset there.
fn window_regions(device: &SharedDevice, member: usize) -> [(String, u64); 3] {
    let parts = [
        ("posts", wiring::POSTS),
        ("replies", wiring::REPLIES),
        ("slots", wiring::SLOTS),
    ];
    parts.map(|(part, offset)| {
        (
            format!("septum-{part}{member}_{}", device.name.value),
            offset,
        )
    })
}

fn map_window(pd: &mut Pd, number: usize, regions: [(String, u64); 3], perms: [Perms; 3]) {
    let start = wiring::WINDOWS + number as u64 * wiring::WINDOW_SIZE;
    let map =
        |((region, offset), perms): ((String, u64), _)| Map::new(region, start + offset, perms);
    pd.maps.extend(regions.into_iter().zip(perms).map(map));
}

impl Draft<'_> {
    /// Adds the gate of partition `index` to its broker, which has the guest's RAM and a `channel` for it.
    pub fn gate(&mut self, index: usize, parent: &mut Pd, channel: usize) -> config::Gate {
        let (partition, view) = (&self.model.partitions[index], &self.guests[index].view);
        let (name, span) = (&partition.name.value, parent.span);
        let role = Role {
            duty: Duty::Gate,
            serves: Serves::Partition(index),
            level: Level::Everything,
            why: "copies between its RAM and its shared devices",
        };
        let (core, schedule) = self.gate_place(index);
        let mut pd = Pd {
            id: broker::GATE_CHILD as u64,
            stack_size: GATE_STACK,
            schedule,
            ..self.pd(format!("septum-gate_{name}"), role, 0, core, span)
        };
        let is_ram = |map: &&Map| ram_regions(partition, view).any(|(bank, _)| bank == map.mr);
        pd.maps.extend(parent.maps.iter().filter(is_ram).cloned());

        let to = self.region_for::<ToVmm>(format!("septum-to-gate_{name}"), span);
        let from = self.region_for::<FromVmm>(format!("septum-from-gate_{name}"), span);
        pd.maps.extend([
            Map::new(&to, vmm::TO_VMM, Perms::R),
            Map::new(&from, vmm::FROM_VMM, Perms::RW),
        ]);
        parent.maps.extend([
            Map::new(to, broker::TO_GATE, Perms::RW),
            Map::new(from, broker::FROM_GATE, Perms::RW),
        ]);
        self.connect(
            [end(&parent.name, channel), end(&pd.name, wiring::PARENT)],
            span,
        );

        let mut devices = Vec::new();
        for (at, (_, device, member)) in self.model.devices_of(index).enumerate() {
            let [posts, replies, slots] = window_regions(device, member).map(|(name, _)| name);
            let span = Some(device.members[member].partition.span);
            self.region_for::<Posts>(posts, span);
            self.region_for::<Replies>(replies, span);
            self.region(Region::new(slots, crate::virtio::size(&device.class)), span);
            map_window(
                &mut pd,
                at,
                window_regions(device, member),
                [Perms::RW, Perms::R, Perms::RW],
            );
            let back_end = end(&back_end_name(device), wiring::PEERS + member);
            self.connect([end(&pd.name, wiring::PEERS + at), back_end], span);
            let client = &device.members[member];
            devices.push(crate::virtio::device(&device.class, client));
        }
        let registers = view.virtio[0].registers.base;
        let own = virtio::Gate {
            banks: table(&Vec::from_iter(view.all_ram().map(window))),
            registers,
            devices: table(&devices),
        };
        self.configure(&mut pd, &own);
        let gate = config::Gate {
            window: config::Window {
                base: registers,
                size: devices.len() as u64 * PAGE,
            },
            channel: channel as u64,
            entry: entry_point(&pd.program.path),
            lines: table(&Vec::from_iter(view.virtio.iter().map(|it| it.line.irq))),
        };
        parent.children.push(pd);
        gate
    }

    /// Adds the back end of device `number` to health.
    pub fn back_end(&mut self, number: usize, parent: &mut Pd) -> Served {
        let (device, files) = (
            &self.model.shared_devices[number],
            &self.placement.back_ends[number],
        );
        let (name, span) = (&device.name.value, Some(device.name.span));
        let (duty, why) = match device.class {
            Class::Network => (Duty::Switch, "carries its frames"),
            Class::Disk { .. } => (Duty::Disk, "holds its disk"),
            Class::Vsock => (Duty::Vsock, "carries its sockets' data"),
        };
        let members = device.members.iter().map(|it| 1 << it.partition.value);
        let role = Role {
            duty,
            serves: Serves::Some(members.sum()),
            level: Level::Data,
            why,
        };
        let mut pd = self.served_pd(back_end_name(device), role, span);
        if let Some(own) = &files.program {
            (pd.program.path, pd.program.span) = (own.value.clone(), Some(own.span));
        }
        for member in 0..device.members.len() {
            map_window(
                &mut pd,
                member,
                window_regions(device, member),
                [Perms::R, Perms::RW, Perms::RW],
            );
        }
        if let (Class::Disk { size, .. }, None) = (&device.class, &device.backing) {
            let contents = files.contents.clone();
            let medium = Region {
                prefill: contents.map(|(path, length)| Prefill::File { path, length }),
                ..Region::new(format!("septum-disk_{name}"), size.value)
            };
            let medium = self.region(medium, Some(size.span));
            let perms = match device.is_written() {
                true => Perms::RW,
                false => Perms::R,
            };
            pd.maps.push(Map::new(medium, served::MEDIUM, perms));
        }
        let mut size = device.range().map_or(0, |range| range.end - range.start);
        if let Class::Network = device.class {
            // A card is one more station.
            size =
                (device.members.len() as u64 + 1).pow(2) * served::BACKLOG as u64 * served::FRAME;
            let store = self.region(Region::new(format!("septum-frames_{name}"), size), span);
            pd.maps.push(Map::new(store, served::MEDIUM, Perms::RW));
        }
        let members = device.members.iter().map(|client| Member {
            queues: crate::virtio::queues(&device.class),
            address: client.address.value,
            is_privileged: client.is_privileged.into(),
            frames: client.rate.map_or(0, |(frames, _)| frames),
            period: client
                .rate
                .map_or(0, |(_, period)| period.as_micros() as u64),
        });
        let own = served::Table {
            count: device.members.len() as u64,
            size,
            links: self.links(device, &mut pd),
            name: padded(name),
            members: table(&Vec::from_iter(members)),
        };
        self.configure(&mut pd, &own);
        Served {
            name: padded(name),
            entry: self.watch(pd, number, name, parent),
            owner: 0,
            is_plain: 0,
        }
    }

    /// A back end or a driver, with nothing connected.
    pub fn served_pd(&mut self, name: String, role: Role, span: Option<Span>) -> Pd {
        Pd {
            stack_size: BACK_END_STACK,
            schedule: self.back_end_schedule(),
            ..self.pd(name, role, 0, shared_core(self.model), span)
        }
    }

    /// Makes one of those the child of health, `parent`, which takes its pulse. Gives its entry point.
    pub fn watch(&mut self, mut pd: Pd, number: usize, name: &str, parent: &mut Pd) -> u64 {
        let span = pd.span;
        pd.id = (health::BACK_ENDS + number) as u64;
        let pulse = self.region_for::<u64>(format!("septum-pulse{number}_{name}"), span);
        pd.maps.push(Map::new(&pulse, served::PULSE, Perms::RW));
        parent.maps.push(Map::new(
            pulse,
            health::PULSES + number as u64 * STRIDE,
            Perms::R,
        ));
        let silent = End {
            notify: false,
            ..end(&pd.name, wiring::PARENT)
        };
        self.connect(
            [end(&parent.name, health::BACK_ENDS + number), silent],
            span,
        );
        let entry = entry_point(&pd.program.path);
        parent.children.push(pd);
        entry
    }
}

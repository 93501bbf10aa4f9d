//! The monitors of a partition that has its own firmware: one for each hart.

use septum_board::extent::Extent;
use septum_microkit::{Map, Pd, Perms, Region};
use septum_placement::{FINISHER, firmware};
use septum_protocols::firmware::{self as wiring, Grant, Hart, MAX_GRANTS, Monitor};
use septum_protocols::riscv::cove;
use septum_protocols::riscv::image::pmp::{R, W, X};
use septum_source::Diagnostics;
use zerocopy::IntoBytes;

use crate::draft::{Draft, table, window};
use crate::extensions::monitor_extras;
use crate::role::{Duty, Level, Role, Serves};

impl Draft<'_> {
    /// Adds the monitors of partition `index` to its broker, which maps its RAM as `ram`, and has
    /// some devices for confidential VMs, with a region for those.
    pub fn monitors(
        &mut self,
        index: usize,
        broker: &mut Pd,
        ram: &str,
        (devices, owners): (&[cove::Device], Option<String>),
    ) {
        let (model, guest) = (self.model, &self.guests[index]);
        let partition = &model.partitions[index];
        let (Some(firmware), Some(platform)) = (&partition.firmware, &model.board.riscv) else {
            return;
        };
        let (name, span) = (&partition.name.value, Some(firmware.path.span));
        let cores = &partition.cpus.value;
        let hart = |&core: &usize| Hart {
            id: core as u64,
            machine_context: platform.machine_context(core),
            supervisor_context: platform.supervisor_context(core).unwrap_or_default(),
        };
        let mut grants = self.grants(index);
        grants.truncate(MAX_GRANTS);
        let handover = partition
            .kernel
            .as_ref()
            .map(|_| guest.view.ram.base + firmware::HANDOVER);
        let common = Monitor {
            policy: firmware.policy,
            has_guest: partition.kernel.is_some().into(),
            vcpu: 0,
            vcpus: cores.len() as u64,
            harts: table(&Vec::from_iter(cores.iter().map(hart))),
            levels: (platform.mmu as u64 - 12) / 9,
            entry: guest.entry,
            arguments: [guest.tree.place.base, handover.unwrap_or(0)],
            ram: window(guest.view.ram),
            clint: platform.clint.base,
            plic: model.board.interrupt_controller.frames()[0].base,
            finisher: FINISHER,
            grants: table(&grants),
        };
        let role = Role {
            duty: Duty::Monitor,
            serves: Serves::Partition(index),
            level: Level::Everything,
            why: "runs its firmware, and maps its RAM",
        };
        let shared = Region::new(format!("{name}_monitors"), wiring::SHARED_SIZE);
        let shared = self.region(shared, span);
        for (vcpu, &core) in (0..).zip(cores) {
            let name = format!("{name}_monitor{vcpu}");
            let mut pd = Pd {
                id: wiring::CHILDREN as u64 + vcpu,
                stack_size: wiring::STACK_SIZE,
                ..self.pd(name, role, wiring::PRIORITY, core, span)
            };
            let extras = monitor_extras((&model.board, platform), partition, devices);
            self.configure(
                &mut pd,
                &[Monitor { vcpu, ..common }.as_bytes(), extras.as_bytes()].concat()[..],
            );
            pd.maps.extend(
                owners
                    .iter()
                    .map(|it| Map::new(it, cove::DEVICES, Perms::RW)),
            );
            pd.maps.push(Map::new(&shared, wiring::SHARED, Perms::RW));
            pd.maps.push(Map::new(ram, wiring::RAM, Perms::RW));
            self.monitors.push(septum_link::Monitor {
                pd: pd.name.clone(),
                parent: broker.name.clone(),
                vcpu,
            });
            broker.children.push(pd);
        }
    }

    /// Refuses a partition that has more than its monitors' tables hold.
    pub fn check_firmware(&self, report: &mut Diagnostics) {
        for (index, partition) in self.model.partitions.iter().enumerate() {
            if let Some(firmware) = &partition.firmware
                && self.grants(index).len() > MAX_GRANTS
            {
                let message =
                    format!("firmware can have at most {MAX_GRANTS} memories and devices");
                report.error(firmware.path.span, message);
            }
        }
    }

    /// All that partition `index` has.
    fn grants(&self, index: usize) -> Vec<Grant> {
        let (board, partition) = (&self.model.board, &self.model.partitions[index]);
        let view = &self.guests[index].view;
        let open = |place: Extent, rights: u8| Grant {
            window: window(place),
            rights: rights.into(),
            ..Grant::default()
        };
        let private = |grant| Grant {
            private: 1,
            ..grant
        };
        let emulated = |place| Grant {
            emulated: 1,
            ..open(place, R | W)
        };

        let share = firmware::share(partition);
        let rest = Extent::new(view.ram.base + share, view.ram.size - share);
        let mut grants = vec![
            open(Extent::new(view.ram.base, share), R | W | X),
            private(open(rest, R | W | X)),
            emulated(board.interrupt_controller.frames()[0]),
        ];
        grants.extend(view.emulated().map(|device| Grant {
            private: (!device.is_for_firmware).into(),
            ..emulated(device.registers)
        }));
        if let Some(aplic) = board.interrupt_controller.aplic() {
            let files = partition
                .cpus
                .value
                .iter()
                .map(|&hart| aplic.files_of(hart));
            grants.extend(files.map(|files| private(open(files, R | W))));
        }
        for shared in &view.shared {
            grants.push(private(open(
                shared.place,
                if shared.writable { R | W } else { R },
            )));
        }
        for owned in &partition.devices {
            grants.extend(owned.device.regs.iter().map(|regs| {
                Grant {
                    private: owned
                        .confidential
                        .map_or(owned.may_reach_memory(board).into(), |_| {
                            Grant::CONFIDENTIAL
                        }),
                    ..open(regs.pages(), R | W)
                }
            }));
        }
        grants.retain(|grant| grant.window.size != 0);
        grants.sort_by_key(|grant| grant.window.base);
        // Frames may share a page.
        grants.dedup_by(|next, grant| {
            let offset = grant.window.offset(next.window.base);
            offset
                .inspect(|offset| {
                    grant.window.size = grant.window.size.max(offset + next.window.size);
                    grant.private |= next.private;
                })
                .is_some()
        });
        grants
    }
}

//! A partition's broker and virtual machine, put together from what each feature adds.

use septum_board::Trigger;
use septum_install::PORTABLE_BROKER;
use septum_microkit::{Map, Pd, Perms, Schedule, Vcpu, Vm};
use septum_model::Delivery;
use septum_protocols::config::{self, Spi};
use septum_protocols::doorbell;
use septum_protocols::status::Status;
use septum_protocols::vmm::ToVmm;
use septum_protocols::wiring::{self, broker};
use septum_source::Diagnostics;

use crate::broker::{Broker, Wired, source_of};
use crate::draft::{Draft, entry_point, split_table, table, window};
use crate::processors::entry_status;
use crate::regions::status_region;
use crate::role::{Duty, Level, Role, Serves};

impl Draft<'_> {
    /// Reports a kernel that cannot run a guest on this board.
    pub fn check_kernel(&self, report: &mut Diagnostics) {
        let (board, first) = (&self.model.board, self.model.partitions.first());
        let Some(first) = first.filter(|_| !board.has_portable_guests()) else {
            return;
        };
        let (span, family) = (first.name.span, board.family());
        if self.setting.is_sel4() {
            report
.warning(span, format!("Microkit cannot build a partition on {family}"))
.help("an expansion only shows how the system is wired; its device trees and header are real");
        } else if !self.setting.has_extensions() {
            report
                .error(span, format!("`--portable` is not supported on {family}"))
                .help("a broker needs the embedded kernel's own calls there");
        }
    }

    /// Starts on the broker of partition `index`, with its devices.
    pub fn partition(&mut self, index: usize) -> Broker {
        let partition = &self.model.partitions[index];
        let (name, span) = (&partition.name.value, Some(partition.name.span));
        let cpus = &partition.cpus.value;
        let role = Role {
            duty: Duty::Broker,
            serves: Serves::Partition(index),
            level: Level::Everything,
            why: "holds its RAM, registers and interrupts",
        };
        let [priority, _] = self.priorities(index);
        let mut pd = Pd {
            id: (wiring::health::BROKERS + index) as u64,
            stack_size: broker::STACK_SIZE,
            smc: self.model.board.eemi.is_some(),
            extensions: self.setting.has_extensions(),
            ..self.pd(format!("{name}_broker"), role, priority, cpus[0], span)
        };
        if !pd.extensions && self.model.board.has_portable_guests() {
            pd.program.path = self.setting.install.pd(PORTABLE_BROKER);
        }
        let priority = wiring::GUEST_PRIORITY;
        let has_rival = self.model.plain.all_pds().iter().any(|other| {
            other.schedule.priority == priority && cpus.contains(&(other.cpu as usize))
        });
        let vcpu = |(id, &cpu)| Vcpu {
            id,
            cpu: Some(cpu as u32),
            knock: None,
            span: Some(partition.cpus.span),
        };
        let vm = Vm {
            name: name.clone(),
            schedule: if has_rival {
                Schedule::at(priority)
            } else {
                Schedule {
                    priority,
                    ..pd.schedule
                }
            },
            vcpus: (0..).zip(cpus).map(vcpu).collect(),
            maps: Vec::new(),
            span,
        };
        let gates = doorbell::Table {
            alarm_spacing: self.alarm_spacing(Some(index)),
            ..Default::default()
        };
        let mut broker = Broker::new(index, pd, vm, gates);
        if self.model.is_direct(index) {
            self.direct(&mut broker);
        } else {
            self.cpu_interface(&mut broker);
        }
        self.devices(&mut broker);
        self.counter_lines(&mut broker);
        self.attachable(&mut broker);
        self.dma_channel(&mut broker);
        broker.gate = (!self.guests[index].view.virtio.is_empty()).then(|| broker.channel());
        if self.model.measure {
            self.attest(&mut broker);
        }
        broker
    }

    /// Gives a broker its guest's memory, its VMM and its table.
    pub fn finish(&mut self, broker: Broker) -> Wired {
        let Broker {
            index,
            mut pd,
            mut vm,
            mut spis,
            doorbells,
            gates,
            quiesce,
            attachable,
            confidential,
            attest,
            iommu,
            gate,
            ..
        } = broker;
        let (partition, guest) = (&self.model.partitions[index], &self.guests[index]);
        let (board, view) = (&self.model.board, &guest.view);
        let (name, span) = (&partition.name.value, pd.span);
        let fast = partition.delivery == Delivery::Fast;

        let (ram, segments) = self.guest_ram(index, &mut pd, &mut vm);
        self.slots_and_dump(index, &mut pd);
        let status = self.region_for::<Status>(status_region(partition), span);
        pd.maps.push(Map::new(&status, broker::STATUS, Perms::RW));

        spis.extend(view.emulated_lines().map(|(device, line)| Spi {
            intid: line.irq,
            source: source_of(device.by),
            edge: (line.trigger == Trigger::Edge).into(),
            fast: fast.into(),
            channel: 0,
        }));
        // What is no device's must be in the first of the two fields.
        let is_long = spis.len() > config::MAX_SPIS;
        spis.sort_by_key(|spi| {
            (
                is_long && [config::source::DEVICE, config::source::CROWDED].contains(&spi.source),
                spi.intid,
            )
        });
        let (spis, more_spis) = split_table(&spis);
        let uart = view.uart.as_ref();
        let vmm_table = config::Vmm {
            uart: uart.map(|uart| window(uart.regs[0])).unwrap_or_default(),
            uart_intid: uart.map_or(0, |uart| uart.irqs[0].irq),
            has_console: self.has_terminal(index).into(),
            vcpus: vm.vcpus.len() as u64,
            uart_kind: board.default_uart().uart_code().into(),
            pci: partition.pci_bus(board).map(window).unwrap_or_default(),
        };
        let to_vmm = self.region_for::<ToVmm>(format!("{name}_to_vmm"), span);
        if self.setting.has_extensions()
            && board.injects_interrupts()
            && partition.delivery == Delivery::Checked
        {
            self.offers.push(septum_link::Offers {
                pd: pd.name.clone(),
                region: to_vmm.clone(),
            });
        }
        let terminal = self.vmm(&mut pd, index, &vmm_table, &to_vmm);

        let launch = self.launch(&mut pd, &mut vm);
        let gic = &board.interrupt_controller;
        let [distributor, cpu_frames] = gic.guest_frames(vm.vcpus.len()).map(window);
        let table = config::Broker {
            kernel: self.kernel(self.setting.has_extensions()),
            vcpus: vm.vcpus.len() as u32,
            gic_version: gic.version().into(),
            fast: fast.into(),
            direct: self.model.is_direct(index).into(),
            starts_first: (self.starts_first(index) && !self.has_dma(index)).into(),
            gic_lines: gic.lines().into(),
            distributor,
            cpu_frames,
            watchdog: view.watchdog.map(window).unwrap_or_default(),
            emulated: table(&[vmm_table.uart, vmm_table.pci]),
            ram: window(view.ram),
            entry: guest.entry,
            device_tree: guest.tree.place.base,
            launch: launch.unwrap_or(0),
            vmm_entry: entry_point(&pd.children[0].program.path),
            has_decoys: self.setting.is_sel4().into(),
            has_alarm: self.host().is_none_or(|host| host == index).into(),
            segments: table(&segments),
            spis,
            more_spis,
            doorbells: table(&doorbells),
            quiesce: table(&quiesce),
            attest: attest.map_or(0, |channel| 1 << channel),
            attachable: table(&attachable),
            eemi: self.eemi(index),
            iommu: iommu as u64,
            plic: self.plic(index, &mut pd, &mut vm),
            banks: table(&Vec::from_iter(
                view.banks.iter().map(|bank| window(bank.place)),
            )),
            aborts: partition.aborts.is_some().into(),
            entry_status: entry_status(guest.state),
            gate: gate.map_or_else(Default::default, |it| self.gate(index, &mut pd, it)),
            monitor_entry: (partition.firmware.as_ref()).map_or(0, |_| {
                entry_point(&self.setting.install.pd(Duty::Monitor.program()))
            }),
            keeps_ram: partition.keeps_ram.is_some().into(),
            hides_registers: (partition.firmware.as_ref())
                .is_some_and(|it| it.secrets().is_some())
                .into(),
        };
        self.configure(&mut pd, &table);
        if !doorbells.is_empty() {
            self.configure_doorbells(&mut pd, &gates);
        }
        if self.setting.is_sel4() {
            let decoy = |vcpu: &Vcpu| Vcpu {
                id: vcpu.id + broker::DECOYS as u64,
                ..vcpu.clone()
            };
            let decoys: Vec<_> = vm.vcpus[1..].iter().map(decoy).collect();
            vm.vcpus.extend(decoys);
        }
        let vm_devices = self.broker_extras(index, &mut pd, &confidential);
        self.monitors(index, &mut pd, &ram, (&confidential, vm_devices));
        pd.vm = Some(vm);
        Wired {
            broker: pd,
            status,
            to_vmm,
            terminal,
        }
    }
}

//! A broker shares the PLIC or the APLIC out, and receives none of its guest's interrupts itself.

use septum_board::extent::{Extent, PAGE};
use septum_gic::plic::{Register, SHARED_SIZE};
use septum_microkit::{Pd, Perms, Vm};
use septum_model::{Delivery, Partition};
use septum_protocols::riscv::{FILES_STRIDE, FILES_WINDOW, Hart, PLIC_WINDOW, Plic};
use septum_source::Diagnostics;

use crate::draft::{Draft, device_map, table, window};

/// One context serves all of a hart's sources, so one `checked` device makes all of them so.
pub fn is_direct(partition: &Partition) -> bool {
    let mut deliveries = partition.devices.iter().map(|owned| owned.delivery);
    partition.delivery == Delivery::Direct && deliveries.all(|each| each == Delivery::Direct)
}

/// The region with a hart's IMSIC files.
pub fn files_region(hart: usize) -> String {
    format!("septum-imsic{hart}")
}

const _: () = assert!(SHARED_SIZE == septum_protocols::riscv::aia::DOMAIN_SIZE);

impl Draft<'_> {
    /// Gives the broker of partition `index` the PLIC's shared registers, and its harts' contexts; or
    /// the APLIC's domain for S-mode, and its harts' files, which its guest has too.
    pub fn plic(&mut self, index: usize, broker: &mut Pd, vm: &mut Vm) -> Plic {
        let (board, partition) = (&self.model.board, &self.model.partitions[index]);
        let Some(platform) = &board.riscv else {
            return Plic::default();
        };
        let registers = board.interrupt_controller.frames()[0];
        if index == 0 {
            self.region_at(
                "plic".into(),
                Extent::new(registers.base, SHARED_SIZE),
                None,
            );
        }
        broker.maps.push(device_map("plic", PLIC_WINDOW, Perms::RW));
        let mut harts = Vec::new();
        for (vcpu, &core) in (0..).zip(&partition.cpus.value) {
            if let Some(aplic) = board.interrupt_controller.aplic() {
                let files = aplic.files_of(core);
                let region = self.region_at(files_region(core), files, None);
                (broker.maps).push(device_map(
                    &region,
                    FILES_WINDOW + vcpu * FILES_STRIDE,
                    Perms::RW,
                ));
                vm.maps.push(device_map(&region, files.base, Perms::RW));
                harts.push(Hart {
                    id: core as u32,
                    context: 0,
                });
                continue;
            }
            let context = platform.supervisor_context(core).unwrap_or_default();
            let offset = Register::Threshold { context }.offset();
            let page = Extent::new(registers.base + offset, PAGE);
            let region = format!("plic_context{context}");
            self.banked_region(&region, page);
            (broker.maps).push(device_map(&region, PLIC_WINDOW + offset, Perms::RW));
            harts.push(Hart {
                id: core as u32,
                context,
            });
        }
        Plic {
            window: window(registers),
            direct: is_direct(partition).into(),
            harts: table(&harts),
        }
    }

    /// Refuses a `direct` device whose hart's claims trap.
    pub fn check_plic(&self, report: &mut Diagnostics) {
        if self.model.board.interrupt_controller.kind() != "plic" {
            return;
        }
        let partitions = self.model.partitions.iter();
        let checked = partitions.filter(|partition| partition.delivery == Delivery::Checked);
        for owned in checked.flat_map(|partition| &partition.devices) {
            if owned.delivery == Delivery::Direct {
                report
.error(owned.name.span, "a device of a `checked` partition cannot be `direct`")
.help("a hart claims all its interrupts through one register, which traps or does not");
            }
        }
    }
}

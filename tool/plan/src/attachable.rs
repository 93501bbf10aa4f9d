//! Devices that a guest may attach at run time.

use septum_board::extent::LARGE_PAGE;
use septum_link::Candidate;
use septum_microkit::Perms;
use septum_protocols::config::{ATTACHABLE_WINDOW, Attachable, QuiesceWrite};
use septum_source::Diagnostics;

use crate::broker::Broker;
use crate::devices::{frames, irq, spi};
use crate::draft::{Draft, device_map, table};

impl Draft<'_> {
    /// Refuses them on a kernel that cannot move a device.
    pub fn check_attachable(&self, report: &mut Diagnostics) {
        let help = match self.setting.is_sel4() {
            true => "Microkit fixes each mapping and line at build time; use `--kernel embedded`",
            false => "it needs the embedded kernel's own calls",
        };
        for owned in self.model.partitions.iter().flat_map(|it| it.attachable()) {
            if let Some(message) = self.setting.refusal("attachable") {
                report.error(owned.attachable, message).help(help);
            }
        }
    }

    /// Gives the broker what it needs to attach each such device, and to reset it.
    pub fn attachable(&mut self, broker: &mut Broker) {
        let mut own_address = ATTACHABLE_WINDOW;
        for owned in self.model.partitions[broker.index].attachable() {
            let (name, device) = (&owned.name.value, &owned.device);
            // Every candidate's broker maps the same region, and writes to it only as the owner.
            let (region, pages) = (format!("attachable_{name}"), device.regs[0].pages());
            if self.candidates.iter().all(|other| other.device != *name) {
                self.region_at(region.clone(), pages, Some(owned.regs_span));
            }
            let map = device_map(&region, own_address, Perms::RW);
            broker.pd.maps.push(map);
            let base = own_address + (device.regs[0].base - pages.base);
            own_address += pages.size.next_multiple_of(LARGE_PAGE);
            let reset = device.quiesce.iter().map(|write| QuiesceWrite {
                address: base + write.offset,
                value: write.value.into(),
            });

            let id = broker.channel() as u64;
            let (irqs, lines): (_, Vec<_>) = (device.irqs.iter())
                .map(|&line| {
                    let channel = broker.channel();
                    (irq(line, channel), spi(line, owned.delivery, channel))
                })
                .unzip();
            broker.attachable.push(Attachable {
                channel: id,
                lines: table(&lines),
                dma: self.dma_name(owned),
                reset: table(&reset.collect::<Vec<_>>()),
            });
            self.candidates.push(Candidate {
                device: name.clone(),
                pd: broker.pd.name.clone(),
                id,
                frames: frames([owned]).iter().map(|run| run.0.range()).collect(),
                irqs,
            });
        }
    }
}

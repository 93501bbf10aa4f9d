//! Hardware that a partition reaches directly.

use septum_board::extent::{Extent, LARGE_PAGE};
use septum_board::{InterruptController, Trigger};
use septum_microkit::{Irq, Perms};
use septum_model::{Delivery, OwnedDevice};
use septum_protocols::config::{QUIESCE_WINDOW, QuiesceWrite, Spi, source};
use septum_protocols::wiring::broker;

use crate::broker::Broker;
use crate::draft::{Draft, device_map, table};

impl Draft<'_> {
    /// On a GICv2, shows the guest the virtual CPU interface in place of the real one.
    pub fn cpu_interface(&mut self, broker: &mut Broker) {
        let InterruptController::Gicv2 {
            cpu_interface,
            virtual_cpu_interface,
            ..
        } = self.model.board.interrupt_controller
        else {
            return;
        };
        let pages = if self.setting.has_extensions() {
            &["gicv"][..]
        } else {
            &["gicv", "gicv_dir"]
        };
        let parts = septum_board::gic_pages(virtual_cpu_interface)
            .into_iter()
            .zip(septum_board::gic_pages(cpu_interface));
        for (&name, (real, seen)) in pages.iter().zip(parts) {
            self.banked_region(name, real);
            broker.vm.maps.push(device_map(name, seen.base, Perms::RW));
        }
        if !self.setting.has_extensions() {
            broker
                .pd
                .maps
                .push(device_map(pages[0], broker::GICV, Perms::R));
        }
    }

    /// Gives the guest its devices' registers.
    pub fn devices(&mut self, broker: &mut Broker) {
        let partition = &self.model.partitions[broker.index];
        let mut own_address = QUIESCE_WINDOW;
        for (number, (pages, first)) in frames(partition.fixed()).into_iter().enumerate() {
            let name = format!(
                "{}_device{number}_{}",
                partition.name.value, first.name.value
            );
            let region = self.region_at(name, pages, Some(first.regs_span));
            broker
                .vm
                .maps
                .push(device_map(&region, pages.base, Perms::RW));

            let inside = partition.fixed().map(|owned| &owned.device);
            let inside = inside.filter(|device| pages.contains(device.regs[0]));
            let before = broker.quiesce.len();
            broker.quiesce.extend(inside.flat_map(|device| {
                let base = own_address + (device.regs[0].base - pages.base);
                device.quiesce.iter().map(move |write| QuiesceWrite {
                    address: base + write.offset,
                    value: write.value.into(),
                })
            }));
            // It has those pages to itself.
            if first.confidential.is_some() {
                let reset = table(&broker.quiesce[before..]);
                self.confidential_device(broker, first, reset);
            }
            if broker.quiesce.len() > before {
                broker
                    .pd
                    .maps
                    .push(device_map(&region, own_address, Perms::RW));
                own_address += pages.size.next_multiple_of(LARGE_PAGE);
            }
        }
    }
}

/// A board's line, delivered on `channel`.
pub fn irq(line: septum_board::Irq, channel: usize) -> Irq {
    let trigger = match line.trigger {
        Trigger::Level => septum_microkit::Trigger::Level,
        Trigger::Edge => septum_microkit::Trigger::Edge,
    };
    Irq::new(line.irq.into(), channel as u64, trigger)
}

/// The same, for a broker's table.
pub fn spi(line: septum_board::Irq, delivery: Delivery, channel: usize) -> Spi {
    Spi {
        intid: line.irq,
        source: source::DEVICE,
        edge: (line.trigger == Trigger::Edge).into(),
        fast: (delivery == Delivery::Fast).into(),
        channel: channel as u8,
    }
}

/// The pages of these devices, each run with its first device. Regions may not overlap, so
/// devices that share a page share a run.
pub fn frames<'a>(
    devices: impl IntoIterator<Item = &'a OwnedDevice>,
) -> Vec<(Extent, &'a OwnedDevice)> {
    let each = devices.into_iter().flat_map(|owned| {
        owned
            .device
            .regs
            .iter()
            .map(move |regs| (regs.pages(), owned))
    });
    let mut frames: Vec<_> = each.collect();
    frames.sort_by_key(|(pages, _)| pages.base);
    frames.dedup_by(|(next, _), (run, _)| {
        let joins = run.overlaps(*next);
        if joins {
            run.size = run.end().max(next.end()) - run.base;
        }
        joins
    });
    frames
}

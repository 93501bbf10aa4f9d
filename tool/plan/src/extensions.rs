//! What a RISC-V broker and its monitors are told of newer harts, and of confidential VMs' devices.

use septum_board::Board;
use septum_board::riscv::Platform;
use septum_microkit::{Map, Pd, Perms, Region};
use septum_model::{Delivery, OwnedDevice, Partition};
use septum_protocols::config::{MAX_RESET_WRITES, QuiesceWrite, Spi, source};
use septum_protocols::riscv::cove;
use septum_protocols::riscv::image::pmp;
use septum_protocols::riscv::tables::{
    BROKER_EXTRAS, BrokerExtras, Event, MonitorExtras, VM_DEVICES,
};
use zerocopy::IntoBytes;

use crate::broker::Broker;
use crate::devices::{irq, spi};
use crate::draft::{Draft, table, window};

/// The CSRs that OpenSBI uses for an extension that it finds in its tree.
const IDLE_CSRS: [(&str, &[u16]); 3] = [
    ("sstc", &[0x14d]),
    (
        "smstateen",
        &[0x30c, 0x30d, 0x30e, 0x30f, 0x10c, 0x10d, 0x10e, 0x10f],
    ),
    ("zkr", &[0x747]),
];

/// The rest of the table of a partition's monitors.
pub fn monitor_extras(
    (board, platform): (&Board, &Platform),
    partition: &Partition,
    devices: &[cove::Device],
) -> MonitorExtras {
    let idle = IDLE_CSRS.iter().filter(|(name, _)| platform.has(name));
    MonitorExtras {
        missing_entries: (pmp::ENTRIES as u64).saturating_sub(platform.pmp_entries.into()),
        files: board
            .interrupt_controller
            .aplic()
            .map_or(0, |it| it.machine_files),
        has_counters: partition.pmu.is_some().into(),
        idle_csrs: table(&Vec::from_iter(
            idle.flat_map(|(_, csrs)| csrs.iter().copied()),
        )),
        devices: table(devices),
    }
}

impl Draft<'_> {
    /// The broker takes the device's line, and tells the guest of it by a virtual one with that number.
    pub fn confidential_device(
        &self,
        broker: &mut Broker,
        owned: &OwnedDevice,
        reset: [QuiesceWrite; MAX_RESET_WRITES],
    ) {
        let mut device = cove::Device {
            pages: window(owned.device.regs[0].pages()),
            source: 0,
            channel: 0,
            reset,
        };
        if let Some(&line) = owned.device.irqs.first() {
            let channel = broker.channel();
            (device.source, device.channel) = (line.irq, channel as u32);
            broker.pd.irqs.push(irq(line, channel));
            broker.spis.push(Spi {
                source: source::DOORBELL,
                ..spi(line, Delivery::Direct, 0)
            });
        }
        broker.confidential.push(device);
    }

    /// Gives a broker the rest of its table. Returns the region that it shares with its monitors, if
    /// there are `devices`.
    pub fn broker_extras(
        &mut self,
        index: usize,
        broker: &mut Pd,
        devices: &[cove::Device],
    ) -> Option<String> {
        let (board, partition) = (&self.model.board, &self.model.partitions[index]);
        let platform = board.riscv.as_ref()?;
        let counters = partition.pmu.map_or(0, |_| platform.counter_bits());
        let events = platform.events.iter().map(|it| Event {
            index: it.event,
            counters: it.counters.unwrap_or(u32::MAX) & !0b111,
            selector: it.selector,
        });
        let extras = BrokerExtras {
            files: board
                .interrupt_controller
                .aplic()
                .map_or(0, |it| 1 << it.guest_index_bits),
            counters,
            shares_harts: self.shares_harts(index).into(),
            has_overflow: platform.has("sscofpmf").into(),
            events: table(&Vec::from_iter(events)),
            devices: table(devices),
        };
        let name = &partition.name.value;
        let region = self.region(
            Region::filled(format!("septum-extras_{name}"), extras.as_bytes()),
            broker.span,
        );
        broker.maps.push(Map::new(region, BROKER_EXTRAS, Perms::R));
        devices.first()?;
        let shared = self.region_for::<cove::Devices>(format!("septum-vms_{name}"), broker.span);
        broker.maps.push(Map::new(&shared, VM_DEVICES, Perms::RW));
        Some(shared)
    }
}

//! What the `iommu` PD needs for PCI, and what a partition needs for its functions' messages.

use septum_board::extent::{Extent, PAGE};
use septum_board::pci::{BUS_SIZE, Msi, MsiKind};
use septum_microkit::{End, Map, Pd, Perms};
use septum_protocols::iommu::{Bridge, PciTree, wiring};
use septum_protocols::wiring::vmm;
use septum_source::Diagnostics;

use crate::draft::{Draft, device_map, end, table, window};
use crate::plic::files_region;

/// The region with the page to which messages go.
const DOORBELL: &str = "septum-msi";

impl Draft<'_> {
    /// Refuses messages where the kernel has no driver for what takes them.
    pub fn check_messages(&self, report: &mut Diagnostics) {
        let has_its = self.model.msi().is_some_and(|msi| msi.kind == MsiKind::Its);
        let mut partitions = self
            .model
            .partitions
            .iter()
            .filter(|_| has_its && self.setting.is_sel4());
        if let Some(partition) = partitions.find(|it| it.senders().next().is_some()) {
            report
                .error(
                    partition.name.span,
                    "`msi` through an ITS is not supported on seL4",
                )
                .help("seL4 has no LPIs; use `--kernel embedded`");
        }
    }

    /// Maps the buses that are in use in `pd`, and returns its table of them.
    pub fn pci(&mut self, pd: &mut Pd) -> PciTree {
        let model = self.model;
        if let Some(pci) = model.pci() {
            let buses = Extent::new(pci.config.base, (model.bridges.len() as u64 + 1) * BUS_SIZE);
            let region = self.region_at("iommu_pci".into(), buses, pd.span);
            pd.maps.push(device_map(&region, wiring::PCI, Perms::RW));
        }
        let bridges = model.bridges.iter().map(|bridge| Bridge {
            windows: bridge.windows.map(|it| it.map(window).unwrap_or_default()),
            id: bridge.id.into(),
            first_bus: (*bridge.buses.start()).into(),
            last_bus: (*bridge.buses.end()).into(),
        });
        let functions = Vec::from_iter(
            model
                .masters()
                .into_iter()
                .map(|owned| owned.device.pci.as_ref()),
        );
        let senders =
            (functions.iter().enumerate()).filter(|(_, it)| it.is_some_and(|it| it.has_messages));
        let files = model
            .board
            .interrupt_controller
            .aplic()
            .map(|it| it.files()[1]);
        PciTree {
            doorbell: files.map_or(
                model.msi().map_or(0, |msi| msi.page().base + Msi::DOORBELL),
                |it| it.base,
            ),
            pages: files.map_or(0, |it| it.size / PAGE - 1),
            senders: senders.map(|(index, _)| 1 << index).sum(),
            ids: table(&Vec::from_iter(
                functions.iter().map(|it| it.map_or(0, |it| it.id())),
            )),
            bridges: table(&Vec::from_iter(bridges)),
        }
    }

    /// Lets the functions of a partition send messages, if they are to. It is `owner` to the `iommu`
    /// PD. Returns what that adds to its devices' view.
    pub fn messages(
        &mut self,
        iommu: &mut Pd,
        owner: usize,
        index: usize,
        broker: &mut Pd,
    ) -> Vec<Map> {
        let (partition, span) = (&self.model.partitions[index], broker.span);
        if partition.senders().next().is_none() {
            return Vec::new();
        }
        let caller = End {
            pp: true,
            notify: false,
            ..end(&broker.children[0].name, vmm::IOMMU)
        };
        self.connect(
            [
                caller,
                End {
                    notify: false,
                    ..end(&iommu.name, wiring::VMMS + owner)
                },
            ],
            span,
        );
        if let Some(aplic) = self.model.board.interrupt_controller.aplic() {
            let file = |&hart: &usize| {
                device_map(&files_region(hart), aplic.files_of(hart).base, Perms::RW)
            };
            return partition.cpus.value.iter().map(file).collect();
        }
        self.doorbell(iommu, index, broker).into_iter().collect()
    }

    /// The same for a GIC's one page.
    fn doorbell(&mut self, iommu: &mut Pd, index: usize, broker: &mut Pd) -> Option<Map> {
        let (partition, page, span) = (
            &self.model.partitions[index],
            self.model.msi()?.page(),
            broker.span,
        );
        // The guest's driver reads a register there. It gets zeros, and cannot send a message itself.
        let zeros = self.region_for::<[u8; PAGE as usize]>(
            format!("septum-msi_{}", partition.name.value),
            span,
        );
        broker
            .vm
            .as_mut()?
            .maps
            .push(Map::new(zeros, page.base, Perms::R));
        self.driven()?;
        if !self.has_added(DOORBELL) {
            self.region_at(DOORBELL.into(), page, span);
            iommu
                .maps
                .push(device_map(DOORBELL, wiring::DOORBELL, Perms::R));
        }
        Some(device_map(DOORBELL, page.base, Perms::RW))
    }
}

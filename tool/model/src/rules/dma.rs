//! The rules for devices that do DMA.

use septum_board::dma::{Iommu, Master};
use septum_board::extent::Extent;
use septum_board::pci::Pci;
use septum_board::{Board, Device};
use septum_protocols::iommu::{MAX_DEVICES, MAX_OWNERS};
use septum_source::Diagnostics;

use crate::elements::device::OwnedDevice;
use crate::elements::driver::Driver;
use crate::model::Model;

impl Model {
    /// The drivers that have a device that does DMA. The `iommu` PD numbers them after the partitions.
    pub fn confined(&self) -> impl Iterator<Item = &Driver> {
        (self.drivers.iter()).filter(|driver| driver.masters().next().is_some())
    }

    /// The indices of the partitions that have such a device, in the order of the `iommu` PD's numbers.
    pub fn dma_partitions(&self) -> impl Iterator<Item = usize> {
        (0..self.partitions.len())
            .filter(|&index| self.partitions[index].masters().next().is_some())
    }

    /// Each listing of a device that does DMA, with the `iommu` PD's number for its owner.
    pub fn listed_masters(&self) -> impl Iterator<Item = (usize, &OwnedDevice)> {
        let partitions = self
            .dma_partitions()
            .map(|index| &self.partitions[index].devices);
        let owners = partitions.chain(self.confined().map(|it| &it.devices));
        let all = (owners.enumerate()).flat_map(|(at, all)| all.iter().map(move |it| (at, it)));
        all.filter(|(_, owned)| owned.device.dma.is_some())
    }

    /// Each device that does DMA, once, in the order of the `iommu` PD's table.
    pub fn masters(&self) -> Vec<&OwnedDevice> {
        let mut masters: Vec<&OwnedDevice> = Vec::new();
        for (_, owned) in self.listed_masters() {
            if masters.iter().all(|m| m.name.value != owned.name.value) {
                masters.push(owned);
            }
        }
        masters
    }

    fn uses(&self, test: impl Fn(&Device) -> bool) -> bool {
        (self.listed_masters()).any(|(_, owned)| test(&owned.device))
    }

    /// The board's IOMMU, if a device in use is behind it.
    pub fn iommu(&self) -> Option<&Iommu> {
        (self.board.iommu.as_ref()).filter(|_| self.uses(|device| device.stream().is_some()))
    }

    /// The board's PCI bus, if a device in use is on it.
    pub fn pci(&self) -> Option<&Pci> {
        (self.board.pci.as_ref()).filter(|_| self.uses(|device| device.pci.is_some()))
    }
}

pub fn check(model: &Model, report: &mut Diagnostics) {
    let driven = model.drivers.iter().flat_map(|driver| &driver.devices);
    for owned in (model.partitions.iter().flat_map(|p| &p.devices)).chain(driven) {
        check_device(&model.board, owned, report);
    }
    if let Some((_, extra)) = model.listed_masters().find(|it| it.0 == MAX_OWNERS) {
        let message =
            format!("at most {MAX_OWNERS} partitions and drivers can have devices that do DMA");
        report.error(extra.name.span, message);
    }
    for shared in &model.shared {
        let Some(at) = shared.phys_addr else { continue };
        if let Some(key) = control_at(&model.board, &[Extent::new(at.value, shared.size.value)]) {
            let message = format!("`{}` overlaps the board's `{key}`", shared.name.value);
            report.error(at.span, message).help(CONTROL_HELP);
        }
    }

    let masters = model.masters();
    if let Some(extra) = masters.get(MAX_DEVICES) {
        let message = format!("a system has at most {MAX_DEVICES} devices that do DMA");
        report.error(extra.name.span, message);
        return;
    }
    for (index, owned) in masters.iter().enumerate() {
        let Some(stream) = owned.device.stream() else {
            continue;
        };
        if let Some(first) = (masters[..index].iter()).find(|m| m.device.stream() == Some(stream)) {
            let message = format!(
                "stream {stream:#x} already belongs to `{}`",
                first.name.value
            );
            report
                .error(owned.name.span, message)
                .also(first.name.span, "it is given here")
                .help("the IOMMU cannot tell two devices with one stream apart");
        }
    }
}

const CONTROL_HELP: &str = "whoever has those registers can direct DMA to any address";

fn control_at(board: &Board, places: &[Extent]) -> Option<&'static str> {
    let mut controls = board.dma_controls();
    let found = controls.find(|(_, regs)| places.iter().any(|place| place.overlaps(*regs)));
    found.map(|(key, _)| key)
}

fn check_device(board: &Board, owned: &OwnedDevice, report: &mut Diagnostics) {
    let (name, device) = (&owned.name.value, &owned.device);
    match (device.dma, owned.unprotected) {
        (None, Some(span)) => {
            report
                .error(span, format!("`{name}` does no DMA"))
                .help("remove the attribute");
        }
        (Some(_), Some(span)) => {
            let message = format!(
                "with unprotected DMA, `{name}` can read and write all memory, \
                 so every partition must trust its owner"
            );
            report.warning(span, message);
        }
        (Some(Master { stream: None, .. }), None) => {
            let error = report.error(
                owned.name.span,
                format!("`{name}` does DMA, and no IOMMU covers it"),
            );
            if board.iommu.is_some() && !board.devices.contains_key(name) && device.pci.is_none() {
                error.help("give its `stream_id`");
            }
            error.help(UNPROTECTED_HELP);
        }
        (_, None) => {
            if let Some(key) = control_at(board, &device.regs) {
                report
                    .error(
                        owned.regs_span,
                        format!("`{name}` overlaps the board's `{key}`"),
                    )
                    .help(CONTROL_HELP)
                    .help(UNPROTECTED_HELP);
            }
        }
    }
}

/// The way out where DMA cannot be confined.
pub const UNPROTECTED_HELP: &str = "to trust its owner with all memory, add dma=\"unprotected\"";

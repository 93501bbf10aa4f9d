//! DMA that comes into a system by some other way than a `<device>` that says so.
//!
//! The `iommu` PD confines only the devices that it is told of. A plain PD's map, a shared memory
//! with a `phys_addr` and a device that the file describes can each reach any other.

use septum_board::Device;
use septum_board::extent::Extent;
use septum_microkit::Pd;
use septum_source::{Diagnostics, Span};

use crate::elements::device::OwnedDevice;
use crate::elements::shared_memory::Who;
use crate::model::Model;

/// Someone who has registers that may direct DMA.
pub struct Unconfined {
    /// A plain PD or a partition.
    pub holder: String,
    pub is_pd: bool,
    /// The registers, and what can be done with them. It follows "maps".
    pub what: String,
    span: Option<Span>,
    /// What the board file says of the registers.
    pub knowledge: Knowledge,
}

/// What a board file says of some registers.
#[derive(Clone, Copy, PartialEq)]
pub enum Knowledge {
    /// They can start or direct DMA.
    Dma,
    /// They are a hazard, which draws a warning of its own.
    Hazard,
    /// Nothing, so they may do DMA.
    Nothing,
}

impl Model {
    /// Each once for each holder. Without partitions there is no promise to weaken.
    pub fn unconfined(&self) -> Vec<Unconfined> {
        let mut all: Vec<Unconfined> = Vec::new();
        if self.partitions.is_empty() {
            return all;
        }
        let mut add = |holder: &str, is_pd, place: Extent, span, is_described: bool| {
            if !place.is_valid() {
                return;
            }
            let known = self
                .dma_at(place)
                .into_iter()
                .map(|what| (what, Knowledge::Dma));
            let others = (!is_described).then(|| self.others_at(place));
            for (what, knowledge) in known.chain(others.into_iter().flatten()) {
                if !all.iter().any(|it| it.holder == holder && it.what == what) {
                    all.push(Unconfined {
                        holder: holder.into(),
                        is_pd,
                        what,
                        span,
                        knowledge,
                    });
                }
            }
        };
        let regions = self.plain.regions_by_name();
        for Pd { name, maps, vm, .. } in self.plain.all_pds() {
            let drivers = self.drivers.iter().filter(|it| it.model.is_none());
            let own = (drivers.filter(|it| it.name.value == *name)).flat_map(|it| &it.devices);
            // As in a partition, a device that says nothing of DMA may still be one that does it.
            let (masters, others): (Vec<_>, Vec<_>) = own.partition(|it| it.device.dma.is_some());
            let pages = |all: Vec<&OwnedDevice>| {
                let regs = all.iter().flat_map(|it| &it.device.regs);
                Vec::from_iter(regs.map(|regs| regs.pages()))
            };
            let (confined, described) = (pages(masters), pages(others));
            for map in maps.iter().chain(vm.iter().flat_map(|vm| &vm.maps)) {
                if let Some(region) = regions.get(map.mr.as_str())
                    && let Some(base) = region.phys_addr
                {
                    let place = Some(Extent::new(base, region.size)).filter(|it| it.is_valid());
                    for part in place.iter().flat_map(|place| place.less(&confined)) {
                        add(name, true, part, map.span, part.less(&described).is_empty());
                    }
                }
            }
        }
        for shared in &self.shared {
            let Some(base) = shared.phys_addr else {
                continue;
            };
            let place = Extent::new(base.value, shared.size.value);
            for who in shared.members.iter().map(|member| &member.who) {
                let (name, is_pd) = match &who.value {
                    Who::Partition { index, .. } => (&self.partitions[*index].name.value, false),
                    Who::Pd { name, .. } => (name, true),
                };
                add(name, is_pd, place, Some(who.span), true);
            }
        }
        for partition in &self.partitions {
            let silent = partition.devices.iter().filter(|d| d.device.dma.is_none());
            for owned in silent {
                for regs in owned.device.regs.iter().filter(|regs| regs.is_valid()) {
                    let span = Some(owned.regs_span);
                    add(&partition.name.value, false, regs.pages(), span, true);
                }
            }
        }
        all
    }

    /// What the board has in `place` that can start DMA.
    fn dma_at(&self, place: Extent) -> Vec<String> {
        let is_there = |device: &Device| device.regs.iter().any(|regs| regs.overlaps(place));
        let devices = self.board.devices.iter();
        let masters = devices.filter(|(_, device)| device.dma.is_some() && is_there(device));
        let masters = masters.map(|(name, device)| format!("`{name}`, {}", self.fate(device)));
        let controls = (self.board.dma_controls())
            .filter(|(_, regs)| regs.overlaps(place))
            .map(|(key, _)| format!("the board's `{key}`, which can direct DMA to any address"));
        masters.chain(controls).collect()
    }

    /// What becomes of the DMA of a device that no partition lists.
    fn fate(&self, device: &Device) -> String {
        let stream = device.stream().filter(|_| self.iommu().is_some());
        let masters = self.masters();
        match stream.map(|_| masters.iter().find(|m| m.device.stream() == stream)) {
            None => "whose DMA can reach all memory".into(),
            Some(Some(twin)) => format!(
                "whose DMA the IOMMU cannot tell from that of `{}`",
                twin.name.value
            ),
            Some(None) => "whose DMA can reach all memory until the `iommu` PD blocks it, \
                           as that does at boot on the embedded kernel"
                .into(),
        }
    }

    /// What else is in `place`: the board's hazards, and registers that its file lacks.
    fn others_at(&self, place: Extent) -> Vec<(String, Knowledge)> {
        let (mut rest, mut found) = (self.undescribed(place), Vec::new());
        // A hazard whose only harm is DMA draws no warning of its own in a PD's map.
        for hazard in self.board.hazards.iter().filter(|hazard| !hazard.dma) {
            if rest.iter().any(|part| part.overlaps(hazard.place())) {
                found.push((hazard.what.clone(), Knowledge::Hazard));
                rest = rest
                    .iter()
                    .flat_map(|part| part.less(&[hazard.place()]))
                    .collect();
            }
        }
        let unknown = "registers that the board file does not describe";
        found.extend((!rest.is_empty()).then(|| (unknown.into(), Knowledge::Nothing)));
        found
    }

    /// The parts of `place` that are neither RAM, a device nor a controller of the board's.
    fn undescribed(&self, place: Extent) -> Vec<Extent> {
        let board = &self.board;
        let devices = board.devices.values().flat_map(|device| &device.regs);
        let known = (devices.copied().chain(board.banks()))
            .chain(board.dma_controls().map(|(_, regs)| regs))
            .chain(board.interrupt_controller.frames());
        place.less(&Vec::from_iter(known.map(Extent::pages)))
    }
}

pub fn warn(model: &Model, report: &mut Diagnostics) {
    for each in model.unconfined() {
        let (holder, what) = (&each.holder, &each.what);
        let kind = if each.is_pd { "PD" } else { "partition" };
        if each.knowledge == Knowledge::Dma {
            report
                .warning(each.span, format!("{kind} `{holder}` maps {what}"))
                .help(format!("every partition must trust `{holder}`"))
                .help("DMA is confined only where the owner has the board's <device> by its name");
        } else if each.knowledge == Knowledge::Nothing {
            let message =
                format!("{kind} `{holder}` maps {what}; nothing confines any DMA of theirs");
            report
                .warning(each.span, message)
                .help(format!(
                    "if they do DMA, every partition must trust `{holder}`"
                ))
                .help("if they do none, add the device to a copy of the board file");
        }
    }
}

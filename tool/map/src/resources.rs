//! Memory, devices and the cache's colours, each with who can reach it.

use std::collections::BTreeMap;

use septum_board::extent::Extent;
use septum_model::OwnedDevice;
use serde::Serialize;

use super::survey::Survey;

#[derive(Serialize)]
pub struct Bank {
    pub base: u64,
    pub size: u64,
}

/// A region, or RAM that is nobody's to map.
#[derive(Serialize)]
pub struct Memory {
    pub name: String,
    pub kind: Kind,
    pub size: u64,
    /// The first physical address and the one after the last, if they are known. Coloured memory
    /// has only some of the pages between them.
    pub start: Option<u64>,
    pub end: Option<u64>,
    pub access: Vec<Access>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A guest's RAM.
    Guest,
    Shared,
    /// A plain `<memory_region>`.
    Region,
    /// The image, where it is loaded.
    Image,
    /// The firmware's.
    Reserved,
    /// Another region that Septum added.
    Internal,
}

/// A mapping.
#[derive(Serialize)]
pub struct Access {
    /// A PD, or a partition's guest.
    pub who: String,
    pub perms: String,
    pub address: u64,
}

#[derive(Serialize)]
pub struct Device {
    pub name: String,
    pub base: u64,
    pub size: u64,
    pub irqs: Vec<u32>,
    pub owners: Vec<String>,
    /// Whether its owners take turns.
    pub attachable: bool,
    /// `protected` or `unprotected`, if it has an owner and does DMA.
    pub dma: Option<&'static str>,
}

/// A device, and each partition or PD that lists it.
type Listed<'a> = (&'a septum_board::Device, Vec<(&'a str, &'a OwnedDevice)>);

impl Memory {
    fn overlaps(&self, regs: Extent) -> bool {
        let place = self.start.zip(self.end);
        place.is_some_and(|(start, end)| regs.overlaps(Extent::new(start, end - start)))
    }
}

impl Survey<'_> {
    pub(super) fn banks(&self) -> Vec<Bank> {
        let banks = self.planned.model.board.banks();
        banks
            .map(|Extent { base, size }| Bank { base, size })
            .collect()
    }

    /// In the order of physical addresses.
    pub(super) fn memory(&self) -> Vec<Memory> {
        let (model, system) = (&self.planned.model, &self.planned.plan.system);
        let mut access = BTreeMap::<&str, Vec<Access>>::new();
        for pd in &self.pds {
            let guest = pd.vm.iter().map(|vm| (&vm.name, &vm.maps));
            for (who, maps) in guest.chain([(&pd.name, &pd.maps)]) {
                for map in maps {
                    access.entry(&map.mr).or_default().push(Access {
                        who: who.clone(),
                        perms: map.perms.to_string(),
                        address: map.vaddr,
                    });
                }
            }
        }
        let plain = model.plain.regions_by_name();
        let mut all: Vec<Memory> = Vec::new();
        for region in &system.regions {
            // On seL4, coloured RAM is one numbered region for each run of its pages.
            let name = region.name.as_str();
            let (name, kind) = match self.planned.plan.guest_ram(name) {
                Some(whole) => (whole, Kind::Guest),
                None if plain.contains_key(name) => (name, Kind::Region),
                None if model.shared.iter().any(|it| it.name.value == name) => (name, Kind::Shared),
                None => (name, Kind::Internal),
            };
            let frames = self
                .layout
                .and_then(|image| image.regions.get(&region.name));
            let runs = || frames.into_iter().flat_map(|frames| frames.runs());
            let start = runs().map(|run| run.start).min().or(region.phys_addr);
            let end = (runs().map(|run| run.end).max()).or(start.map(|start| start + region.size));
            match all.last_mut().filter(|last| last.name == name) {
                Some(last) => {
                    last.size += region.size;
                    (last.start, last.end) = (last.start.min(start), last.end.max(end));
                }
                None => all.push(Memory {
                    name: name.into(),
                    kind,
                    size: region.size,
                    start,
                    end,
                    access: access.remove(region.name.as_str()).unwrap_or_default(),
                }),
            }
        }
        let image = (self.layout.iter()).map(|image| {
            let place = Extent::new(image.load_addr, image.bytes.len() as u64);
            ("image", Kind::Image, place)
        });
        let reserved = self.planned.placement.reserved.iter();
        let reserved = reserved.map(|each| (each.holder.as_str(), Kind::Reserved, each.place()));
        all.extend(image.chain(reserved).map(|(name, kind, place)| Memory {
            name: name.into(),
            kind,
            size: place.size,
            start: Some(place.base),
            end: Some(place.end()),
            access: Vec::new(),
        }));
        all.sort_by_key(|memory| memory.start.unwrap_or(u64::MAX));
        all
    }

    /// The board's devices and the file's own, in the order of their addresses.
    pub(super) fn devices(&self, memory: &[Memory]) -> Vec<Device> {
        let model = &self.planned.model;
        let drivers = Vec::from_iter(model.drivers.iter().map(septum_plan::driver_name));
        let mut all = BTreeMap::<&str, Listed>::new();
        for (name, device) in &model.board.devices {
            all.insert(name, (device, Vec::new()));
        }
        for partition in &model.partitions {
            for owned in &partition.devices {
                let entry = all.entry(&owned.name.value);
                let (_, owners) = entry.or_insert((&owned.device, Vec::new()));
                owners.push((&partition.name.value, owned));
            }
        }
        for (driver, name) in model.drivers.iter().zip(&drivers) {
            for owned in &driver.devices {
                let entry = all.entry(&owned.name.value);
                let (_, owners) = entry.or_insert((&owned.device, Vec::new()));
                owners.push((name, owned));
            }
        }
        let device = |(name, (device, listed)): (&str, Listed)| {
            let mut owners: Vec<String> = listed.iter().map(|(name, _)| (*name).into()).collect();
            if owners.is_empty() {
                let regions =
                    (memory.iter()).filter(|m| device.regs.iter().any(|&r| m.overlaps(r)));
                owners.extend(regions.flat_map(|m| &m.access).map(|a| a.who.clone()));
                owners.sort();
                owners.dedup();
            }
            let is_confined =
                !listed.is_empty() && listed.iter().all(|(_, d)| d.unprotected.is_none());
            Device {
                name: name.into(),
                base: device.regs[0].base,
                size: device.regs[0].size,
                irqs: device.irqs.iter().map(|line| line.irq).collect(),
                attachable: listed.iter().any(|(_, owned)| owned.attachable.is_some()),
                dma: (device.dma.is_some() && !owners.is_empty()).then_some(if is_confined {
                    "protected"
                } else {
                    "unprotected"
                }),
                owners,
            }
        };
        let mut devices: Vec<_> = all.into_iter().map(device).collect();
        devices.sort_by_key(|device| device.base);
        devices
    }

    pub(super) fn colors(&self) -> Vec<Vec<String>> {
        let model = &self.planned.model;
        let total = septum_model::color_count(&model.board).ok();
        let owners = |color| {
            let owners = model.partitions.iter().filter(|partition| {
                (model.colors_of(partition)).is_some_and(|own| own.iter().any(|c| c == color))
            });
            owners.map(|owner| owner.name.value.clone()).collect()
        };
        let total = total.filter(|_| model.has_colors());
        (0..total.unwrap_or(0)).map(owners).collect()
    }
}

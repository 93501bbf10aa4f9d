//! The `iommu` PD, which exists only if a partition or a driver has a device that does DMA.

use septum_board::dma::{Iommu, Kind};
use septum_board::extent::{Extent, LARGE_PAGE};
use septum_iommu::riscv::Riscv;
use septum_iommu::smmuv3::Smmuv3;
use septum_link::IoSpaces;
use septum_microkit::{End, Map, Pd, Perms};
use septum_model::{OwnedDevice, UNPROTECTED_HELP, padded};
use septum_protocols::config::QuiesceWrite;
use septum_protocols::iommu::{self, Headers, Mpus, NONE, Table, kind, wiring};
use septum_protocols::wiring::{STRIDE, broker, health};
use septum_source::Diagnostics;
use zerocopy::IntoBytes;

use crate::broker::Broker;
use crate::devices;
use crate::draft::{Draft, device_map, end, table, window};
use crate::regions::ram_regions;
use crate::role::{Duty, Level, Role, Serves};

/// The PD's name.
const IOMMU: &str = "iommu";

impl<'a> Draft<'a> {
    /// The IOMMU that the PD drives. Its tables need the addresses that only our linker knows.
    pub fn driven(&self) -> Option<&'a Iommu> {
        self.model.iommu().filter(|_| !self.setting.is_sel4())
    }

    /// Reports the devices whose DMA cannot be confined after all.
    pub fn check_dma(&self, report: &mut Diagnostics) {
        let masters = self.model.listed_masters().map(|(_, owned)| owned);
        for owned in masters.filter(|owned| self.setting.is_sel4() && owned.unprotected.is_none()) {
            let name = &owned.name;
            let message = format!("`{}` does DMA, and on seL4 no IOMMU covers it", name.value);
            report
                .error(name.span, message)
                .help("use `--kernel embedded`")
                .help(UNPROTECTED_HELP);
        }
        if let Some(iommu) = self.driven() {
            self.check_mpus(iommu, report);
        }
    }

    /// Whether a partition must wait for the PD before it starts.
    pub fn has_dma(&self, index: usize) -> bool {
        self.model.partitions[index].masters().next().is_some()
    }

    /// Lets a broker call the PD, if it has reason to.
    pub fn dma_channel(&mut self, broker: &mut Broker) {
        if let Some(owner) = self
            .model
            .dma_partitions()
            .position(|it| it == broker.index)
        {
            broker.iommu = broker.channel();
            let caller = End {
                pp: true,
                notify: false,
                ..end(&broker.pd.name, broker.iommu)
            };
            let callee = End {
                notify: false,
                ..end(IOMMU, owner)
            };
            self.connect([caller, callee], broker.pd.span);
        }
    }

    /// The word by which a broker names an attachable device to the PD, or 0.
    pub fn dma_name(&self, owned: &OwnedDevice) -> u64 {
        let masters = self.model.masters();
        let index = (masters.iter()).position(|other| other.name.value == owned.name.value);
        index.map_or(0, |index| index as u64 + 1)
    }

    /// Adds the PD as a child of `health`, whose first children are the brokers. Returns what the
    /// linker must make for it.
    pub fn iommu(&mut self, health: &mut Pd) -> Option<IoSpaces> {
        let masters = self.model.masters();
        let span = Some(masters.first()?.name.span);
        let (name, cpu) = (IOMMU.into(), health.cpu as usize);
        let why = match self.model.iommu() {
            Some(_) => "confines devices' DMA",
            None => "switches devices' DMA on and off",
        };
        let role = Role {
            duty: Duty::Iommu,
            serves: Serves::All,
            level: Level::Everything,
            why,
        };
        let mut pd = Pd {
            id: health::IOMMU as u64,
            schedule: self.iommu_schedule(),
            stack_size: health::STACK_SIZE,
            ..self.pd(name, role, wiring::PRIORITY, cpu, span)
        };
        let ends = [end(&health.name, health::IOMMU), end(IOMMU, wiring::HEALTH)];
        self.connect(ends, span);
        let tree = self.pci(&mut pd);
        let partitions = self.model.dma_partitions().enumerate();
        let spaces = partitions
            .map(|(owner, index)| self.serve(&mut pd, owner, index, &mut health.children[index]));
        let mut spaces = Vec::from_iter(spaces);
        let mut drivers = 0u64;
        for owner in std::mem::take(&mut self.owners) {
            let offset = spaces.len() as u64 * STRIDE;
            let shared = |region, address| Map::new(region, address + offset, Perms::RW);
            pd.maps.push(shared(owner.status, wiring::STATUS));
            // It copies the header of every function that is its owner's for good.
            let headers = (owner.headers).or_else(|| {
                let name = format!("septum-pci{}", spaces.len());
                (self.model.pci()).map(|_| self.region_for::<Headers>(name, span))
            });
            pd.maps
                .extend(headers.map(|it| shared(it, wiring::HEADERS)));
            drivers |= 1 << spaces.len();
            spaces.push(owner.maps);
        }

        let mut next = wiring::DEVICES;
        let entry = |owned| self.entry(owned, &mut pd, &mut next);
        let entries: Vec<_> = masters.iter().copied().map(entry).collect();
        let streams = masters.iter().filter_map(|owned| owned.device.stream());
        let stream_bits = u32::BITS - streams.max().unwrap_or(0).leading_zeros();
        let (mut kind, mut io, mut mpus) = (0, None, Mpus::default());
        if let Some(iommu) = self.driven() {
            let region = self.region_at("iommu_registers".into(), iommu.regs, span);
            (pd.maps).push(device_map(&region, wiring::REGISTERS, Perms::RW));
            pd.irqs
                .extend(iommu.irq.map(|line| devices::irq(line, wiring::IRQ)));
            mpus = self.mpus(iommu, &mut pd);
            let memory;
            (kind, memory) = match iommu.kind {
                Kind::Smmu500 => (kind::SMMU500, 0),
                Kind::Smmuv3 => (kind::SMMUV3, Smmuv3::memory_size(stream_bits)),
                Kind::Riscv => (kind::RISCV, Riscv::memory_size(stream_bits)),
                Kind::Mpu => (kind::MPU, 0),
            };
            io = (iommu.kind != Kind::Mpu).then(|| IoSpaces {
                pd: IOMMU.into(),
                spaces,
                memory,
            });
        }
        let config = Table {
            kernel: self.kernel(false),
            kind,
            stream_bits,
            devices: table(&entries),
            mpus,
        };
        self.configure(
            &mut pd,
            &[config.as_bytes(), drivers.as_bytes(), tree.as_bytes()].concat()[..],
        );
        health.children.push(pd);
        io
    }

    /// Connects the PD to a partition, and returns what that partition's devices see: the maps of
    /// its guest that are memory.
    fn serve(&mut self, pd: &mut Pd, owner: usize, index: usize, broker: &mut Pd) -> Vec<Map> {
        let (partition, offset) = (&self.model.partitions[index], owner as u64 * STRIDE);
        let status = broker.maps.iter().find(|map| map.vaddr == broker::STATUS);
        let status = status.expect("every broker has this map").mr.clone();
        (pd.maps).push(Map::new(status, wiring::STATUS + offset, Perms::RW));
        if partition.pci_bus(&self.model.board).is_some() {
            let name = format!("{}_pci", partition.name.value);
            let headers = self.region_for::<Headers>(name, broker.span);
            (pd.maps).push(Map::new(&headers, wiring::HEADERS + offset, Perms::RW));
            let vmm = &mut broker.children[0];
            vmm.maps.push(Map::new(headers, wiring::HEADERS, Perms::R));
        }
        let doorbell = self.messages(pd, owner, index, broker);
        let view = &self.guests[index].view;
        let mut memories = Vec::from_iter(ram_regions(partition, view).map(|(name, _)| name));
        memories.extend(view.shared.iter().map(|shared| shared.name.clone()));
        let is_memory = |map: &&Map| memories.contains(&map.mr);
        let maps = broker.vm.iter().flat_map(|vm| &vm.maps);
        maps.filter(is_memory).cloned().chain(doorbell).collect()
    }

    /// A device's entry in the PD's table. Its first frame is mapped at `next` if that needs it.
    fn entry(&self, owned: &OwnedDevice, pd: &mut Pd, next: &mut u64) -> iommu::Device {
        let (name, device) = (&owned.name.value, &owned.device);
        let (mut users, mut unprotected) = (0, 0);
        for (index, listed) in (self.model.listed_masters()).filter(|it| it.1.name.value == *name) {
            users |= 1 << index;
            unprotected |= u8::from(listed.unprotected.is_some()) << index;
        }
        let (busy, first) = (device.dma.and_then(|dma| dma.busy), device.regs[0]);
        let mut base = 0;
        if busy.is_some() || !device.quiesce.is_empty() {
            let mut fixed = (self.system.regions.iter())
                .filter_map(|region| Some((region, Extent::new(region.phys_addr?, region.size))));
            let found = fixed.find(|(_, pages)| pages.contains(first));
            let (region, pages) = found.expect("its owner maps it");
            pd.maps.push(device_map(&region.name, *next, Perms::RW));
            base = *next + (first.base - pages.base);
            *next += pages.size.next_multiple_of(LARGE_PAGE);
        }
        let quiesce = device.quiesce.iter().map(|write| QuiesceWrite {
            address: base + write.offset,
            value: write.value.into(),
        });
        let (pci, mut bars) = (device.pci.as_ref(), <[_; 6]>::default());
        for (&bar, &regs) in pci.iter().flat_map(|pci| &pci.bars).zip(&device.regs) {
            bars[bar] = window(regs);
        }
        iommu::Device {
            name: padded(name),
            users,
            unprotected,
            attachable: owned.attachable.is_some().into(),
            stream: device.stream().unwrap_or(NONE),
            slot: pci.map_or(NONE, |pci| pci.shown_slot()),
            id: pci.map_or(0, |pci| u32::from(pci.device) << 16 | u32::from(pci.vendor)),
            bars,
            busy: busy.map_or(0, |busy| base + busy.offset),
            busy_mask: busy.map_or(0, |busy| busy.mask.into()),
            quiesce: table(&quiesce.collect::<Vec<_>>()),
        }
    }
}

//! The PDs that own devices that do DMA: Septum's drivers, and plain PDs with a `<device>`.

use septum_board::Property;
use septum_board::dma::Kind;
use septum_board::extent::{Extent, PAGE};
use septum_link::{Held, IoSpaces};
use septum_microkit::{Map, Pd, Perms, Region};
use septum_model::{Driver, padded};
use septum_protocols::config::{NAME_SIZE, Served};
use septum_protocols::driver::{self, DATA_SIZE, Range, Table};
use septum_protocols::iommu::{Header, Headers};
use septum_protocols::served::BLOCK;
use septum_protocols::status::Status;
use septum_protocols::wiring::{STRIDE, health};
use septum_source::Diagnostics;

use crate::devices::irq;
use crate::draft::{Draft, Owner, device_map, entry_point, table};
use crate::regions::{driver_data, driver_name};
use crate::role::{Duty, Level, Role, Serves};

impl<'a> Draft<'a> {
    /// The drivers that have a device that does DMA, each with its position among all drivers.
    pub fn confined(&self) -> impl Iterator<Item = (usize, &'a Driver)> + use<'a> {
        let all = self.model.drivers.iter().enumerate();
        all.filter(|(_, driver)| driver.masters().next().is_some())
    }

    /// Reports what cannot be done for a driver.
    pub fn check_drivers(&self, report: &mut Diagnostics) {
        let has_mpus = (self.model.iommu()).is_some_and(|iommu| iommu.kind == Kind::Mpu);
        for (at, driver) in self.confined() {
            let (name, span) = (&driver.name.value, driver.name.span);
            let base = self.placement.drivers[at].map_or(0, |base| base.value);
            if base > u32::MAX.into() {
                let message = format!("the driver of `{name}` needs RAM below 4 GiB");
                report.error(span, message);
            }
            if driver.model.is_some() {
                continue;
            }
            if self.setting.is_sel4() {
                let message =
                    format!("on seL4 nothing holds `{name}` until its devices are set up");
                (report.error(span, message))
                    .help("use `--kernel embedded`, or map the registers without <device>");
            }
            let is_protected = driver.masters().any(|it| it.unprotected.is_none());
            let reached = self.reached_by(driver);
            if reached.is_empty() && is_protected {
                let message = format!("the devices of `{name}` can reach no memory");
                report.error(span, message).help(
                    "they reach the regions that it maps, if those have a `phys_addr` or a <setvar> \
                     with their `region_paddr`",
                );
            }
            for (region, _) in reached.iter().filter(|_| has_mpus && is_protected) {
                if region.phys_addr.is_none() {
                    let message = format!("an MPU needs the address of `{}`", region.name);
                    report.error(region.span, message).help("add `phys_addr`");
                }
            }
        }
    }

    /// The RAM that a plain PD maps and whose physical address can be known, with its rights there.
    pub fn reached_by(&self, driver: &Driver) -> Vec<(&Region, Perms)> {
        let pds = self.system.all_pds();
        let is_told = |region: &Region| {
            let mut setvars = pds.iter().flat_map(|pd| &pd.setvars);
            setvars.any(|setvar| setvar.region_paddr == region.name)
        };
        let is_in_ram = |base, size| {
            let place = Extent::new(base, size);
            (self.model.board.bank_at(place)).is_some_and(|bank| bank.contains(place))
        };
        let own = pds.iter().filter(|pd| pd.name == driver.name.value);
        let maps = Vec::from_iter(own.flat_map(|pd| &pd.maps));
        let reached = self.system.regions.iter().filter_map(|region| {
            let maps = maps.iter().filter(|map| map.mr == region.name);
            let is_written = maps.map(|map| map.perms.write).max()?;
            let is_known = match region.phys_addr {
                Some(base) => is_in_ram(base, region.size),
                None => is_told(region),
            };
            is_known.then_some((region, if is_written { Perms::RW } else { Perms::R }))
        });
        reached.collect()
    }

    /// Gives health, `parent`, each driver to start. Their numbers there follow the back ends'.
    pub fn drivers(&mut self, parent: &mut Pd) -> Vec<Served> {
        let mut served = Vec::new();
        for (count, (at, driver)) in self.confined().enumerate() {
            let (number, owner) = (
                self.model.shared_devices.len() + count,
                self.guests.len() + count,
            );
            let (name, span) = (driver_name(driver), Some(driver.name.span));
            let status = self.region_for::<Status>(format!("septum-status{owner}"), span);
            let address = health::STATUS + owner as u64 * STRIDE;
            parent.maps.push(Map::new(&status, address, Perms::RW));
            let mut own = Owner {
                status,
                headers: None,
                maps: Vec::new(),
            };
            let entry = match driver.model {
                Some(_) => {
                    let pd = self.driver(at, &mut own);
                    self.watch(pd, number, &driver.name.value, parent)
                }
                None => {
                    let identity = |(region, perms): (&Region, Perms)| {
                        Map::new(&region.name, IoSpaces::PHYSICAL, perms)
                    };
                    own.maps = self.reached_by(driver).into_iter().map(identity).collect();
                    let pd = self.model.plain.pds.iter().find(|pd| pd.name == name);
                    let program = pd.and_then(|pd| self.setting.search.find(&pd.program.path));
                    // What is wrong with its program is reported with the other faults of programs.
                    program.map_or(0, |path| entry_point(&path))
                }
            };
            self.owners.push(own);
            let (holder, id) = (parent.name.clone(), health::BACK_ENDS + number);
            self.held.push(Held {
                pd: name,
                holder,
                id,
            });
            let printable = driver.name.value.chars().filter(char::is_ascii_graphic);
            served.push(Served {
                name: padded(&String::from_iter(printable.take(NAME_SIZE))),
                entry,
                owner: owner as u32 + 1,
                is_plain: driver.model.is_none().into(),
            });
        }
        served
    }

    /// The PD for the one of Septum's drivers that is at a position.
    fn driver(&mut self, at: usize, owner: &mut Owner) -> Pd {
        let (driver, board) = (&self.model.drivers[at], &self.model.board);
        let (owned, span) = (&driver.devices[0], Some(driver.name.span));
        let (name, device) = (&driver.name.value, &owned.device);
        let members = self.model.clients_of(at).flat_map(|it| &it.members);
        let role = match owned.unprotected {
            Some(_) => Role {
                duty: Duty::Driver,
                serves: Serves::All,
                level: Level::Everything,
                why: "drives a device whose DMA is unprotected",
            },
            None => Role {
                duty: Duty::Driver,
                serves: Serves::Some(members.fold(0, |all, it| all | 1 << it.partition.value)),
                level: Level::Data,
                why: "drives the card or the medium behind its shared device",
            },
        };
        let mut pd = self.served_pd(driver_name(driver), role, span);
        let registers = format!("septum-registers_{name}");
        let registers = self.region_at(registers, device.regs[0].pages(), span);
        (pd.maps).push(device_map(&registers, driver::REGISTERS, Perms::RW));
        pd.irqs.push(irq(device.irqs[0], driver::IRQ));
        if device.pci.is_some() {
            let headers = self.region_for::<Headers>(format!("septum-pci_{name}"), span);
            pd.maps.push(Map::new(&headers, driver::HEADERS, Perms::R));
            owner.headers = Some(headers);
        }
        pd.maps.extend(self.driver_queues(at));
        let dma = self.driver_memory(at, &mut pd, owner);

        let ranges = self.model.clients_of(at).filter_map(|disk| {
            let bytes = disk.range()?;
            Some(Range {
                first: bytes.start / BLOCK,
                count: (bytes.end - bytes.start) / BLOCK,
                is_writable: disk.is_written().into(),
            })
        });
        let phy_mode = device.properties.get("phy-mode");
        let own = Table {
            kernel: self.kernel(false),
            model: driver.model.map_or(0, |model| model.number()),
            links: self.model.driver_memory(at).0 as u32,
            dma,
            offset: (device.regs[0].base % PAGE) as u32,
            header: (device.pci.as_ref())
                .map_or(0, |it| it.shown_slot() * size_of::<Header>() as u32),
            hertz: device.clocks.first().map_or(0, |name| board.clocks[name]),
            phys: (device.phy.as_ref())
                .map_or(u32::MAX, |phy| u32::from(phy.bus.is_none()) << phy.address),
            is_sgmii: matches!(phy_mode, Some(Property::Text(mode)) if mode == "sgmii").into(),
            ranges: table(&Vec::from_iter(ranges)),
        };
        self.configure(&mut pd, &own);
        pd
    }

    /// Makes the memory that a driver's device reaches, and says where that sees it.
    fn driver_memory(&mut self, at: usize, pd: &mut Pd, owner: &mut Owner) -> u64 {
        let (driver, (links, size)) = (&self.model.drivers[at], self.model.driver_memory(at));
        let physical = self.placement.drivers[at].map(|base| base.value);
        let pci = (driver.devices[0].device.pci.as_ref()).and(self.model.board.pci.as_ref());
        let is_coherent = pci.is_some_and(|pci| pci.coherent);
        for link in 0..=links {
            let (offset, is_data) = (link * DATA_SIZE, link < links);
            let size = if is_data { DATA_SIZE } else { size - offset };
            let region = Region {
                phys_addr: physical.map(|base| base + offset),
                ..Region::new(driver_data(driver, link as usize), size)
            };
            let map = Map {
                cached: is_data || is_coherent,
                ..Map::new(
                    self.region(region, pd.span),
                    driver::DMA + offset,
                    Perms::RW,
                )
            };
            owner.maps.push(map.clone());
            pd.maps.push(map);
        }
        physical.unwrap_or(driver::DMA)
    }
}

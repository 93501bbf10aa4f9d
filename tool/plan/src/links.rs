//! The queues between the back end of a shared device and what drives its card or its medium.

use septum_board::extent::PAGE;
use septum_microkit::{Map, Pd, Perms, Region};
use septum_model::{Backing, SddfLink, SharedDevice};
use septum_protocols::driver::CAPACITY;
use septum_protocols::served::{BLOCK, Link, link};

use crate::draft::{Draft, end, table};
use crate::regions::{driver_data, driver_name};

/// A back end's link to one of Septum's drivers.
struct Own {
    /// Its number at the back end, and at the driver.
    number: usize,
    at_driver: usize,
}

/// Maps a region of link `number`.
fn map(region: impl Into<String>, number: usize, offset: u64, perms: Perms) -> Map {
    let address = link::FIRST + number as u64 * link::STRIDE + offset;
    Map::new(region, address, perms)
}

/// What a back end may do with a region of its link `number`.
fn perms(device: &SharedDevice, number: usize, offset: u64) -> Perms {
    let is_incoming = device.range().is_none() && number == 0;
    match offset {
        link::INFO => Perms::R,
        link::DATA if is_incoming => Perms::R,
        _ => Perms::RW,
    }
}

/// The regions of a driver's link but for its data, each with its offset there.
fn queues(device: &SharedDevice, number: usize) -> impl Iterator<Item = (String, u64)> {
    let info = device.range().map(|_| link::INFO);
    let offsets = link::QUEUES.into_iter().chain(info);
    offsets.map(move |offset| {
        let (part, name) = (offset / link::PART, &device.name.value);
        (format!("septum-link{number}-{part}_{name}"), offset)
    })
}

impl Draft<'_> {
    fn own_links(&self, device: &SharedDevice, driver: usize) -> Vec<Own> {
        let mut clients = self.model.clients_of(driver);
        let position = clients.position(|it| std::ptr::eq(it, device));
        let count = if device.range().is_some() { 1 } else { 2 };
        let own = |number| Own {
            number,
            at_driver: position.unwrap_or_default() + number,
        };
        (0..count).map(own).collect()
    }

    /// Connects the back end `pd` to its driver or to sDDF, and gives its part of its table.
    pub fn links(&mut self, device: &SharedDevice, pd: &mut Pd) -> [Link; 2] {
        let links = match &device.backing {
            None => Vec::new(),
            Some(Backing::Sddf(links)) => (links.iter().enumerate())
                .map(|(number, link)| self.sddf_link(device, number, link, pd))
                .collect(),
            Some(Backing::Driver(driver)) => (self.own_links(device, driver.value).into_iter())
                .map(|own| self.own_link(device, driver.value, own, pd))
                .collect(),
        };
        table(&links)
    }

    fn sddf_link(
        &mut self,
        device: &SharedDevice,
        number: usize,
        to: &SddfLink,
        pd: &mut Pd,
    ) -> Link {
        let regions = to.regions.iter();
        (pd.maps)
            .extend(regions.map(|(name, at)| map(name, number, *at, perms(device, number, *at))));
        let ends = [
            end(&pd.name, link::CHANNELS + number),
            end(&to.pd.value, to.id as usize),
        ];
        self.connect(ends, Some(to.pd.span));
        Link {
            capacity: to.capacity,
            // sDDF hands out the buffers for receiving.
            has_buffers: (number == 1).into(),
            first: device.range().map_or(0, |range| range.start / BLOCK),
        }
    }

    fn own_link(&mut self, device: &SharedDevice, driver: usize, own: Own, pd: &mut Pd) -> Link {
        let (driver, number) = (&self.model.drivers[driver], own.number);
        let data = (driver_data(driver, own.at_driver), link::DATA);
        for (name, _) in queues(device, number) {
            self.region(Region::new(name, PAGE), pd.span);
        }
        let regions = queues(device, number).chain([data]);
        (pd.maps)
            .extend(regions.map(|(name, at)| map(name, number, at, perms(device, number, at))));
        let ends = [
            end(&pd.name, link::CHANNELS + number),
            end(&driver_name(driver), link::CHANNELS + own.at_driver),
        ];
        self.connect(ends, pd.span);
        Link {
            capacity: CAPACITY,
            has_buffers: 1,
            first: 0,
        }
    }

    /// The maps of the queues that the driver at a position has.
    pub fn driver_queues(&self, driver: usize) -> Vec<Map> {
        let mut maps = Vec::new();
        for device in self.model.clients_of(driver) {
            for own in self.own_links(device, driver) {
                let regions = queues(device, own.number);
                maps.extend(regions.map(|(name, at)| map(name, own.at_driver, at, Perms::RW)));
            }
        }
        maps
    }
}

//! An expansion in progress, and the few ways in which a feature adds to it.

use std::collections::BTreeMap;

use septum_board::extent::{Extent, LARGE_PAGE, PAGE};
use septum_link::{Candidate, Held, Offers, Ring, Ringer};
use septum_microkit::{Channel, End, Map, Pd, Perms, Region, Schedule, System};
use septum_model::Model;
use septum_placement::{Guest, Placement};
use septum_protocols::{config, wiring};
use septum_source::Span;
use zerocopy::{FromZeros, Immutable, IntoBytes};

use crate::regions::config_region;
use crate::role::{Role, Roles};
use crate::setting::Setting;

/// An expansion in progress.
pub struct Draft<'a> {
    pub model: &'a Model,
    pub placement: &'a Placement,
    /// Those of the placement.
    pub guests: &'a [Guest],
    pub setting: &'a Setting<'a>,
    pub system: System,
    pub roles: Roles,
    pub candidates: Vec<Candidate>,
    pub ringers: Vec<Ringer>,
    pub rings: Vec<Ring>,
    pub offers: Vec<Offers>,
    pub monitors: Vec<septum_link::Monitor>,
    pub held: Vec<Held>,
    pub crowds: Vec<septum_link::Crowd>,
    /// The drivers, for the `iommu` PD.
    pub owners: Vec<Owner>,
    /// By partition: the channel on which its broker hears that a window starts.
    pub window_channels: BTreeMap<usize, u8>,
    /// By relay: the PD that it serves.
    pub relayed_pds: BTreeMap<String, String>,
}

impl Draft<'_> {
    /// One of Septum's PDs, with nothing connected.
    pub fn pd(
        &mut self,
        name: String,
        role: Role,
        priority: u8,
        cpu: usize,
        span: Option<Span>,
    ) -> Pd {
        self.roles.add(&name, role);
        Pd {
            schedule: Schedule {
                priority,
                budget: wiring::TIME_SLICE,
                period: wiring::TIME_SLICE,
            },
            fpu: false,
            cpu: cpu as u32,
            span,
            ..Pd::new(name, self.setting.install.pd(role.duty.program()))
        }
    }

    /// Adds a region, and returns its name.
    pub fn region(&mut self, region: Region, span: Option<Span>) -> String {
        let name = region.name.clone();
        self.system.regions.push(Region { span, ..region });
        name
    }

    /// Adds zeroed pages that hold a `T`.
    pub fn region_for<T>(&mut self, name: String, span: Option<Span>) -> String {
        self.region(
            Region::new(name, (size_of::<T>() as u64).next_multiple_of(PAGE)),
            span,
        )
    }

    /// Adds a region for these physical pages.
    pub fn region_at(&mut self, name: String, pages: Extent, span: Option<Span>) -> String {
        self.region(
            Region {
                phys_addr: Some(pages.base),
                ..Region::new(name, pages.size)
            },
            span,
        )
    }

    /// The same for pages that all partitions share, such as registers that each core has its own of.
    pub fn banked_region(&mut self, name: &str, pages: Extent) {
        if !self.has_added(name) {
            self.region_at(name.into(), pages, None);
        }
    }

    /// Whether Septum has a region of this name. One of the system file's is no stand-in for it.
    pub fn has_added(&self, region: &str) -> bool {
        let added = &self.system.regions[self.model.plain.regions.len()..];
        added.iter().any(|it| it.name == region)
    }

    /// Gives a PD its table.
    pub fn configure(&mut self, pd: &mut Pd, table: &(impl IntoBytes + Immutable + ?Sized)) {
        let region = self.region(
            Region::filled(config_region(&pd.name), table.as_bytes()),
            pd.span,
        );
        pd.maps.push(Map::new(region, wiring::CONFIG, Perms::R));
    }

    pub fn connect(&mut self, ends: [End; 2], span: Option<Span>) {
        self.system.channels.push(Channel { ends, span });
    }

    pub fn kernel(&self, extensions: bool) -> config::Kernel {
        config::Kernel {
            labels: self.setting.labels,
            extensions: extensions.into(),
        }
    }

    /// Whether a partition starts without waiting for the critical ones.
    pub fn starts_first(&self, index: usize) -> bool {
        let partitions = &self.model.partitions;
        partitions[index].critical || partitions.iter().all(|partition| !partition.critical)
    }

    /// The most PDs that the system can come to without relays and the filler, which it can lack.
    pub fn most_pds(&self) -> usize {
        // Health, the console, `iommu`, `cache_ways`, and a regulator for each core.
        let shared = 4 + self.model.board.cpus.ids.len();
        // A broker and a VMM, an attestation PD, and a firmware monitor for each hart.
        let own = self.model.partitions.iter().map(|partition| {
            let monitors = partition
                .firmware
                .as_ref()
                .map(|_| partition.cpus.value.len());
            2 + usize::from(self.model.measure) + monitors.unwrap_or(0)
        });
        let gates = self.guests.iter().filter(|it| !it.view.virtio.is_empty());
        let shared = shared + gates.count() + self.served_pds() + self.model.stewarded().count();
        self.model.plain.all_pds().len() + own.sum::<usize>() + shared
    }

    /// The number of back ends, and of Septum's drivers.
    pub fn served_pds(&self) -> usize {
        let drivers = self.model.drivers.iter().filter(|it| it.model.is_some());
        self.model.shared_devices.len() + drivers.count()
    }

    /// Whether a partition's emulated UART is connected to the console.
    pub fn has_terminal(&self, index: usize) -> bool {
        self.model.console.is_some() && self.guests[index].view.uart.is_some()
    }
}

/// A driver, as the `iommu` PD knows it.
pub struct Owner {
    /// The region through which that reports to health.
    pub status: String,
    /// That with a copy of its device's PCI header, if it wants one.
    pub headers: Option<String>,
    /// What its devices see.
    pub maps: Vec<Map>,
}

/// Rounds a large region up. On seL4 each page costs a capability, and there are not many.
pub fn in_large_pages(mut region: Region) -> Region {
    if region.size > LARGE_PAGE {
        region.size = region.size.next_multiple_of(LARGE_PAGE);
    }
    region
}

pub fn end(pd: &str, id: usize) -> End {
    End::new(pd, id as u64)
}

pub fn device_map(region: &str, address: u64, perms: Perms) -> Map {
    Map {
        cached: false,
        ..Map::new(region, address, perms)
    }
}

pub fn window(Extent { base, size }: Extent) -> config::Window {
    config::Window { base, size }
}

/// A program's first instruction, or 0. What is wrong with a file that has none is reported with the
/// other faults of PDs' programs.
pub fn entry_point(program: &std::path::Path) -> u64 {
    use object::Object;
    let bytes = septum_microkit::elf::read(program).unwrap_or_default();
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes);
    file.map_or(0, |file| file.entry())
}

/// A fixed-size table, whose limit has been checked.
pub fn table<T: Copy + FromZeros, const N: usize>(entries: &[T]) -> [T; N] {
    let mut table = [T::new_zeroed(); N];
    table[..entries.len()].copy_from_slice(entries);
    table
}

/// The same for a table that has two fields.
pub fn split_table<T: Copy + FromZeros, const N: usize, const M: usize>(
    entries: &[T],
) -> ([T; N], [T; M]) {
    let (first, more) = entries.split_at(entries.len().min(N));
    (table(first), table(more))
}

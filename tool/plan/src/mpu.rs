//! The entries of the Icicle's MPUs. They do not translate, but on RISC-V nothing needs them to.

use septum_board::dma::Iommu;
use septum_board::extent::{Extent, PAGE};
use septum_iommu::mpu;
use septum_microkit::{Pd, Perms};
use septum_model::Driver;
use septum_placement::View;
use septum_protocols::iommu::{Mpus, wiring};
use septum_source::Diagnostics;

use crate::draft::{Draft, device_map, table};

/// The fewest entries that grant `base..end` and nothing more.
fn cover(mut base: u64, end: u64, writable: bool) -> Vec<u64> {
    let mut entries = Vec::new();
    while base < end {
        let size = 1 << base.trailing_zeros().min((end - base).ilog2());
        entries.push(mpu::entry(base, size, writable));
        base += size;
    }
    entries
}

/// A memory's name in a message, its place, and whether a device may write it.
type Memory = (String, Extent, bool);

fn memories(view: &View) -> Vec<Memory> {
    let shared = (view.shared.iter()).map(|s| (format!("`{}`", s.name), s.place, s.writable));
    let ram = view.all_ram().map(|bank| ("its RAM".into(), bank, true));
    ram.chain(shared).collect()
}

/// The entries for each memory, by its name in a message.
fn entries(memories: Vec<Memory>) -> Vec<(String, Vec<u64>)> {
    let each = memories.into_iter().map(|(name, place, writable)| {
        let entries = cover(place.base, place.end(), writable);
        (format!("{name} at {place}"), entries)
    });
    each.collect()
}

impl Draft<'_> {
    fn driver_memories(&self, at: usize, driver: &Driver) -> Vec<Memory> {
        if let Some(base) = self.placement.drivers[at] {
            let place = Extent::new(base.value, self.model.driver_memory(at).1);
            return vec![("its memory".into(), place, true)];
        }
        let regions = self.reached_by(driver).into_iter();
        let placed = regions.filter_map(|(region, perms)| {
            let place = Extent::new(region.phys_addr?, region.size);
            Some((format!("`{}`", region.name), place, perms.write))
        });
        placed.collect()
    }

    /// The name and the memories of each owner, in the order of the `iommu` PD's numbers.
    fn owners(&self) -> impl Iterator<Item = (&str, Vec<Memory>)> {
        let guests =
            (self.model.dma_partitions()).map(|at| (&self.model.partitions[at], &self.guests[at]));
        let guests = guests.map(|(it, guest)| (it.name.value.as_str(), memories(&guest.view)));
        let own = |(at, it): (usize, &'_ Driver)| self.driver_memories(at, it);
        guests.chain((self.confined()).map(move |it| (it.1.name.value.as_str(), own(it))))
    }

    /// Reports the devices whose MPU cannot hold their owner's memory.
    pub fn check_mpus(&self, iommu: &Iommu, report: &mut Diagnostics) {
        for (number, (owner, memories)) in self.owners().enumerate() {
            let memories = entries(memories);
            let needed: usize = memories.iter().map(|(_, entries)| entries.len()).sum();
            let listed = self.model.listed_masters();
            for (_, owned) in listed.filter(|it| it.0 == number && it.1.unprotected.is_none()) {
                let stream = owned.device.stream();
                let has = stream.and_then(|stream| iommu.entries.get(stream as usize));
                let Some(has) = has.filter(|&&has| usize::from(has) < needed) else {
                    continue;
                };
                let message = format!(
                    "the MPU of `{}` has {has} entries, and the memory of `{owner}` needs {needed}",
                    owned.name.value
                );
                let error = report.error(owned.name.span, message);
                for (name, entries) in &memories {
                    error.help(format!("{name} takes {}", entries.len()));
                }
                error.help("a size that is a power of two, at a multiple of itself, takes one");
            }
        }
    }

    /// Maps the register of violations in `pd`, and returns its part of that PD's table.
    pub fn mpus(&mut self, iommu: &Iommu, pd: &mut Pd) -> Mpus {
        let Some(violations) = iommu.violations() else {
            return Mpus::default();
        };
        let region = self.region_at("iommu_violations".into(), violations.pages(), pd.span);
        (pd.maps).push(device_map(&region, wiring::VIOLATIONS, Perms::RW));
        let mut mpus = Mpus {
            violations: wiring::VIOLATIONS + violations.base % PAGE,
            counts: table(&iommu.entries),
            ..Mpus::default()
        };
        for (row, (_, memories)) in mpus.entries.iter_mut().zip(self.owners()) {
            let all = entries(memories).into_iter().flat_map(|(_, each)| each);
            row.iter_mut().zip(all).for_each(|(to, entry)| *to = entry);
        }
        mpus
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_cover_a_range_exactly() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let base = random.u64(..1 << 24) * PAGE;
            let end = base + random.u64(1..1 << 20) * PAGE;
            let mut next = base;
            for entry in cover(base, end, true) {
                let size = 8 << entry.trailing_ones();
                assert_eq!((entry << 26 >> 24) / size * size, next);
                next += size;
            }
            assert_eq!(next, end);
        }
    }
}

//! A guest's RAM, and the images that its broker loads into it.

use septum_board::extent::{LARGE_PAGE, PAGE};
use septum_microkit::{Contents, Map, Pd, Perms, Region, Vm};
use septum_placement::Guest;
use septum_protocols::config;
use septum_protocols::wiring::broker;

use crate::draft::{Draft, in_large_pages};
use crate::regions::{ram_region, ram_regions};

impl Draft<'_> {
    /// Adds their regions. Returns the name of the first bank, and the pieces to load.
    pub fn guest_ram(
        &mut self,
        index: usize,
        pd: &mut Pd,
        vm: &mut Vm,
    ) -> (String, Vec<config::Segment>) {
        let (partition, guest) = (&self.model.partitions[index], &self.guests[index]);
        let (board, view, name) = (&self.model.board, &guest.view, &partition.name.value);
        let spans = [partition.memory.map(|memory| memory.span)].into_iter();
        let spans = spans.chain(view.banks.iter().map(|bank| Some(bank.span)));
        let mut address = broker::GUEST_RAM;
        for (at, ((name, place), span)) in ram_regions(partition, view).zip(spans).enumerate() {
            let mut bank = Region {
                zeroed: false,
                phys_addr: partition.is_physical(board).then_some(place.base),
                ..Region::new(name, place.size)
            };
            // The broker has the banks side by side, and a large page must be aligned there too.
            if !(address | place.base).is_multiple_of(LARGE_PAGE) && at != 0 {
                bank.page_size = Some(PAGE);
            }
            let bank = self.region(bank, span);
            vm.maps.insert(at, Map::new(&bank, place.base, Perms::RWX));
            pd.maps.push(Map::new(bank, address, Perms::RW));
            address += place.size;
        }
        let (images, segments) = images(format!("{name}_images"), guest);
        let images = self.region(
            images,
            partition.kernel.as_ref().map(|kernel| kernel.path.span),
        );
        pd.maps.push(Map::new(images, broker::IMAGES, Perms::R));
        (ram_region(partition), segments)
    }
}

/// The region from which a broker loads its guest, and the pieces in it.
fn images(name: String, guest: &Guest) -> (Region, Vec<config::Segment>) {
    let (mut bytes, mut segments) = (Contents::default(), Vec::new());
    for (segment, piece) in guest.segments(0) {
        bytes.put(segment.source as usize, piece);
        segments.push(segment);
    }
    (in_large_pages(Region::holding(name, bytes)), segments)
}

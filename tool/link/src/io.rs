//! What devices see through an IOMMU.

use septum_microkit::{Map, PAGE, Perms};
use septum_protocols::iommu::{Placed, wiring};
use zerocopy::IntoBytes;

use crate::memory::Full;
use crate::spaces::Builder;
use crate::tables::{MemoryType, Tables};

/// What the linker makes for the PD that drives the IOMMU.
#[derive(Clone, Debug, PartialEq)]
pub struct IoSpaces {
    /// That PD.
    pub pd: String,
    /// By owner: what its devices see. One that sees nothing gets no tables.
    pub spaces: Vec<Vec<Map>>,
    /// The bytes that the PD needs at [`wiring::MEMORY`].
    pub memory: u64,
}

impl IoSpaces {
    /// In place of a map's address: its region's physical one. That region must be in one piece.
    pub const PHYSICAL: u64 = u64::MAX;
}

impl Builder<'_> {
    /// Builds the devices' tables, as a guest's are built and from the same placement, and tells
    /// the PD whose own tables are `own` where they are.
    pub(crate) fn io_spaces(&mut self, io: &IoSpaces, own: Tables) -> Result<(), Full> {
        let mut placed = Placed::default();
        for (root, maps) in placed.roots.iter_mut().zip(&io.spaces) {
            let mut maps = maps.clone();
            for map in maps.iter_mut().filter(|it| it.vaddr == IoSpaces::PHYSICAL) {
                map.vaddr = self.regions[&map.mr].start();
            }
            if !maps.is_empty() {
                *root = self.tables(&maps, own.colors)?.root;
            }
        }
        if io.memory != 0 {
            let align = 1 << io.memory.ilog2();
            placed.memory = self.memory.allocate(io.memory, align, &[])?;
            let run = placed.memory..placed.memory + io.memory;
            self.reach.push(run.clone());
            let attributes = own.attributes(Perms::RW, MemoryType::WriteBack);
            own.map(wiring::MEMORY, run, attributes, self.memory)?;
        }
        (self.private(own, wiring::PLACED, PAGE, placed.as_bytes(), Perms::R)).map(drop)
    }
}

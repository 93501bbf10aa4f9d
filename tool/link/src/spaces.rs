//! The address spaces of PDs and virtual machines.

use std::ops::Range;

use septum_microkit::elf::Elf;
use septum_microkit::{Contents, Map, PAGE, Pd, Perms, Region, SearchPath, System, load_program};
use septum_protocols::boot::Load;
use septum_source::Diagnostics;

use crate::candidates::Descriptors;
use crate::memory::{Full, Memory, fits};
use crate::regions::Placement;
use crate::tables::{MemoryType, Tables};
use crate::{Additions, Colors, Machine};

/// What the kernel must know of one PD's memory. Addresses but `entry` are physical.
pub(crate) struct Space {
    pub tables: Tables,
    pub entry: u64,
    pub ipc_buffer: u64,
    /// The root of its virtual machine's tables.
    pub guest_root: Option<u64>,
    /// What that may attach, by the index of the candidate.
    pub attachable: Vec<(usize, Descriptors)>,
    /// The memory that it or its guest maps, or whose address it is told: disjoint, and in order.
    reach: Vec<Range<u64>>,
}

impl Space {
    /// Whether any of what `load` fills is within its reach.
    pub fn reaches(&self, load: &Load) -> bool {
        let ahead = self
            .reach
            .partition_point(|run| run.end <= load.destination);
        (self.reach.get(ahead)).is_some_and(|run| run.start < load.destination + load.size)
    }
}

/// One space for each PD, in the order of [`System::all_pds`].
pub(crate) fn build(
    system: &System,
    additions: &Additions,
    machine: &Machine,
    regions: &Placement,
    search: &SearchPath,
    memory: &mut Memory,
    report: &mut Diagnostics,
) -> Option<Vec<Space>> {
    let mut builder = Builder {
        additions,
        machine,
        regions,
        memory,
        reach: Vec::new(),
    };
    let address_of = |region: &Region| regions[&region.name].start();
    let build = |pd: &Pd| {
        let program = load_program(system, pd, &machine.target(), search, &address_of, report)?;
        fits(
            builder.space(pd, &program),
            &format!("the program, stack and tables of `{}`", pd.name),
            pd.span,
            report,
        )
    };
    // Collected twice, so that one bad program does not hide the next.
    let spaces: Vec<Option<Space>> = system.all_pds().into_iter().map(build).collect();
    spaces.into_iter().collect()
}

pub(crate) struct Builder<'a> {
    additions: &'a Additions,
    machine: &'a Machine,
    pub regions: &'a Placement,
    pub memory: &'a mut Memory,
    /// That of the space in hand.
    pub reach: Vec<Range<u64>>,
}

impl Builder<'_> {
    fn space(&mut self, pd: &Pd, program: &Elf<Contents>) -> Result<Space, Full> {
        let target = self.machine.target();
        let coloring = &self.additions.coloring;
        let colors = (coloring.pds.get(&pd.name).copied()).unwrap_or(coloring.of_core(pd.cpu));
        let tables = self.tables(&pd.maps, colors)?;
        for segment in &program.segments {
            // Apart, the data stays in the image and a long run of zeros stays out of it.
            let stored = (segment.data.len() as u64).next_multiple_of(PAGE);
            let zeros = segment.range.start + stored;
            self.private(
                tables,
                segment.range.start,
                stored,
                segment.data.clone(),
                segment.perms,
            )?;
            self.private(tables, zeros, segment.range.end - zeros, &[], segment.perms)?;
        }
        self.private(
            tables,
            target.stack_bottom(pd),
            pd.stack_size,
            &[],
            Perms::RW,
        )?;
        let ipc_buffer = self.private(tables, target.ipc_buffer(), PAGE, &[], Perms::RW)?;
        if let Some(io) = self.additions.io.as_ref().filter(|io| io.pd == pd.name) {
            self.io_spaces(io, tables)?;
        }
        // On RISC-V a guest has PMP entries instead.
        let guest = pd.vm.as_ref().filter(|_| self.machine.riscv().is_none());
        let guest = guest.map(|vm| self.tables(&vm.maps, colors));
        let guest = guest.transpose()?;
        let mut attachable = Vec::new();
        for (index, candidate) in self.additions.candidates.iter().enumerate() {
            if let Some(guest) = guest.filter(|_| candidate.pd == pd.name) {
                attachable.push((index, candidate.prepare(guest, self.memory)?));
            }
        }
        let maps = pd.maps.iter().chain(pd.vm.iter().flat_map(|vm| &vm.maps));
        let addressed = pd.setvars.iter().map(|setvar| &setvar.region_paddr);
        for region in maps.map(|map| &map.mr).chain(addressed) {
            self.reach.extend_from_slice(self.regions[region].runs());
        }
        Ok(Space {
            attachable,
            reach: disjoint(std::mem::take(&mut self.reach)),
            tables,
            entry: program.entry,
            ipc_buffer,
            guest_root: guest.map(|guest| guest.root),
        })
    }

    /// New tables that hold `maps` and nothing else.
    pub fn tables(&mut self, maps: &[Map], colors: Colors) -> Result<Tables, Full> {
        let tables = match self.machine.riscv() {
            Some(_) => Tables::sv39(colors, self.memory)?,
            None => Tables::stage2(colors, self.memory)?,
        };
        for map in maps {
            let frames = &self.regions[&map.mr];
            let is_ram = frames.runs().iter().all(|run| self.machine.is_ram(run));
            let kind = match (map.cached, is_ram) {
                (true, _) => MemoryType::WriteBack,
                (false, true) => MemoryType::NonCacheable,
                (false, false) => MemoryType::Device,
            };
            tables.map_all(
                map.vaddr,
                frames,
                tables.attributes(map.perms, kind),
                self.memory,
            )?;
        }
        Ok(tables)
    }

    /// Maps fresh memory that no other space has, and gives its physical address.
    pub fn private(
        &mut self,
        tables: Tables,
        address: u64,
        size: u64,
        contents: impl Into<Contents>,
        perms: Perms,
    ) -> Result<u64, Full> {
        let frames = self.memory.colored(tables.colors, size, contents, true)?;
        tables.map_all(
            address,
            &frames,
            tables.attributes(perms, MemoryType::WriteBack),
            self.memory,
        )?;
        self.reach.extend_from_slice(frames.runs());
        Ok(frames.start())
    }
}

/// The same addresses, as runs that are in order and do not overlap.
fn disjoint(mut runs: Vec<Range<u64>>) -> Vec<Range<u64>> {
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let joins = next.start <= run.end;
        if joins {
            run.end = run.end.max(next.end);
        }
        joins
    });
    runs
}

//! What a build gives.

use septum_link::Frames;
use septum_management::answers::Machine;
use septum_microkit::Contents;
use septum_plan::{Duty, LOG, dump_regions};
use septum_protocols::config::{Health, Symbol};
use zerocopy::FromBytes;

use crate::planned::Planned;

/// An image for the embedded kernel, and where everything is in it.
pub type Layout = septum_link::Image<Contents>;

/// A bootable image.
pub struct Image {
    /// The file's contents.
    pub bytes: Contents,
    /// The physical address at which it must be loaded.
    pub load_addr: u64,
    /// Whether it has an arm64 `Image` header, from which a loader learns `load_addr`.
    pub has_header: bool,
    /// Whether its cores wait for each other in loops that never yield, as SMP seL4's do.
    pub spins: bool,
    /// Whether it runs in S-mode, and so needs firmware below it.
    pub needs_firmware: bool,
    /// What health records, if there is such a PD.
    pub log: Option<Box<Log>>,
    /// The physical address of the kernel's count of unhandled faults.
    pub kernel_faults: Option<u64>,
}

/// Where a running system keeps its records, and what is needed to read them.
pub struct Log {
    /// The pages of health's journal.
    pub journal: Frames,
    /// Health's table.
    pub table: Health,
    /// All guests' symbols.
    pub symbols: Vec<Symbol>,
    /// One for each partition with `dump="true"`.
    pub dumps: Vec<DumpPlace>,
}

/// Where a partition's dump is.
pub struct DumpPlace {
    /// The partition's name.
    pub name: String,
    /// What its guest runs on.
    pub machine: Machine,
    /// The pages of its notes and of its RAM, unless seL4 chooses those as it boots.
    pub pages: Option<[Frames; 2]>,
}

impl Log {
    /// That of a system in which `pages` gives each region's.
    pub(crate) fn of(
        planned: &Planned,
        pages: impl Fn(&str) -> Option<Frames>,
    ) -> Option<Box<Self>> {
        let (model, guests, plan) = (&planned.model, &planned.placement.guests, &planned.plan);
        let partitions = model.partitions.iter().zip(guests).enumerate();
        let dumped = partitions.filter(|(_, (partition, _))| partition.dump.is_some());
        let dumps = dumped.map(|(index, (partition, guest))| {
            let [notes, ram] = dump_regions(partition).map(|name| pages(&name));
            DumpPlace {
                name: partition.name.value.clone(),
                machine: septum_plan::machine(model, index, guest),
                pages: notes.zip(ram).map(Into::into),
            }
        });
        Some(Box::new(Self {
            table: Health::read_from_bytes(plan.table(plan.roles.shared(Duty::Health)?)?).ok()?,
            journal: pages(LOG)?,
            symbols: guests
                .iter()
                .flat_map(|it| it.symbols.iter().copied())
                .collect(),
            dumps: dumps.collect(),
        }))
    }
}

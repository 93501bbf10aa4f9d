//! The whole map, with the keys that its JSON has.

use septum_compile::Kernel;
use septum_microkit::Pd;
use serde::Serialize;

use crate::survey::Survey;
use crate::{bounds, resources, routes, schedules, trust};

/// All that there is to show. Addresses and sizes are in bytes.
#[derive(Serialize)]
pub struct Map {
    /// Raised when a key goes, or changes its meaning.
    pub version: u32,
    pub system: String,
    pub board: String,
    pub description: String,
    pub kernel: &'static str,
    pub partitions: Vec<Partition>,
    pub pds: Vec<ProtectionDomain>,
    pub cores: Vec<Core>,
    pub schedules: Vec<schedules::Schedule>,
    pub ram: Vec<resources::Bank>,
    pub memory: Vec<resources::Memory>,
    pub devices: Vec<resources::Device>,
    pub interrupts: Vec<routes::Interrupt>,
    /// Who has each colour of the cache, by its number. Empty if the system has no `colors`.
    pub colors: Vec<Vec<String>>,
    pub channels: Vec<routes::Channel>,
    pub stacks: Vec<bounds::Stack>,
    /// Why a stack or a path has no bound, although it should.
    pub unbounded: Vec<String>,
}

#[derive(Serialize)]
pub struct Partition {
    pub name: String,
    pub guest: String,
    pub cpus: Vec<usize>,
    pub memory: u64,
    pub ram_base: u64,
    pub critical: bool,
    pub delivery: &'static str,
    pub on_fault: &'static str,
    pub colors: Option<Vec<u64>>,
    pub cache_ways: Option<Vec<u64>>,
    pub bandwidth: Option<String>,
    pub trusts: Vec<trust::Trust>,
}

#[derive(Serialize)]
pub struct ProtectionDomain {
    pub name: String,
    pub cpu: u32,
    pub priority: u8,
    /// The partition that it works for, if it works for only one.
    pub partition: Option<String>,
    /// Whether Septum added it.
    pub internal: bool,
}

#[derive(Serialize)]
pub struct Core {
    pub cpu: usize,
    /// The first of `partitions`.
    pub partition: Option<String>,
    /// Only a core with a schedule has more than one.
    pub partitions: Vec<String>,
    pub pds: Vec<String>,
    /// The most instructions for which the kernel keeps interrupts masked there.
    pub longest_masked: Option<u64>,
}

impl Survey<'_> {
    pub fn map(&self, system: String) -> Map {
        let (model, bounds) = (&self.planned.model, self.bounds());
        let pd = |pd: &&Pd| ProtectionDomain {
            name: pd.name.clone(),
            cpu: pd.cpu,
            priority: pd.schedule.priority,
            partition: self.served(pd).map(|own| own.name.value.clone()),
            internal: self.role(&pd.name).is_some(),
        };
        let core = |cpu| {
            let owners = (model.partitions.iter()).filter(|p| p.cpus.value.contains(&cpu));
            let partitions = Vec::from_iter(owners.map(|owner| owner.name.value.clone()));
            let pds = self.pds.iter().filter(|pd| pd.cpu as usize == cpu);
            Core {
                cpu,
                partition: partitions.first().cloned(),
                partitions,
                pds: pds.map(|pd| pd.name.clone()).collect(),
                longest_masked: bounds.kernel.get(&cpu).map(|it| it.longest),
            }
        };
        let memory = self.memory();
        Map {
            version: 1,
            system,
            board: model.board.name.clone(),
            description: model.board.description.clone(),
            kernel: match self.target.kernel {
                Kernel::Embedded => "embedded",
                Kernel::Sel4 => "sel4",
            },
            partitions: (0..model.partitions.len())
                .map(|n| self.partition(n))
                .collect(),
            pds: self.pds.iter().map(pd).collect(),
            cores: (0..model.board.cpus.ids.len()).map(core).collect(),
            schedules: self.schedules(),
            ram: self.banks(),
            devices: self.devices(&memory),
            memory,
            interrupts: self.interrupts(&bounds),
            colors: self.colors(),
            channels: self.channels(),
            stacks: bounds.stacks,
            unbounded: bounds.gaps.into_iter().collect(),
        }
    }

    fn partition(&self, index: usize) -> Partition {
        let model = &self.planned.model;
        let (partition, ram) = (
            &model.partitions[index],
            self.planned.placement.guests[index].view.ram,
        );
        let kernel = partition.kernel.as_ref().map(|kernel| &kernel.path);
        let guest = kernel.or(partition.firmware.as_ref().map(|firmware| &firmware.path));
        let colors = model.colors_of(partition).filter(|_| model.has_colors());
        Partition {
            name: partition.name.value.clone(),
            guest: guest.map(|path| path.value.clone()).unwrap_or_default(),
            cpus: partition.cpus.value.clone(),
            memory: ram.size,
            ram_base: ram.base,
            critical: partition.critical,
            delivery: partition.delivery.word(),
            on_fault: partition.on_fault.word(),
            colors: colors.map(|colors| colors.iter().collect()),
            cache_ways: model.way_list(partition),
            bandwidth: (partition.bandwidth.as_ref())
                .map(|limit| format!("{}/{:?}", limit.value.events, limit.value.period)),
            trusts: self.trusts(index),
        }
    }
}

//! The rings in which the traced brokers and kernel record events.

use anyhow::{Context, Result, ensure};
use septum_board::extent::{Extent, LARGE_PAGE};
use septum_compile::{Image, Planned};
use septum_install::PORTABLE_BROKER;
use septum_microkit::{Map, Perms, Region};
use septum_model::Model;
use septum_protocols::trace::{BROKER_RING, KERNEL_RINGS, RING_SIZE};

/// Whose ring it is. They lie one after the other.
#[derive(Clone, Copy)]
pub struct Writer {
    pub partition: usize,
    /// For the kernel's: the vCPU on whose core it runs.
    pub vcpu: Option<usize>,
}

impl Writer {
    /// The kernel, as it works for a partition on a core.
    pub fn on(model: &Model, partition: usize, core: usize) -> Option<Self> {
        let mut cores = model.partitions.get(partition)?.cpus.value.iter();
        let vcpu = Some(cores.position(|&it| it == core)?);
        Some(Self { partition, vcpu })
    }

    /// The core, if it is the kernel.
    pub fn core(self, model: &Model) -> Option<usize> {
        Some(model.partitions[self.partition].cpus.value[self.vcpu?])
    }
}

/// A core that partitions share has one ring.
pub fn writers(model: &Model) -> Vec<Writer> {
    let mut all = Vec::new();
    for (partition, it) in model.partitions.iter().enumerate() {
        let vcpus = (0..it.cpus.value.len()).map(Some);
        all.extend(
            [None]
                .into_iter()
                .chain(vcpus)
                .map(|vcpu| Writer { partition, vcpu }),
        );
    }
    let mut cores = std::collections::HashSet::new();
    all.retain(|writer| writer.core(model).is_none_or(|core| cores.insert(core)));
    all
}

/// Swaps the traced programs in, and sets RAM aside for their rings.
pub fn instrument(mut planned: Planned) -> Result<(Planned, Extent)> {
    let (model, system) = (&planned.model, &mut planned.plan.system);
    ensure!(
        !model.partitions.is_empty(),
        "there is no partition to trace"
    );
    let writers = writers(model);
    let fixed = system.regions.iter();
    let taken: Vec<_> = fixed
        .filter_map(|it| Some(Extent::new(it.phys_addr?, it.size)))
        .collect();
    // Near the top, where they leave the rest of RAM in one piece.
    let size = writers.len() as u64 * RING_SIZE;
    let ram = model.board.ram_without(&planned.placement.reserved);
    let ram = ram.into_iter().rev();
    let mut ends = ram.flat_map(|ram| (1..=ram.size / size).map(move |n| (ram, n * size)));
    let rings = ends.find_map(|(ram, back)| {
        Extent::new(ram.end() - back, back).first_fit(size, LARGE_PAGE, &taken)
    });
    // seL4 keeps its first task's objects there.
    let sdk = model.board.microkit.as_ref();
    let rings = match sdk.filter(|_| planned.sel4.is_some()) {
        Some(sdk) => {
            let (from, end) = (sdk.free_from(), model.board.memory.end());
            Extent::new(from, end.saturating_sub(from)).first_fit(size, LARGE_PAGE, &taken)
        }
        None => rings,
    };
    let rings = rings.context("the board has no RAM left for the trace")?;

    for (number, writer) in writers.iter().enumerate() {
        let name = format!("trace.{number}");
        system.regions.push(Region {
            phys_addr: Some(rings.base + number as u64 * RING_SIZE),
            // QEMU's RAM starts as zeros, and writing them would hold the boot up.
            zeroed: false,
            ..Region::new(&name, RING_SIZE)
        });
        let owner = planned.plan.roles.broker(writer.partition);
        let mut brokers = system.pds.iter_mut().flat_map(|pd| &mut pd.children);
        if let Some(pd) = brokers.find(|pd| pd.name == owner && writer.vcpu.is_none()) {
            let broker = if pd.extensions {
                "irq-broker"
            } else {
                PORTABLE_BROKER
            };
            pd.program.path = planned.install.require(&format!("traced/{broker}.elf"))?;
            pd.maps.push(Map::new(name, BROKER_RING, Perms::RW));
        }
    }
    if model.board.injects_interrupts() && planned.sel4.is_none() {
        let kernel = format!(
            "traced/kernel-{}.elf",
            model.board.interrupt_controller.kind()
        );
        planned.kernel = Some(planned.install.require(&kernel)?);
    }
    Ok((planned, rings))
}

pub fn show_the_kernel_its_rings(model: &Model, image: &mut Image, rings: Extent) {
    let Some(status) = image
        .kernel_faults
        .filter(|_| model.board.injects_interrupts())
    else {
        return;
    };
    for (number, writer) in writers(model).into_iter().enumerate() {
        if let Some(core) = writer.core(model) {
            let at = (status - image.load_addr + KERNEL_RINGS) as usize + 8 * core;
            let ring = rings.base + number as u64 * RING_SIZE;
            image.bytes.put(at, &ring.to_le_bytes());
        }
    }
}

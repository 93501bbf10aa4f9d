//! Links a Microkit system and the embedded kernel into one image.
//!
//! The kernel allocates nothing and parses nothing, so all of it is done here: where each page
//! goes, every translation table, and each thread's capabilities. [`septum_protocols::boot`] is
//! the contract. The same inputs always give the same bytes.

#![forbid(unsafe_code)]

mod alarms;
mod candidates;
mod colors;
mod crowds;
mod filler;
mod frames;
mod free;
mod held;
mod identity;
mod io;
mod kernel;
mod lines;
mod machine;
mod memory;
mod messages;
mod monitors;
mod offers;
mod processors;
mod regions;
mod regulators;
mod ringers;
mod rings;
mod riscv;
mod spaces;
mod support;
mod tables;
mod threads;
mod timetables;

use std::collections::BTreeMap;

use septum_microkit::{Config, Contents, SearchPath, System};
use septum_source::Diagnostics;

pub use alarms::Alarm;
pub use candidates::Candidate;
pub use colors::{Coloring, Colors};
pub use crowds::Crowd;
pub use filler::Filler;
pub use frames::Frames;
pub use free::share_out;
pub use held::Held;
pub use io::IoSpaces;
pub use machine::{Controller, Machine};
pub use messages::Its;
pub use monitors::Monitor;
pub use offers::Offers;
pub use processors::Processors;
pub use regulators::Regulator;
pub use ringers::Ringer;
pub use rings::Ring;
pub use riscv::{Aplic, Riscv};
pub use timetables::{Tenancy, Timetable, Turn};

use kernel::Kernel;
use memory::Memory;

/// A bootable arm64 `Image`, for QEMU's `-kernel` or U-Boot's `booti`. On RISC-V, a flat binary
/// that every hart enters in M-mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image<Bytes = Vec<u8>> {
    /// The file's contents.
    pub bytes: Bytes,
    /// The physical address at which it must be loaded. Its header tells the loader.
    pub load_addr: u64,
    /// The physical addresses of each region, by name.
    pub regions: BTreeMap<String, Frames>,
    /// The physical address of the page in which the kernel counts unhandled faults.
    pub status: u64,
}

/// What Microkit's format cannot say of a system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Additions {
    /// Who may attach which device. Those devices must be nobody else's.
    pub candidates: Vec<Candidate>,
    /// Who has which sets of the cache.
    pub coloring: Coloring,
    /// Who has which core's performance counter.
    pub regulators: Vec<Regulator>,
    /// Who may see which doorbell's real line.
    pub ringers: Vec<Ringer>,
    /// Whose doorbells the kernel rings.
    pub rings: Vec<Ring>,
    /// For whom it makes offers.
    pub offers: Vec<Offers>,
    /// Who directs which vCPU's firmware.
    pub monitors: Vec<Monitor>,
    /// What devices see through the IOMMU.
    pub io: Option<IoSpaces>,
    /// Who fills the memory that critical partitions do not need. With none, the kernel fills all.
    pub filler: Option<Filler>,
    /// Who has the kernel keep its time.
    pub alarms: Vec<Alarm>,
    /// The virtual machines whose vCPUs are not of the usual kind.
    pub processors: Vec<Processors>,
    /// Who starts whom.
    pub held: Vec<Held>,
    /// Who has lines without a channel of their own.
    pub crowds: Vec<Crowd>,
    /// The cores whose time is divided into windows.
    pub timetables: Vec<Timetable>,
}

/// Reports what the embedded kernel cannot do on `machine`, without reading any file.
///
/// `system` should have passed [`septum_microkit::check`]. [`link`] may still find that programs
/// and tables do not fit in the RAM that the regions leave.
pub fn check(system: &System, machine: &Machine, report: &mut Diagnostics) {
    check_with(system, &Additions::default(), machine, report);
}

/// The same for a system that has `additions`.
pub fn check_with(
    system: &System,
    additions: &Additions,
    machine: &Machine,
    report: &mut Diagnostics,
) {
    let supported = report.stage(|report| support::check(system, additions, machine, report));
    if let Some(mut memory) = supported.and_then(|()| empty_memory(system, machine, report)) {
        regions::check_room(system, &mut memory, report);
    }
}

/// Like [`lay_out`], with a copy of the image in one piece.
pub fn link(
    system: &System,
    additions: &Additions,
    machine: &Machine,
    kernel_elf: &[u8],
    search: &SearchPath,
    config: Config,
    report: &mut Diagnostics,
) -> Option<Image> {
    let image = lay_out(
        system, additions, machine, kernel_elf, search, config, report,
    )?;
    Some(Image {
        bytes: image.bytes.to_vec(),
        load_addr: image.load_addr,
        regions: image.regions,
        status: image.status,
    })
}

/// Builds the image. `config` says which of seL4's builds the PDs were compiled for.
pub fn lay_out(
    system: &System,
    additions: &Additions,
    machine: &Machine,
    kernel_elf: &[u8],
    search: &SearchPath,
    config: Config,
    report: &mut Diagnostics,
) -> Option<Image<Contents>> {
    // All that follows relies on Microkit's rules. Their warnings are the caller's to show.
    let mut rules = Diagnostics::new();
    septum_microkit::check(system, &machine.target(), &mut rules);
    if rules.has_errors() {
        septum_microkit::check(system, &machine.target(), report);
        return None;
    }
    report.stage(|report| support::check(system, additions, machine, report))?;

    let mut memory = empty_memory(system, machine, report)?;
    let kernel = match machine.riscv() {
        Some(_) => riscv::place(kernel_elf, system, &mut memory, report).map(|()| None)?,
        None => Some(Kernel::place(kernel_elf, &mut memory, report)?),
    };
    let coloring = &additions.coloring;
    let regions = regions::place(system, coloring, machine, &mut memory, report)?;
    let spaces = spaces::build(
        system,
        additions,
        machine,
        &regions,
        search,
        &mut memory,
        report,
    )?;
    let mut threads = threads::describe(system, &additions.candidates, &spaces, &machine.target());
    processors::describe(&additions.processors, &mut threads);
    for alarm in &additions.alarms {
        alarm.grant(&mut threads);
    }
    for held in &additions.held {
        held.grant(&mut threads);
    }
    for crowd in &additions.crowds {
        crowd.grant(&mut threads);
    }
    for regulator in &additions.regulators {
        regulator.grant(&mut threads);
    }
    for ringer in &additions.ringers {
        ringer.grant(&mut threads);
    }
    for ring in &additions.rings {
        ring.grant(&regions, &mut threads);
    }
    for offers in &additions.offers {
        offers.grant(&regions, &mut threads);
    }
    for monitor in &additions.monitors {
        monitor.grant(&mut threads);
    }
    if let Some(filler) = &additions.filler {
        let waiting = filler.take_loads(system, &spaces, &mut memory);
        let waiting = memory::fits(waiting, "the filler's tables", system.span, report)?;
        filler.hold(&waiting, &mut threads);
    }
    for timetable in &additions.timetables {
        let granted = timetable.grant(coloring.of_core(timetable.core), &mut threads, &mut memory);
        memory::fits(granted, "a core's schedule", system.span, report)?;
    }
    let status = if let Some(kernel) = kernel {
        let status = kernel.finish(machine, config, &threads, coloring, &regions, &mut memory);
        memory::fits(status, "the kernel's tables", system.span, report)?
    } else {
        riscv::finish(
            system,
            additions,
            machine,
            config,
            &threads,
            &mut memory,
            report,
        )?
    };
    Some(Image {
        load_addr: memory.load_addr(),
        bytes: memory.into_image(),
        regions,
        status,
    })
}

/// The machine's RAM, less the regions that have fixed addresses.
fn empty_memory(system: &System, machine: &Machine, report: &mut Diagnostics) -> Option<Memory> {
    let fixed = system.regions.iter().filter_map(|region| {
        Some(region.phys_addr?..region.phys_addr?.saturating_add(region.size))
    });
    memory::fits(
        Memory::new(
            &machine.ram,
            fixed.collect(),
            machine.riscv().map(|_| riscv::ample_room(system)),
        ),
        "the kernel",
        system.span,
        report,
    )
}

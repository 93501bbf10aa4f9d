//! Finds the facts. An error here means that the hardware or the kernel could not be followed.

mod arm;
mod expansion;
mod memory;
pub mod report;
mod riscv;
mod tables;

use anyhow::{Context, Result, ensure};
use septum_microkit::Contents;
use septum_model::Model;
use septum_protocols::boot::{self, BootInfo, Header, NO_PARENT, ThreadSpec, cap, flag};
use septum_protocols::iommu::{self, Placed};
use septum_protocols::wiring;

use crate::facts::{Boot, Facts, Space, Thread, Wire};
use crate::party::Party;
pub use expansion::expansion;
use memory::Memory;
use tables::Format;

/// Reads an image for the embedded kernel. It takes only the threads' whole names from `expected`.
pub fn image(model: &Model, expected: &Facts, bytes: &Contents) -> Result<Facts> {
    let header: Header = (Memory::new(0, bytes).read(boot::HEADER_OFFSET as u64))
        .context("this is no image for the embedded kernel")?;
    let start = header.load_address;
    let mut facts = Facts {
        ram: model
            .board
            .usable_ram()
            .iter()
            .map(|it| it.range())
            .collect(),
        ..Facts::default()
    };
    let image = start..start.saturating_add(bytes.len() as u64);
    ensure!(
        facts.ram.covers(&image),
        "this is no image for the embedded kernel on this board: it asks to be loaded at {start:#x}"
    );
    let (mut memory, mut boot) = (
        Memory::new(start, bytes),
        Boot {
            image,
            ..Boot::default()
        },
    );
    let (info, format) = match model.board.riscv {
        Some(_) => (
            riscv::read(&mut memory, expected, &mut facts, &mut boot)?,
            Format::Sv39,
        ),
        None => (
            arm::read(&mut memory, &header, expected, &mut facts, &mut boot)?,
            Format::Stage2,
        ),
    };

    let lines = (0..).zip(&info.lines).filter(|(_, it)| it.used != 0);
    facts.wires.extend(lines.map(|(line, it)| Wire {
        line,
        thread: it.thread.into(),
        channel: it.channel.into(),
    }));
    facts.wires.sort();
    facts.wires.dedup();
    check_indices(&facts)?;

    for (core, &table) in info.schedules.iter().enumerate().filter(|it| *it.1 != 0) {
        boot.schedules.insert(core, memory.keep_value(table)?);
    }
    for Thread { party, space, .. } in &facts.threads {
        if let &Party::Broker(index) = party {
            facts
                .brokers
                .insert(index, memory.read_in(space, wiring::CONFIG)?);
        } else if *party == Party::Iommu {
            let table = facts.iommu.insert(memory.read_in(space, wiring::CONFIG)?);
            boot.dma = dma(&mut memory, table, space, format).context("in the devices' tables")?;
        }
    }
    boot.kept = memory.kept();
    Ok(Facts {
        boot: Some(boot),
        ..facts
    })
}

/// What each owner's devices see, given the `iommu` PD's table and its own address space.
fn dma(
    memory: &mut Memory,
    table: &iommu::Table,
    own: &Space,
    format: Format,
) -> Result<Vec<Space>> {
    match table.kind {
        0 => Ok(Vec::new()),
        iommu::kind::MPU => table
            .mpus
            .entries
            .iter()
            .map(|it| tables::mpu(it))
            .collect(),
        _ => {
            let Placed { roots, .. } = memory.read_in(own, iommu::wiring::PLACED)?;
            let space = |root| match root {
                0 => Ok(Space::default()),
                _ => tables::walk(memory, root, format),
            };
            roots.into_iter().map(space).collect()
        }
    }
}

/// The expected threads, if the image has as many.
fn roster<'a>(info: &BootInfo, expected: &'a Facts) -> Result<&'a [Thread]> {
    let (has, wants) = (info.threads as usize, expected.threads.len());
    ensure!(
        has == wants,
        "the image has {has} threads, and the system file calls for {wants}"
    );
    Ok(&expected.threads)
}

/// A thread of the image, if it is the `expected` one.
fn identify(spec: ThreadSpec, expected: &Thread, space: Space) -> Result<Thread> {
    let identity = |it: &ThreadSpec| (it.name, it.flags & flag::VCPU);
    ensure!(
        identity(&spec) == identity(&expected.spec),
        "the image has another thread in place of {expected}"
    );
    Ok(Thread {
        name: expected.name.clone(),
        party: expected.party.clone(),
        spec,
        far_caps: Default::default(),
        space,
        written: None,
        rings: Vec::new(),
    })
}

fn check_indices(facts: &Facts) -> Result<()> {
    const OF_THREADS: [u8; 7] = [
        cap::NOTIFICATION,
        cap::ENDPOINT,
        cap::TCB,
        cap::VCPU,
        cap::WAIT,
        cap::RUN,
        cap::FELLOW,
    ];
    let exists = |index: usize| index < facts.threads.len();
    for thread in &facts.threads {
        let mut named = OF_THREADS.into_iter().flat_map(|kind| thread.holds(kind));
        let parent = thread.spec.parent;
        ensure!(
            named.all(exists) && (parent == NO_PARENT || exists(parent as usize)),
            "{thread} names a thread that does not exist"
        );
    }
    ensure!(
        facts.wires.iter().all(|it| exists(it.thread)),
        "a line goes to a thread that does not exist"
    );
    Ok(())
}

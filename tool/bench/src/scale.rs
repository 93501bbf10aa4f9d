//! Whether one partition's latency depends on the size of the system.

use anyhow::{Context, Result};
use septum_board::Device;
use septum_board::extent::{Extent, PAGE};
use septum_compile::Kernel;
use septum_microkit::{Config, Sdk};

use super::columns::DEFAULT;
use super::group::Group;
use super::interrupts::Sources;
use super::rig::Rig;
use super::table::{Figures, Table};

pub const SCALE: Group = Group {
    name: "scale",
    title: "the worst device latency in instructions, by partitions (p) and lines in the system",
    cores: 1,
    lacks: |rig| Sources::one(rig).err(),
    measure: scale,
};

/// The lines that every partition is given, beside those that are measured.
const MORE_LINES: usize = 50;
/// The measured guest waits this long, in microseconds, for its neighbours to start and fall idle.
const SETTLE: u64 = 100_000;

fn scale(rig: &Rig) -> Result<Table> {
    // On seL4 health needs a core of its own, or else idle neighbours may have to poll.
    let on_sel4 = rig.target.kernel == Kernel::Sel4;
    let cores = (rig.cores().len() - usize::from(on_sel4)).clamp(1, 4);
    let mut sizes = vec![(1, 0), (1, MORE_LINES), (cores, 0), (cores, MORE_LINES)];
    sizes.truncate(if cores == 1 { 2 } else { 4 });
    let figure = match rig.has_plic() {
        true => "device_claim_max",
        false if on_sel4 => "device_latency",
        false => "device_latency_max",
    };
    let mut table = rig.each_delivery(1, |column| {
        let mut figures = Figures::default();
        for &(partitions, each) in &sizes {
            let (system, lines) = system(rig, column, partitions, each)?;
            let run = rig.run(column, &system)?;
            let name = format!("{partitions}p_{lines}_lines");
            figures.push(name, run.get(figure));
        }
        Ok(figures)
    })?;
    let note = "It runs to the end of the guest's claim, since nothing before that can trap.";
    table.notes.extend(rig.has_plic().then(|| note.into()));
    let note =
        "These are medians. On seL4 the worst is a chance wait for its lock or for a budget.";
    table.notes.extend(on_sel4.then(|| note.into()));
    Ok(table)
}

/// One more than the highest line that the kernel has.
fn kernel_lines(rig: &Rig) -> Result<u64> {
    let (Kernel::Sel4, Some(microkit)) = (rig.target.kernel, &rig.board.microkit) else {
        return Ok(u64::MAX);
    };
    let kernel = Sdk::from_env()?.select(&microkit.board, Config::Release, 1)?;
    Ok(kernel.lines.unwrap_or(u64::MAX))
}

/// The system, and how many lines it has. It adds lines that the board file gives to nothing, on
/// devices that nobody touches. The guests enable them all.
fn system(rig: &Rig, column: &str, partitions: usize, each: usize) -> Result<(String, usize)> {
    let board = &rig.board;
    let spare = board.spare.irqs.range();
    // A network card is plugged in only for a system that names it.
    let is_card = |it: &Device| it.pci.is_some() && it.model().is_some_and(|it| it.is_card());
    let present = board.devices.values().filter(|device| !is_card(device));
    let used = present.flat_map(|device| &device.irqs);
    let used: Vec<_> = used.map(|line| line.irq).collect();
    let (lines, end) = (
        board.interrupt_controller.device_lines(),
        kernel_lines(rig)?,
    );
    let lines = lines.filter(|&irq| u64::from(irq) < end);
    let mut free = lines.filter(|irq| !spare.contains(irq) && !used.contains(irq));

    let mut taken = board.interrupt_controller.frames();
    taken.extend(board.banks().chain([board.spare.window]));
    taken.extend(board.devices.values().flat_map(|device| &device.regs));
    taken.extend(board.ram_aliases());
    let above = Extent::new(board.memory.end(), 1 << 32);
    let pages = above.first_fit(partitions as u64 * PAGE, PAGE, &taken);
    let pages = pages.context("the board has no free addresses")?;

    let sources = Sources::one(rig).unwrap_or_default();
    let (mut system, mut added) = (String::new(), 0);
    for index in 0..partitions {
        let irqs: Vec<_> = free.by_ref().take(each).collect();
        added += irqs.len();
        let mut devices = String::new();
        if !irqs.is_empty() {
            let address = pages.base + index as u64 * PAGE;
            let irqs = String::from_iter(irqs.iter().map(|irq| format!("<irq irq='{irq}'/>")));
            devices = format!(
                "<device name='more{index}' phys_addr='{address:#x}' size='4K'>{irqs}</device>"
            );
        }
        system += &if index == 0 {
            let workloads = format!("listen; sleep {SETTLE}; latency");
            devices += &sources.elements;
            rig.partition(column, "guest", 0..1, "", &workloads, &devices)
        } else {
            let name = format!("neighbour{index}");
            rig.partition(
                DEFAULT,
                &name,
                index..index + 1,
                "",
                "listen; idle",
                &devices,
            )
        };
    }
    Ok((system, sources.lines + added))
}

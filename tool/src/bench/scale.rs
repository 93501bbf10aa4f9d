//! Whether one partition's latency depends on the size of the system.

use anyhow::{Context, Result};

use super::Group;
use super::interrupts::{lacks_sources, sources};
use super::rig::{Rig, delivery, partition};
use super::table::{Figures, Table};
use crate::board::Arch;
use crate::extent::{Extent, PAGE};

pub const SCALE: Group = Group {
    name: "scale",
    title: "the worst device latency in instructions, by partitions (p) and lines in the system",
    arch: Some(Arch::Aarch64),
    cores: 1,
    lacks: lacks_sources,
    measure: scale,
};

/// The lines that every partition is given, beside those that are measured.
const MORE_LINES: usize = 50;
/// The measured guest waits this long, in microseconds, for its neighbours to start and fall idle.
const SETTLE: u64 = 100_000;

fn scale(rig: &Rig) -> Result<Table> {
    let cores = rig.board.cpus.ids.len().min(4);
    let mut sizes = vec![(1, 0), (1, MORE_LINES), (cores, 0), (cores, MORE_LINES)];
    sizes.truncate(if cores == 1 { 2 } else { 4 });
    rig.each_delivery(1, |column| {
        let mut figures = Figures::default();
        for &(partitions, each) in &sizes {
            let (system, added) = system(rig, column, partitions, each)?;
            let run = rig.run(column, &system)?;
            let name = format!("{partitions}p_{}_lines", added + 3);
            figures.push(name, run.get("device_latency_max"));
        }
        Ok(figures)
    })
}

/// The system, and how many lines it adds. They are lines that the board file gives to nothing, on
/// devices that nobody touches. The guests enable them all.
fn system(rig: &Rig, column: &str, partitions: usize, each: usize) -> Result<(String, usize)> {
    let board = &rig.board;
    let spare = board.spare.irqs.first..board.spare.irqs.first + board.spare.irqs.count;
    let used = board.devices.values().flat_map(|device| &device.irqs);
    let used: Vec<_> = used.map(|line| line.irq).collect();
    let lines = board.interrupt_controller.device_lines();
    let mut free = lines.filter(|irq| !spare.contains(irq) && !used.contains(irq));

    let mut taken = board.interrupt_controller.frames();
    taken.extend(board.banks().chain([board.spare.window]));
    taken.extend(board.devices.values().flat_map(|device| &device.regs));
    let above = Extent::new(board.memory.end(), 1 << 32);
    let pages = above.first_fit(partitions as u64 * PAGE, PAGE, &taken);
    let pages = pages.context("the board has no free addresses")?;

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
            devices += &sources(rig).unwrap_or_default();
            partition("guest", "0", &delivery(column), &workloads, &devices)
        } else {
            let name = format!("neighbour{index}");
            partition(&name, &index.to_string(), "", "listen; idle", &devices)
        };
    }
    Ok((system, added))
}

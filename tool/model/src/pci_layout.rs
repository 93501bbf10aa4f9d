//! What follows for PCI functions once all are known: buses, BARs, streams, lines and guests' slots.

use std::collections::BTreeSet;

use septum_board::extent::{Extent, PAGE};
use septum_board::pci::{BUS_SIZE, Function, Msi, Pci};
use septum_board::{Board, Irq, Trigger};
use septum_protocols::iommu::MAX_BRIDGES;
use septum_source::Diagnostics;

use crate::elements::device::OwnedDevice;
use crate::elements::partition::Partition;

/// A bridge's windows start and end at multiples of this.
const GRAIN: u64 = 1 << 20;

/// A bridge on the way to a function that is in use.
pub struct Bridge {
    /// Its requester ID.
    pub id: u16,
    /// The numbers of the buses behind it.
    pub buses: std::ops::RangeInclusive<u8>,
    /// What it passes on of the board's window, and of the high one.
    pub windows: [Option<Extent>; 2],
}

fn function(owned: &OwnedDevice) -> &Function {
    owned.device.pci.as_ref().expect("only functions come here")
}

/// Settles all that, and returns the bridges, each before those behind it. On an error the functions
/// that have no addresses are left out.
pub fn arrange(
    board: &Board,
    partitions: &mut [Partition],
    report: &mut Diagnostics,
) -> Vec<Bridge> {
    let Some(pci) = &board.pci else {
        return Vec::new();
    };
    if let Some(msi) = &pci.msi {
        deal_lines(board, msi, partitions, report);
    }
    if board.interrupt_controller.aplic().is_some() {
        // A message goes straight to a file, under an identity that the guest chooses.
        for owned in partitions
            .iter_mut()
            .flat_map(|partition| &mut partition.devices)
        {
            if let Some((_, function)) = owned.wishes.messages.zip(owned.device.pci.as_mut()) {
                (function.has_messages, owned.device.irqs, owned.irq_spans) =
                    (true, vec![], vec![]);
            }
        }
    }
    partitions.iter_mut().for_each(choose_slots);
    let all = partitions
        .iter_mut()
        .flat_map(|partition| &mut partition.devices);
    let mut named = Vec::from_iter(all.filter(|owned| owned.wishes.is_high.is_some()));
    named.sort_by_key(|owned| function(owned).path());
    place(board, pci, &mut named, report).unwrap_or_else(|| {
        let all = partitions.iter_mut();
        all.for_each(|partition| {
            partition
                .devices
                .retain(|owned| owned.wishes.is_high.is_none())
        });
        Vec::new()
    })
}

/// Gives each partition one run of lines, and each function a part of that in place of its pin's.
fn deal_lines(board: &Board, msi: &Msi, partitions: &mut [Partition], report: &mut Diagnostics) {
    /// Plain MSI counts its vectors, at most so many, in the low bits of a message.
    const MOST_ALIGNMENT: u32 = 32;
    let (mut next, end) = (msi.irqs.first, msi.irqs.range().end);
    // An SMMUv3 has four lines, of which the board file gives the first.
    let iommu = board.iommu.as_ref().and_then(|iommu| Some(iommu.irq?.irq));
    for partition in partitions {
        let wishes = || {
            partition
                .devices
                .iter()
                .filter_map(|owned| owned.wishes.messages)
        };
        let (Some(first), total) = (wishes().next(), wishes().map(|it| it.value).sum::<u32>())
        else {
            continue;
        };
        let align = wishes()
            .map(|it| it.value.next_power_of_two().min(MOST_ALIGNMENT))
            .max()
            .unwrap_or(1);
        let starts = (next.next_multiple_of(align)..end).step_by(align as usize);
        let mut runs = starts.map(|start| start..start + total);
        let Some(run) = runs.find(|run| {
            run.end <= end && iommu.is_none_or(|line| run.end <= line || line + 4 <= run.start)
        }) else {
            let message = format!(
                "`{}` has no run of {total} lines left for messages",
                board.name
            );
            report
                .error(first.span, message)
                .help(format!("its `pci.msi.irqs` are {:?}", msi.irqs.range()));
            continue;
        };
        next = run.end;
        let mut lines = run.map(|irq| Irq {
            irq,
            trigger: Trigger::Edge,
        });
        for owned in &mut partition.devices {
            if let Some((count, function)) = owned.wishes.messages.zip(owned.device.pci.as_mut()) {
                function.has_messages = true;
                owned.device.irqs = lines.by_ref().take(count.value as usize).collect();
                owned.irq_spans = vec![count.span; count.value as usize];
            }
        }
    }
}

/// A guest sees each function alone in a slot of bus 0: its own if it is so already, or a free one.
fn choose_slots(partition: &mut Partition) {
    let all = partition
        .devices
        .iter_mut()
        .filter_map(|owned| owned.device.pci.as_mut());
    let (stay, moving): (Vec<_>, Vec<_>) =
        all.partition(|it| it.behind.is_empty() && it.function == 0);
    let free = (1..32)
        .chain([0])
        .filter(|&slot| stay.iter().all(|it| it.slot != slot));
    for (function, slot) in moving.into_iter().zip(free) {
        function.moved_to = Some(slot);
    }
}

/// Numbers the buses and places the BARs of the `named` functions, which are in the order of their paths.
fn place(
    board: &Board,
    pci: &Pci,
    named: &mut [&mut OwnedDevice],
    report: &mut Diagnostics,
) -> Option<Vec<Bridge>> {
    let ways = named.iter().map(|owned| &function(owned).behind);
    let paths = BTreeSet::from_iter(
        ways.flat_map(|way| (1..=way.len()).map(|steps| way[..steps].to_vec())),
    );
    let most = MAX_BRIDGES.min((pci.config.size / BUS_SIZE) as usize - 1);
    if let Some(last) = named.last().filter(|_| paths.len() > most) {
        report.error(
            last.name.span,
            format!(
                "the functions are behind {} bridges; the most is {most}",
                paths.len()
            ),
        );
        return None;
    }
    let bus_behind = |way: &[u8]| {
        paths
            .iter()
            .position(|path| path == way)
            .map_or(0, |at| at as u8 + 1)
    };
    let windows = [pci.window, pci.high_window].map(|it| it.unwrap_or(Extent::new(0, 0)));
    let (mut next, mut last_way, mut placed) = (windows.map(|it| it.base), Vec::new(), Vec::new());
    for owned in named {
        let way = function(owned).behind.clone();
        if way != last_way {
            next = next.map(|address| address.next_multiple_of(GRAIN));
        }
        for (regs, &is_high) in owned
            .device
            .regs
            .iter_mut()
            .zip(owned.wishes.is_high.iter().flatten())
        {
            let (side, room) = (usize::from(is_high), regs.size.max(PAGE));
            regs.base = next[side].next_multiple_of(room);
            next[side] = regs.base + room;
            if !windows[side].contains(*regs) {
                let (key, name) = (["window", "high_window"][side], &owned.name);
                let message = format!(
                    "a BAR of `{}` does not fit in the board's `pci.{key}`",
                    name.value
                );
                report
                    .error(name.span, message)
                    .help("`:high` after a 64-bit, prefetchable BAR puts it in the high window");
                return None;
            }
            placed.push((way.clone(), side, *regs));
        }
        let (function, master) = owned.device.pci.as_mut().zip(owned.device.dma.as_mut())?;
        function.bus = bus_behind(&way);
        let streams = board.iommu.as_ref().map_or(0, |iommu| iommu.streams);
        master.stream = (pci
            .first_stream
            .map(|first| first + u32::from(function.id())))
        .filter(|&it| it < streams);
        last_way = way;
    }
    let bridges = paths.iter().filter_map(|path| {
        let (&place, above) = path.split_last()?;
        let window = |side: usize| {
            let mut behind = placed
                .iter()
                .filter(|it| it.0.starts_with(path) && it.1 == side)
                .map(|it| it.2);
            let first = behind.next()?;
            let (base, end) = (
                first.base / GRAIN * GRAIN,
                behind.next_back().unwrap_or(first).end(),
            );
            Some(Extent::new(base, end.next_multiple_of(GRAIN) - base))
        };
        let last = paths.iter().rfind(|other| other.starts_with(path))?;
        Some(Bridge {
            id: u16::from_be_bytes([bus_behind(above), place]),
            buses: bus_behind(path)..=bus_behind(last),
            windows: [0, 1].map(window),
        })
    });
    Some(bridges.collect())
}

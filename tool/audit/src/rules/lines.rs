//! Who may be interrupted by what, and who may mask or raise a line.

use std::collections::{BTreeMap, BTreeSet};

use septum_model::{Delivery, Model, OwnedDevice, Who};
use septum_protocols::boot::cap;
use septum_protocols::config::{self, source};

use super::devices::health_timer;
use crate::facts::Facts;
use crate::findings::{Findings, require};
use crate::party::Party::{self, *};

pub fn check(model: &Model, facts: &Facts, findings: &mut Findings) {
    let mut holders: BTreeMap<u32, BTreeSet<&Party>> = BTreeMap::new();
    for (index, thread) in facts.threads.iter().enumerate() {
        let wires = facts
            .wires
            .iter()
            .filter(|it| it.thread == index)
            .map(|it| it.line);
        let caps = [cap::IRQ, cap::COUNTER]
            .into_iter()
            .flat_map(|kind| thread.holds(kind));
        let candidates = facts.boot.iter().flat_map(|boot| {
            thread
                .holds(cap::DEVICE)
                .filter_map(|it| boot.candidates.get(it))
        });
        let attached = candidates.flat_map(|it| it.lines).map(|it| it.intid.into());
        let others = attached
            .chain([thread.spec.knock as u32])
            .filter(|&it| it != 0);
        let own = allowed(model, &thread.party);
        for line in wires.chain(caps.map(|it| it as u32)).chain(others) {
            require!(
                findings,
                Lines,
                own.contains(&line),
                "{thread} has line {line}, which is not its own"
            );
            holders.entry(line).or_default().insert(&thread.party);
        }
    }
    // The system file says who has each of the others.
    for line in model.board.spare.irqs.range() {
        let partitions = holders
            .get(&line)
            .into_iter()
            .flatten()
            .filter_map(|it| it.partition());
        let direct =
            partitions.filter(|&it| lines_of(&model.partitions[it].devices).all(|it| it != line));
        require!(
            findings,
            Lines,
            direct.count() <= 1,
            "the spare line {line} has two uses"
        );
    }
    for (&index, table) in &facts.brokers {
        check_broker(model, index, table, findings);
    }
    for sender in facts.boot.iter().flat_map(|it| &it.senders) {
        let (id, lines) = (sender.device, u32::from(sender.first)..sender.end.into());
        let first = model.msi().map_or(0, |it| it.first_id);
        let is_owners = model.partitions.iter().any(|partition| {
            partition
                .senders()
                .any(|it| first + u32::from(it.id()) == id)
                && partition.message_lines() == lines
        });
        require!(
            findings,
            Lines,
            is_owners,
            "device {id} can raise lines {lines:?}, which are not its owner's"
        );
    }
}

pub fn lines_of<'a>(
    devices: impl IntoIterator<Item = &'a OwnedDevice>,
) -> impl Iterator<Item = u32> {
    (devices.into_iter())
        .flat_map(|it| &it.device.irqs)
        .map(|it| it.irq)
}

/// The lines of the performance counters of a partition's cores.
fn counter_lines(model: &Model, index: usize) -> impl Iterator<Item = u32> {
    let cores = model.partitions[index].cpus.value.iter();
    cores.filter_map(|&core| model.board.pmu.as_ref()?.irqs.get(core).copied())
}

fn allowed(model: &Model, party: &Party) -> BTreeSet<u32> {
    let (board, mut all) = (&model.board, BTreeSet::new());
    match *party {
        Broker(index) | Guest(index) => {
            let partition = &model.partitions[index];
            all.extend(lines_of(&partition.devices));
            all.extend(
                board
                    .guest_timer_line()
                    .into_iter()
                    .chain(board.guest_physical_timer_line()),
            );
            // The kernel goes by the standard's numbers for those two.
            all.extend([27, 30].into_iter().filter(|_| board.injects_interrupts()));
            all.extend(counter_lines(model, index).filter(|_| partition.pmu.is_some()));
            if let Some(lent) = model.lent(index) {
                all.extend(
                    lent.knocks
                        .into_iter()
                        .chain(lent.doorbells)
                        .chain([lent.uart]),
                );
                all.extend(
                    model
                        .memberships()
                        .filter_map(|(_, member)| match member.who.value {
                            Who::Partition { index: own, irq } if own == index => Some(irq?.value),
                            _ => None,
                        }),
                );
            }
        }
        Regulator(index) => all.extend(counter_lines(model, index)),
        Health => {
            all.insert(board.pd_timer_line() as u32);
            all.extend(health_timer(model).map(|it| it.irqs[0].irq));
        }
        Console => all.extend(model.console.iter().map(|it| it.irqs[0].irq)),
        Iommu => all.extend(model.iommu().and_then(|it| Some(it.irq?.irq))),
        Driver(at) => all.extend(lines_of(&model.drivers[at].devices)),
        Plain(ref name) => {
            let own = model
                .plain
                .all_pds()
                .into_iter()
                .filter(|it| it.name == *name);
            all.extend(own.flat_map(|it| &it.irqs).map(|it| it.irq as u32));
        }
        _ => {}
    }
    all
}

/// A broker does what its table says: on RISC-V nothing else keeps it to its own lines and harts.
fn check_broker(model: &Model, index: usize, table: &config::Broker, findings: &mut Findings) {
    let partition = &model.partitions[index];
    let (name, own) = (&partition.name.value, allowed(model, &Broker(index)));
    for spi in table
        .spis
        .iter()
        .chain(&table.more_spis)
        .filter(|it| it.source != 0)
    {
        let line = spi.intid;
        let device = partition
            .devices
            .iter()
            .find(|it| lines_of([*it]).any(|it| it == line));
        let is_real = [source::DEVICE, source::CROWDED].contains(&spi.source);
        require!(
            findings,
            Lines,
            !is_real || own.contains(&line),
            "the broker of `{name}` is given line {line}, which is not its own"
        );
        let is_devices = device.is_some_and(|it| it.attachable.is_none());
        require!(
            findings,
            Lines,
            spi.source != source::EMULATED || !is_devices,
            "the VMM of `{name}` can raise line {line}, which is a device's"
        );
        let delivery = device
            .filter(|_| is_real)
            .map_or(partition.delivery, |it| it.delivery);
        require!(
            findings,
            Lines,
            spi.fast == 0 || delivery == Delivery::Fast,
            "line {line} of `{name}` is `fast`, and the system file says otherwise"
        );
    }
    let wanted = (partition.delivery == Delivery::Fast, model.is_direct(index));
    require!(
        findings,
        Lines,
        (table.fast != 0, table.direct != 0) == wanted,
        "`{name}` has another delivery than the system file says"
    );
    if let Some(platform) = &model.board.riscv {
        let has_contexts = model.board.interrupt_controller.aplic().is_none();
        let context = |core| {
            platform
                .supervisor_context(core)
                .filter(|_| has_contexts)
                .unwrap_or(0)
        };
        let wanted = partition
            .cpus
            .value
            .iter()
            .map(|&core| (core as u32, context(core)));
        let harts = table
            .plic
            .harts
            .iter()
            .take(table.vcpus as usize)
            .map(|it| (it.id, it.context));
        require!(
            findings,
            Lines,
            harts.eq(wanted),
            "the broker of `{name}` is given another hart's interrupts"
        );
    }
}

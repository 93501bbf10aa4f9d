//! Who may have addresses that are not ordinary RAM.

use std::collections::BTreeMap;

use septum_board::extent::Extent;
use septum_board::{Device, InterruptController, gic_pages};
use septum_microkit::PAGE;
use septum_model::{Model, OwnedDevice};

use super::memories::Declared;
use crate::facts::{Facts, Reach};
use crate::findings::{Findings, require};
use crate::party::Party::{self, *};
use crate::ranges::Ranges;

pub fn check(
    model: &Model,
    facts: &Facts,
    reaches: &BTreeMap<&Party, Reach>,
    memories: &[Declared],
    findings: &mut Findings,
) {
    for (&party, reach) in reaches {
        for (verb, frames, to_write) in
            [("reach", &reach.any, false), ("write", &reach.writes, true)]
        {
            let declared = memories
                .iter()
                .filter(|it| it.admits(party, to_write) || *party == Iommu);
            let declared = declared.filter_map(|it| Some(Extent::new(it.phys_addr?, it.size)));
            let own = pages(hardware(model, party).into_iter().chain(declared));
            let stray = frames.without(&facts.ram).without(&own).first();
            require!(
                findings,
                Devices,
                stray.is_none(),
                "{} can {verb} {:#x}, which is not its own",
                reach.thread,
                stray.unwrap_or(0)
            );
        }
    }
    for thread in &facts.threads {
        let partition = thread.party.partition().filter(|_| thread.is_vcpu());
        let devices = partition.map(|it| registers(model.partitions[it].attachable()));
        let claims = claim_page(model, thread.spec.core as usize).filter(|_| thread.is_vcpu());
        let own = pages(devices.into_iter().flatten().chain(claims));
        for (_, grant) in &thread.space.dormant {
            require!(
                findings,
                Devices,
                own.covers(&grant.frames) && !grant.perms.execute,
                "{thread} can be given {:#x}, which is no device of its own",
                grant.frames.start
            );
        }
    }
}

pub fn pages(extents: impl IntoIterator<Item = Extent>) -> Ranges {
    extents.into_iter().map(|it| it.pages().range()).collect()
}

fn registers<'a>(devices: impl IntoIterator<Item = &'a OwnedDevice>) -> Vec<Extent> {
    (devices.into_iter())
        .flat_map(|it| it.device.regs.clone())
        .collect()
}

/// On RISC-V, the page through which a hart's guest takes its interrupts.
fn claim_page(model: &Model, core: usize) -> Option<Extent> {
    /// The PLIC's specification puts the first context here, and each in a page.
    const CONTEXTS: u64 = 0x20_0000;
    let (platform, controller) = (
        model.board.riscv.as_ref()?,
        &model.board.interrupt_controller,
    );
    if core >= platform.harts.len() {
        return None;
    }
    let start = match controller.aplic() {
        Some(aplic) => aplic.files_of(core).base,
        None => {
            controller.frames()[0].base
                + CONTEXTS
                + PAGE * u64::from(platform.supervisor_context(core)?)
        }
    };
    Some(Extent::new(start, PAGE))
}

/// The IMSICs' files of a partition's harts.
pub fn files(model: &Model, index: usize) -> Vec<Extent> {
    let (aplic, cores) = (
        model.board.interrupt_controller.aplic(),
        &model.partitions[index].cpus.value,
    );
    cores
        .iter()
        .filter_map(|&core| Some(aplic?.files_of(core)))
        .collect()
}

/// The timer that health has on a board where seL4 keeps the core's own.
pub fn health_timer(model: &Model) -> Option<&Device> {
    let name = model.board.microkit.as_ref()?.timer.as_ref()?;
    model.board.devices.get(name)
}

/// The registers that the board file and the system file give a party.
fn hardware(model: &Model, party: &Party) -> Vec<Extent> {
    let (board, controller) = (&model.board, &model.board.interrupt_controller);
    let [real_interface, virtual_interface] = match *controller {
        InterruptController::Gicv2 {
            cpu_interface,
            virtual_cpu_interface,
            ..
        } => [gic_pages(cpu_interface)[0], virtual_cpu_interface].map(|it| vec![it]),
        _ => Default::default(),
    };
    match *party {
        Guest(index) => {
            let interface = if model.is_direct(index) {
                real_interface
            } else {
                virtual_interface
            };
            [
                registers(model.partitions[index].fixed()),
                interface,
                files(model, index),
            ]
            .concat()
        }
        Broker(index) => {
            let plic = Vec::from_iter(board.riscv.as_ref().map(|_| controller.frames()[0]));
            [
                registers(&model.partitions[index].devices),
                virtual_interface,
                files(model, index),
                plic,
            ]
            .concat()
        }
        Iommu => {
            let guests = model
                .dma_partitions()
                .flat_map(|it| &model.partitions[it].devices);
            let mut all = registers(guests.chain(model.confined().flat_map(|it| &it.devices)));
            all.extend(
                model
                    .iommu()
                    .into_iter()
                    .flat_map(|it| it.violations().into_iter().chain([it.regs])),
            );
            all.extend(
                model
                    .pci()
                    .map(|it| it.config)
                    .into_iter()
                    .chain(model.msi().map(|it| it.page())),
            );
            all
        }
        Driver(at) => registers(&model.drivers[at].devices),
        Console => model.console.iter().map(|it| it.regs[0]).collect(),
        Health => health_timer(model)
            .into_iter()
            .map(|it| it.regs[0])
            .collect(),
        WayMasks => board.way_masks.iter().map(|it| it.registers).collect(),
        Attest(_) => board.secret.iter().map(|&it| Extent::new(it, 1)).collect(),
        _ => Vec::new(),
    }
}

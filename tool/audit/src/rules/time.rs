//! Who runs on which core, and when.

use septum_model::{Model, Schedule, Tenant};
use septum_protocols::schedule::{Domain, Table};

use crate::facts::{Facts, Thread};
use crate::findings::{Findings, require};
use crate::party::Party::*;

pub fn check(model: &Model, facts: &Facts, findings: &mut Findings) {
    let service_core = facts.of(&Health).next().map(|it| it.spec.core);
    for thread in &facts.threads {
        let core = thread.spec.core;
        let is_serving = Some(core) == service_core;
        let is_at_home = match thread.party {
            Gate(_) if is_serving => true,
            Console | Iommu | Steward(_) | BackEnd(_) | Driver(_) | WayMasks => is_serving,
            ref party => party
                .partition()
                .is_none_or(|it| model.partitions[it].cpus.value.contains(&(core as usize))),
        };
        require!(
            findings,
            Time,
            is_at_home,
            "{thread} runs on core {core}, which is not its own"
        );
        if let Vmm(index) | Guest(index) = thread.party {
            let is_below = facts
                .of(&Broker(index))
                .all(|it| it.spec.priority > thread.spec.priority);
            require!(
                findings,
                Time,
                is_below,
                "{thread} can keep its broker from running"
            );
        }
    }
    let Some(boot) = &facts.boot else {
        return;
    };
    for (index, thread) in facts.threads.iter().enumerate() {
        let ahead = facts.threads[..index]
            .iter()
            .filter(|it| it.spec.core == thread.spec.core);
        require!(
            findings,
            Time,
            thread.spec.rank == ahead.count() as u64,
            "{thread} runs out of the order of priority"
        );
    }
    let mut cores = Vec::from_iter(model.schedules.iter().map(|it| it.cpu.value));
    cores.sort();
    require!(
        findings,
        Time,
        boot.schedules.keys().eq(&cores),
        "other cores have windows than the system file says"
    );
    for (schedule, table) in
        (model.schedules.iter()).filter_map(|it| Some((it, boot.schedules.get(&it.cpu.value)?)))
    {
        check_windows(model, facts, schedule, table, findings);
    }
}

fn check_windows(
    model: &Model,
    facts: &Facts,
    schedule: &Schedule,
    table: &Table,
    findings: &mut Findings,
) {
    let core = schedule.cpu.value;
    let ends = schedule
        .windows
        .iter()
        .map(|it| it.time.end)
        .chain(std::iter::repeat(schedule.period.value));
    let is_on_time = table
        .slots
        .iter()
        .zip(ends)
        .all(|(slot, end)| u64::from(slot.end) == end);
    let is_alike = u64::from(table.period) == schedule.period.value
        && (table.flushes != 0) == schedule.flush.is_some();
    require!(
        findings,
        Time,
        is_on_time && is_alike,
        "core {core} has other windows than the system file says"
    );
    require!(
        findings,
        Time,
        (table.background != 0) == schedule.background.is_some(),
        "core {core} has another background than the system file says"
    );

    let turns = table
        .slots
        .iter()
        .zip(&schedule.windows)
        .map(|(slot, window)| (slot.domain, window.tenant.value.clone()));
    let background = schedule
        .background
        .map(|it| (table.background, Tenant::Partition(it.value)));
    for (number, tenant) in turns.chain(background) {
        let is_kept = table
            .domains
            .get(usize::from(number))
            .is_some_and(|it| is_for(model, facts, core, it, &tenant));
        require!(
            findings,
            Time,
            is_kept,
            "a window of core {core} lets in other threads or lines than its tenant's"
        );
    }
}

/// Whether a domain runs the threads of `tenant`, and neither runs nor hears of any other's.
fn is_for(model: &Model, facts: &Facts, core: usize, domain: &Domain, tenant: &Tenant) -> bool {
    let here = facts
        .threads
        .iter()
        .enumerate()
        .filter(|(_, it)| it.spec.core as usize == core);
    here.into_iter().all(|(index, thread)| {
        let runs = domain
            .outside
            .checked_shr(thread.spec.rank as u32)
            .is_some_and(|it| it & 1 == 0);
        let mut wires = facts
            .wires
            .iter()
            .filter(|it| it.thread == index && !model.board.is_private_line(it.line.into()));
        let is_heard =
            wires.any(|it| domain.lines[it.line as usize / 32] >> (it.line % 32) & 1 != 0);
        let is_resident = usize::from(domain.vcpu) == index;
        tenant_of(model, thread).is_none_or(|own| match own == *tenant {
            true => runs,
            false => !(runs || is_heard || is_resident),
        })
    })
}

/// Nothing for the PDs that serve several tenants: they lodge with one, or have the idle time.
fn tenant_of(model: &Model, thread: &Thread) -> Option<Tenant> {
    if let Plain(name) = &thread.party {
        return model.tenant_for(
            model
                .plain
                .all_pds()
                .into_iter()
                .find(|it| it.name == *name)?,
        );
    }
    let partition = thread.party.partition();
    partition
        .filter(|&it| model.windows_of(it).is_some())
        .map(Tenant::Partition)
}

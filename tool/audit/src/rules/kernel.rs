//! Nobody reaches the kernel's memory, and the kernel writes and rings only where its caller could.

use std::collections::BTreeMap;

use septum_microkit::PAGE;
use septum_model::{Delivery, Model};
use septum_protocols::boot::cap;
use septum_protocols::ring::{Route, sgi};

use super::capabilities::may_ring;
use super::lines::lines_of;
use crate::facts::{Boot, Facts, Reach, Thread};
use crate::findings::{Findings, require};
use crate::party::Party::{self, *};
use crate::ranges::Ranges;

pub fn check(
    model: &Model,
    facts: &Facts,
    boot: &Boot,
    reaches: &BTreeMap<&Party, Reach>,
    findings: &mut Findings,
) {
    for reach in reaches.values() {
        let stray = reach.any.and(&boot.kept).first();
        require!(
            findings,
            Kernel,
            stray.is_none(),
            "{} can reach the kernel's memory at {:#x}",
            reach.thread,
            stray.unwrap_or(0)
        );
    }
    // Outside the image it has only the ITS's tables, which it fills.
    let ready = Ranges::from_iter(boot.kept.within(boot.image.clone()));
    for load in &boot.loads {
        let place = load.destination..load.destination.saturating_add(load.size);
        let is_free = ready.within(place.clone()).next().is_none() && facts.ram.covers(&place);
        let has_source = boot.image.start <= load.source
            && load.source.saturating_add(load.copy) <= boot.image.end;
        require!(
            findings,
            Kernel,
            is_free && has_source && load.copy <= load.size,
            "the kernel would fill {:#x}, which is not free RAM, or fill it from outside the image",
            place.start
        );
    }
    let writes = |party: &Party, page: u64| {
        reaches
            .get(party)
            .is_some_and(|it| it.writes.covers(&(page..page.saturating_add(PAGE))))
    };
    for thread in &facts.threads {
        let user = thread.party.parent(model).filter(|_| thread.is_vcpu());
        let user = user.as_ref().unwrap_or(&thread.party);
        let is_own = thread
            .written
            .is_none_or(|page| writes(user, page) && facts.ram.covers(&(page..page + PAGE)));
        require!(
            findings,
            Kernel,
            is_own,
            "the kernel would write for {thread} to a page that is not its own"
        );

        for route in &thread.rings {
            let is_meant = (0..model.partitions.len()).any(|to| {
                let has_gate = writes(user, route.gate) && writes(&Broker(to), route.gate);
                has_gate && may_ring(model, user, &Broker(to)) && leads_to(model, facts, route, to)
            });
            require!(
                findings,
                Routes,
                is_meant,
                "{thread} can raise line {} of a partition that it may not ring",
                route.line
            );
        }
        for line in thread.holds(cap::PENDING) {
            let is_rung = |other: &Thread| {
                thread
                    .holds(cap::NOTIFICATION)
                    .any(|it| facts.threads[it].party == other.party)
            };
            let is_meant = facts
                .threads
                .iter()
                .any(|it| is_rung(it) && has_bell(model, it, line as u32));
            require!(
                findings,
                Routes,
                is_meant,
                "{thread} can watch line {line}, which is no doorbell that it rings"
            );
        }
    }
}

/// Whether a thread is a broker, and has a real line for something that is no device.
fn has_bell(model: &Model, thread: &Thread, line: u32) -> bool {
    matches!(thread.party, Broker(index) if lines_of(&model.partitions[index].devices).all(|it| it != line))
        && thread.holds(cap::IRQ).any(|it| it == line as usize)
}

fn leads_to(model: &Model, facts: &Facts, route: &Route, to: usize) -> bool {
    let broker = Broker(to);
    facts
        .of(&broker)
        .any(|broker| match model.partitions[to].delivery {
            Delivery::Direct => has_bell(model, broker, route.line),
            Delivery::Fast => {
                sgi::DOORBELLS.contains(&route.line.into()) && route.core == broker.spec.core
            }
            Delivery::Checked => false,
        })
}

//! Microkit's tool has made what the expansion asks for, as far as its report shows.

use std::collections::BTreeMap;

use septum_microkit::System;
use septum_protocols::boot::{Cap, cap};
use septum_protocols::sel4::slot;

use crate::facts::{Facts, Thread};
use crate::findings::{Findings, require};
use crate::ranges::Ranges;
use crate::read::report::{Fields, Report};

pub fn check(system: &System, facts: &Facts, report: &Report, findings: &mut Findings) {
    // The report has no way to quote such a name.
    if facts
        .threads
        .iter()
        .any(|it| it.name.contains(['\n', '\r']))
    {
        return;
    }
    for thread in &facts.threads {
        let is =
            |fields: &Fields, label, value: u32| fields.get(label) == Some(&&*value.to_string());
        let is_listed = report.threads.iter().any(|(name, fields)| {
            *name == format!("tcb_{}", object(thread))
                && is(fields, "Priority", thread.spec.priority)
                && is(fields, "CPU Affinity", thread.spec.core)
        });
        require!(
            findings,
            Agreement,
            is_listed,
            "Microkit gives {thread} another priority or core"
        );
        let mut own = report
            .cnodes
            .iter()
            .filter(|(name, _)| *name == format!("cnode_{}", thread.name));
        let has_its_caps =
            thread.is_vcpu() || own.any(|(_, slots)| same_caps(facts, thread, slots));
        require!(
            findings,
            Agreement,
            has_its_caps,
            "Microkit gives {thread} other capabilities"
        );
    }

    let all = Ranges::from_iter(report.frames.iter().map(|(_, frames)| frames.clone()));
    let sizes = report
        .frames
        .iter()
        .map(|(_, frames)| frames.end - frames.start);
    require!(
        findings,
        Agreement,
        all.size() == sizes.sum::<u64>(),
        "two of Microkit's frames overlap"
    );
    let mut regions: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (name, frames) in &report.frames {
        if let Some((region, _)) = name
            .strip_prefix("frame_mr_")
            .and_then(|it| it.rsplit_once('_'))
        {
            regions.entry(region).or_default().push(frames.clone());
        }
    }
    for region in system
        .regions
        .iter()
        .filter(|it| !it.name.contains(['\n', '\r']))
    {
        let frames = Ranges::from_iter(regions.remove(region.name.as_str()).unwrap_or_default());
        let is_there = region
            .phys_addr
            .is_none_or(|start| frames.covers(&(start..start + region.size)));
        require!(
            findings,
            Agreement,
            is_there && frames.size() == region.size,
            "Microkit gives `{}` other frames",
            region.name.escape_debug()
        );
    }
}

/// How the report's names end for a thread.
fn object(thread: &Thread) -> String {
    match thread.is_vcpu() {
        true => format!("{}_{}", thread.name, thread.spec.id),
        false => thread.name.clone(),
    }
}

/// The slots below that of the firmware hold a PD's own objects.
fn same_caps(facts: &Facts, thread: &Thread, slots: &BTreeMap<usize, Fields>) -> bool {
    let wanted = thread.slots();
    let listed = slots.range(slot::SMC..);
    wanted.clone().count() == listed.clone().count()
        && wanted.zip(listed).all(|((slot, held), (&other, fields))| {
            let (name, badge) = describe(facts, thread, held);
            let has_badge =
                badge.is_none_or(|it| fields.get("Badge") == Some(&&*format!("{it:#x}")));
            slot == other && fields.get("Object") == Some(&&*name) && has_badge
        })
}

/// The name of a capability's object, and its badge.
fn describe(facts: &Facts, holder: &Thread, held: Cap) -> (String, Option<u64>) {
    let named = |kind| {
        format!(
            "{kind}_{}",
            object(&facts.threads[usize::from(held.target)])
        )
    };
    match held.kind {
        cap::NOTIFICATION => (named("ntfn"), Some(1 << held.channel)),
        cap::ENDPOINT => (named("ep"), Some(1 << 63 | u64::from(held.channel))),
        cap::TCB => (named("tcb"), None),
        cap::VCPU => (named("vcpu"), None),
        cap::IRQ => (format!("irq_{}_{}", held.target, holder.name), None),
        _ => ("arm_smc".into(), None),
    }
}

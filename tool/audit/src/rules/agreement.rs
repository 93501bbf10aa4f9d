//! An image has what its expansion asks for, and what it has beside that is private.

use std::collections::BTreeMap;
use std::ops::Range;

use septum_microkit::System;
use septum_model::Model;
use septum_protocols::boot::{Cap, ThreadSpec, cap};

use crate::facts::{Facts, Thread};
use crate::findings::{Findings, require};
use crate::party::Party;
use crate::ranges::Ranges;

/// Some frames, and the region or the PD that they are for.
type Claim<'a> = (Range<u64>, &'a str);

pub fn check(
    model: &Model,
    system: &System,
    [expected, found]: [&Facts; 2],
    findings: &mut Findings,
) {
    let (mut places, mut claims) = (BTreeMap::new(), Vec::new());
    for (wanted, thread) in expected.threads.iter().zip(&found.threads) {
        same_spec(wanted, thread, findings);
        for grant in &wanted.space.grants {
            let parts = Vec::from_iter(thread.space.at(grant.address..grant.end()));
            let is_alike = parts.iter().all(|it| {
                it.perms == grant.perms && it.is_cached.is_none_or(|it| Some(it) == grant.is_cached)
            });
            let frames = in_order(parts.into_iter().map(|it| it.frames));
            let size: u64 = frames.iter().map(|it| it.end - it.start).sum();
            let address = grant.address;
            require!(
                findings,
                Agreement,
                is_alike && size == grant.end() - address,
                "{thread} does not have its map at {address:#x} as the expansion says"
            );
            // The made-up address of a region stands for it here.
            let first = places
                .entry(grant.frames.start)
                .or_insert_with(|| frames.clone());
            let is_fixed = system
                .regions
                .iter()
                .any(|it| it.phys_addr == Some(grant.frames.start));
            let is_there = if is_fixed {
                frames == [grant.frames.clone()]
            } else {
                *first == frames
            };
            require!(
                findings,
                Agreement,
                is_there,
                "the map of {thread} at {address:#x} is not of its region"
            );
        }
        claims.extend(private(wanted, thread, findings));
    }
    claims.extend(places.into_values().flatten().map(|it| (it, "a region")));
    claims.sort_by_key(|(frames, _)| frames.start);
    for pair in claims.windows(2) {
        let ((first, one), (second, other)) = (&pair[0], &pair[1]);
        require!(
            findings,
            Agreement,
            first.end <= second.start,
            "{:#x} is both for {} and for {}",
            second.start,
            one.escape_debug(),
            other.escape_debug()
        );
    }
    for wire in &expected.wires {
        let (line, thread) = (wire.line, &found.threads[wire.thread]);
        // Each core has a line of that number, and the kernel's table has room for one.
        let is_wired = found.wires.contains(wire)
            || model.board.is_private_line(line.into())
            || u64::from(line) == model.board.pd_timer_line();
        require!(
            findings,
            Agreement,
            is_wired,
            "line {line} does not reach {thread}"
        );
    }
}

fn same_spec(wanted: &Thread, thread: &Thread, findings: &mut Findings) {
    let traits = |it: &ThreadSpec| {
        (
            it.core,
            it.priority,
            it.budget,
            it.period,
            it.parent,
            it.id,
            it.knock,
        )
    };
    require!(
        findings,
        Agreement,
        traits(&wanted.spec) == traits(&thread.spec),
        "{thread} has another core, priority, budget or parent than the expansion says"
    );
    for (slot, (wanted, held)) in wanted.spec.caps.iter().zip(&thread.spec.caps).enumerate() {
        let parts = |it: &Cap| (it.kind, it.channel, it.target);
        let is_microkits =
            [cap::NOTIFICATION, cap::ENDPOINT, cap::VCPU, cap::SMC].contains(&held.kind);
        let is_addition = wanted.kind == cap::NONE && !is_microkits;
        require!(
            findings,
            Agreement,
            is_addition || parts(wanted) == parts(held),
            "{thread} has another capability in slot {slot} than the expansion says"
        );
    }
}

/// What a thread has beside its maps: a PD's program and stack.
fn private<'a>(wanted: &Thread, thread: &'a Thread, findings: &mut Findings) -> Vec<Claim<'a>> {
    let addresses =
        |it: &Thread| Ranges::from_iter(it.space.grants.iter().map(|it| it.address..it.end()));
    let rest = addresses(thread).without(&addresses(wanted));
    let rest = Vec::from_iter(rest.runs().flat_map(|run| thread.space.at(run)));
    if let Some(grant) = rest.first().filter(|_| thread.is_vcpu()) {
        require!(
            findings,
            Agreement,
            false,
            "{thread} has a map at {:#x} that the expansion lacks",
            grant.address
        );
    }
    // It fills others' memory, and the rule for memory says whose.
    let is_filler = thread.party == Party::Filler;
    let own = rest.into_iter().filter(|_| !is_filler && !thread.is_vcpu());
    own.map(|it| (it.frames, thread.name.as_str())).collect()
}

/// The same frames in the same order, with neighbours joined.
fn in_order(frames: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut runs = Vec::from_iter(frames);
    runs.dedup_by(|next, run| {
        let joins = next.start == run.end;
        if joins {
            run.end = next.end;
        }
        joins
    });
    runs
}

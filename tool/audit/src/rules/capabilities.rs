//! Who may signal whom, and who may control whom.

use septum_model::{Backing, Model};
use septum_protocols::boot::{NO_PARENT, cap};

use super::sharing::have_a_bell;
use crate::facts::{Facts, Thread};
use crate::findings::{Findings, require};
use crate::party::Party::{self, *};

pub fn check(model: &Model, facts: &Facts, findings: &mut Findings) {
    for thread in &facts.threads {
        let parent =
            (thread.spec.parent != NO_PARENT).then(|| &facts.threads[thread.spec.parent as usize]);
        require!(
            findings,
            Control,
            parent.map(|it| it.party.clone()) == thread.party.parent(model),
            "{thread} has the wrong parent"
        );
        for held in thread.caps() {
            let target = || &facts.threads[usize::from(held.target)];
            match held.kind {
                cap::NOTIFICATION => {
                    require!(
                        findings,
                        Signals,
                        may_notify(model, &thread.party, &target().party),
                        "{thread} can notify {}",
                        target()
                    );
                }
                cap::ENDPOINT => {
                    require!(
                        findings,
                        Signals,
                        may_call(model, &thread.party, &target().party),
                        "{thread} can call {}",
                        target()
                    );
                }
                cap::TCB | cap::VCPU | cap::WAIT | cap::RUN | cap::FELLOW => {
                    require!(
                        findings,
                        Control,
                        may_control(model, held.kind, thread, target()),
                        "{thread} can control {}",
                        target()
                    );
                }
                kind => {
                    require!(
                        findings,
                        Control,
                        may_hold(model, kind, &thread.party),
                        "{thread} has a capability of kind {kind}"
                    );
                }
            }
        }
    }
}

/// Whether one of the file's own channels lets `from` do something to `to`.
fn is_declared(
    model: &Model,
    from: &Party,
    to: &Party,
    may: fn(&septum_microkit::End) -> bool,
) -> bool {
    let (Plain(from), Plain(to)) = (from, to) else {
        return false;
    };
    let mut ends =
        (model.plain.channels.iter().map(|it| &it.ends)).flat_map(|[a, b]| [(a, b), (b, a)]);
    ends.any(|(own, other)| own.pd == *from && other.pd == *to && may(own))
}

fn may_notify(model: &Model, from: &Party, to: &Party) -> bool {
    let has_relay = matches!((from, to), (Relay(_), _) | (_, Relay(_)));
    is_declared(model, from, to, |it| it.notify)
        || are_wired(model, from, to)
        || are_wired(model, to, from)
        || may_ring(model, from, to)
        || has_relay && have_a_bell(model, from, to)
}

pub fn may_ring(model: &Model, from: &Party, to: &Party) -> bool {
    model.memberships().any(|(shared, member)| {
        let is = |member, party| Party::ringer(model, member).as_ref() == Some(party);
        member.notify && is(member, from) && shared.fellows(member).any(|it| is(it, to))
    })
}

/// Whether `septum_protocols::wiring` has a channel between two parties, if they are listed here in this order.
fn are_wired(model: &Model, first: &Party, second: &Party) -> bool {
    match (first, second) {
        (Health, Broker(_) | Console | Iommu | Relay(_) | Steward(_) | BackEnd(_) | Driver(_))
        | (Console, Vmm(_)) => true,
        (Broker(a), Vmm(b) | Gate(b) | Attest(b)) => a == b,
        (&Gate(index), &BackEnd(at)) => model.shared_devices[at]
            .members
            .iter()
            .any(|it| it.partition.value == index),
        (&BackEnd(at), &Driver(driver)) => model.shared_devices[at].driver() == Some(driver),
        (&BackEnd(at), Plain(name)) => {
            matches!(&model.shared_devices[at].backing, Some(Backing::Sddf(links)) if links.iter().any(|it| it.pd.value == *name))
        }
        _ => false,
    }
}

fn may_call(model: &Model, from: &Party, to: &Party) -> bool {
    match (from, to) {
        (Console | Steward(_), Health) => true,
        (&Broker(index), Iommu) => model.partitions[index].masters().next().is_some(),
        (&Vmm(index), Iommu) => model.partitions[index].senders().next().is_some(),
        _ => is_declared(model, from, to, |it| it.pp),
    }
}

fn may_control(model: &Model, kind: u8, holder: &Thread, target: &Thread) -> bool {
    let is_parent = target.party.parent(model).as_ref() == Some(&holder.party);
    let is_beside = holder.spec.core == target.spec.core;
    match (kind, &holder.party, &target.party) {
        (cap::TCB, Health, Plain(name)) => model.confined().any(|it| it.name.value == *name),
        (cap::TCB, ..) => is_parent,
        (cap::VCPU, ..) => is_parent && target.is_vcpu(),
        (cap::WAIT, ..) => is_parent && target.is_vcpu() && is_beside,
        (cap::RUN, Monitor(a), Guest(b)) => a == b && is_beside,
        (cap::FELLOW, own, other) => own == other && holder.is_vcpu(),
        _ => false,
    }
}

/// For the kinds whose target is no thread. The rules for lines look at those targets.
fn may_hold(model: &Model, kind: u8, party: &Party) -> bool {
    match (kind, party) {
        (cap::IRQ | cap::VSPACE | cap::MONITOR, _) => !matches!(party, Guest(_) | PlainGuest(_)),
        (cap::SMC | cap::ALARM, Health)
        | (cap::COUNTER, Regulator(_))
        | (cap::PENDING, Broker(_) | Relay(_)) => true,
        (cap::SMC, Broker(_)) => model.board.eemi.is_some(),
        (cap::SMC, Plain(name)) => model
            .plain
            .all_pds()
            .iter()
            .any(|it| it.name == *name && it.smc),
        (cap::ALARM, Plain(_)) => model.board.riscv.is_some(),
        (cap::COUNTER, &Guest(index)) => model.partitions[index].pmu.is_some(),
        (cap::DEVICE, &Broker(index)) => model.partitions[index].attachable().next().is_some(),
        _ => false,
    }
}

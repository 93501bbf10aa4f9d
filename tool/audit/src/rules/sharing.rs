//! Who may have the same RAM.

use std::collections::BTreeMap;

use septum_microkit::PAGE;
use septum_model::Model;
use septum_protocols::attestation::{FromAttest, ToAttest};
use septum_protocols::vmm::{FromVmm, ToVmm};

use super::memories::Declared;
use crate::facts::{Facts, Reach};
use crate::findings::{Findings, require};
use crate::party::Party::{self, *};

/// How many bytes one party may have of another's, and how many of those it may write.
#[derive(Clone, Copy)]
struct Allowance(u64, u64);

const NOTHING: Allowance = Allowance(0, 0);
const READING: Allowance = Allowance(u64::MAX, 0);
const ANYTHING: Allowance = Allowance(u64::MAX, u64::MAX);

pub fn check(
    model: &Model,
    facts: &Facts,
    reaches: &BTreeMap<&Party, Reach>,
    memories: &[Declared],
    findings: &mut Findings,
) {
    for (&party, own) in reaches {
        for (&peer, other) in reaches.iter().filter(|(peer, _)| **peer != party) {
            let both = own.any.and(&other.any).and(&facts.ram);
            let Some(address) = both.first() else {
                continue;
            };
            let declared = |to_write| {
                let common = memories
                    .iter()
                    .filter(|it| it.admits(party, to_write) && it.admits(peer, false));
                common.map(|it| it.size).sum::<u64>()
            };
            let Allowance(any, writes) = wired(model, party, peer);
            let (thread, other, written) = (own.thread, other.thread, own.writes.and(&both));
            let is_meant = both.size() <= any.saturating_add(declared(false));
            require!(
                findings,
                Memory,
                is_meant,
                "{thread} shares {:#x} bytes with {other}, from {address:#x}",
                both.size()
            );
            require!(
                findings,
                Memory,
                !is_meant || written.size() <= writes.saturating_add(declared(true)),
                "{thread} can write {:#x} bytes of what it shares with {other}",
                written.size()
            );
        }
    }
    for (index, partition) in model.partitions.iter().enumerate() {
        let (name, wanted) = (
            &partition.name.value,
            partition.all_memory().map_or(0, |it| it.value),
        );
        let vcpus = Vec::from_iter(
            facts
                .of(&Guest(index))
                .map(|it| it.space.frames(|it| it.write && it.execute)),
        );
        // Where addresses are translated, each far segment of an ELF gets a bank of its own.
        let is_exact = partition.is_physical(&model.board);
        let is_right = |size| size == wanted || size > wanted && !is_exact;
        require!(
            findings,
            Memory,
            vcpus.iter().all(|it| is_right(it.size())),
            "guest `{name}` does not have {wanted:#x} bytes of RAM"
        );
        if let Some(ram) = vcpus
            .first()
            .filter(|_| facts.boot.is_some() && model.has_colors())
        {
            let mut pages = ram.runs().flat_map(|run| run.step_by(PAGE as usize));
            let colors = colors(model, index);
            let stray = pages.find(|page| !colors[(page / PAGE) as usize % colors.len()]);
            require!(
                findings,
                Colors,
                stray.is_none(),
                "guest `{name}` has the page at {:#x}, which is of another colour",
                stray.unwrap_or(0)
            );
        }
    }
}

/// By colour, whether a partition may have it: those that it names, or else those that nobody does.
fn colors(model: &Model, index: usize) -> Vec<bool> {
    let count = septum_model::color_count(&model.board).unwrap_or(1);
    let named = || model.partitions.iter().flat_map(|it| &it.colors);
    let may_have = |color| match &model.partitions[index].colors {
        Some(own) => own.value.contains(&color),
        None => named().all(|it| !it.value.contains(&color)),
    };
    (0..count).map(may_have).collect()
}

/// What `septum_protocols::wiring` gives `party` in common with `peer`.
fn wired(model: &Model, party: &Party, peer: &Party) -> Allowance {
    let [own, other] = [(party, peer), (peer, party)].map(|(a, b)| pair(model, a, b));
    (own.map(|[own, _]| own).or(other.map(|[_, own]| own))).unwrap_or(NOTHING)
}

/// The allowances of two parties, if they are listed here in this order.
fn pair(model: &Model, first: &Party, second: &Party) -> Option<[Allowance; 2]> {
    let one_way_each = |there: usize, back: usize| {
        let [there, back] = [there, back].map(|it| (it as u64).next_multiple_of(PAGE));
        [
            Allowance(there + back, there),
            Allowance(there + back, back),
        ]
    };
    let is_critical = |it: &Party| {
        it.partition()
            .is_some_and(|it| model.partitions[it].critical)
    };
    Some(match (first, second) {
        (Guest(a) | Broker(a) | Gate(a), Broker(b) | Gate(b) | Monitor(b)) if a == b => {
            [ANYTHING; 2]
        }
        (Broker(a), Vmm(b)) if a == b => one_way_each(size_of::<ToVmm>(), size_of::<FromVmm>()),
        (Broker(a), Attest(b)) if a == b => {
            one_way_each(size_of::<ToAttest>(), size_of::<FromAttest>())
        }
        (Broker(a), Steward(b)) if a == b => [ANYTHING; 2],
        (Broker(_) | Relay(_), Broker(_) | Relay(_)) if have_a_bell(model, first, second) => {
            [ANYTHING; 2]
        }
        (Health, Broker(_) | Iommu | Relay(_) | Steward(_))
        | (Iommu, Broker(_))
        | (Console, Vmm(_)) => [ANYTHING; 2],
        (Health, Console)
        | (BackEnd(_) | Driver(_), Health)
        | (Iommu, Vmm(_) | Driver(_) | Steward(_)) => [ANYTHING, READING],
        (Health, Vmm(_)) | (Steward(_), Console | Steward(_)) | (Attest(_), Attest(_)) => {
            [READING; 2]
        }
        (&Gate(index), &BackEnd(at))
            if model.shared_devices[at]
                .members
                .iter()
                .any(|it| it.partition.value == index) =>
        {
            [ANYTHING; 2]
        }
        (&BackEnd(at), &Driver(driver)) if model.shared_devices[at].driver() == Some(driver) => {
            [ANYTHING; 2]
        }
        (Filler, other) if *other != Health && !is_critical(other) => [ANYTHING; 2],
        _ => return None,
    })
}

/// Whether some shared memory has both as ringers. A relay may stand for any PD.
pub fn have_a_bell(model: &Model, first: &Party, second: &Party) -> bool {
    let has = |shared: &septum_model::SharedMemory, party: &Party| {
        (shared.members.iter()).any(|it| match party {
            Relay(_) => it.is_pd(),
            _ => Party::ringer(model, it).as_ref() == Some(party),
        })
    };
    model
        .shared
        .iter()
        .any(|it| has(it, first) && has(it, second))
}

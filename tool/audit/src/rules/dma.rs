//! A device reaches no more than its owner does.

use std::collections::BTreeMap;

use septum_model::Model;
use septum_protocols::iommu::{self, NONE};

use super::devices::{files, pages};
use crate::facts::{Facts, Reach};
use crate::findings::{Findings, require};
use crate::party::Party;

pub fn check(
    model: &Model,
    facts: &Facts,
    reaches: &BTreeMap<&Party, Reach>,
    findings: &mut Findings,
) {
    require!(
        findings,
        Dma,
        model.masters().is_empty() || facts.iommu.is_some(),
        "no PD confines the devices"
    );
    if let Some(table) = &facts.iommu {
        check_table(model, table, facts.boot.is_some(), findings);
    }
    let owners = Party::dma_owners(model);
    for (number, space) in facts.boot.iter().flat_map(|it| &it.dma).enumerate() {
        let Some(owner) = owners.get(number).and_then(|it| reaches.get(it)) else {
            require!(
                findings,
                Dma,
                space.grants.is_empty(),
                "there are tables for devices that nobody owns"
            );
            continue;
        };
        let senders = (owner.thread.party.partition())
            .filter(|&it| model.partitions[it].senders().next().is_some());
        let doorbells = senders.map(|it| {
            files(model, it)
                .into_iter()
                .chain(model.msi().map(|it| it.page()))
        });
        let doorbells = pages(doorbells.into_iter().flatten());
        for (verb, seen, own) in [
            ("reach", space.frames(|_| true), &owner.any),
            ("write", space.frames(|it| it.write), &owner.writes),
        ] {
            let stray = seen.without(own).without(&doorbells).first();
            require!(
                findings,
                Dma,
                stray.is_none(),
                "the devices of {} can {verb} {:#x}, and it cannot",
                owner.thread,
                stray.unwrap_or(0)
            );
        }
    }
}

fn check_table(model: &Model, table: &iommu::Table, is_driven: bool, findings: &mut Findings) {
    let wanted = model.iommu().map_or(0, |it| match it.kind {
        septum_board::dma::Kind::Smmuv3 => iommu::kind::SMMUV3,
        septum_board::dma::Kind::Smmu500 => iommu::kind::SMMU500,
        septum_board::dma::Kind::Riscv => iommu::kind::RISCV,
        septum_board::dma::Kind::Mpu => iommu::kind::MPU,
    });
    require!(
        findings,
        Dma,
        table.kind == wanted || !is_driven,
        "the `iommu` PD does not drive the board's IOMMU"
    );
    let (masters, mut entries) = (model.masters(), table.devices.iter());
    for (master, entry) in masters.iter().zip(&mut entries) {
        let (name, mut users, mut unprotected) = (&master.name.value, 0, 0);
        for (owner, listed) in model
            .listed_masters()
            .filter(|(_, it)| it.name.value == *name)
        {
            users |= 1 << owner;
            unprotected |= u8::from(listed.unprotected.is_some()) << owner;
        }
        let wanted = (master.device.stream().unwrap_or(NONE), users, unprotected);
        require!(
            findings,
            Dma,
            (entry.stream, entry.users, entry.unprotected) == wanted,
            "`{name}` has another stream, owner or protection than the files say"
        );
    }
    require!(
        findings,
        Dma,
        entries.all(|it| it.users == 0),
        "the `iommu` PD has a device that the system file lacks"
    );
}

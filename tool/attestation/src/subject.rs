//! What a build says of a system. None of it depends on the key, or on where files are.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use septum_host::files;
use septum_microkit::elf::Elf;
use septum_microkit::{Arch, Pd, Prefill, SearchPath, System};
use septum_model::{Model, padded};
use septum_placement::Placement;
use septum_plan::{Duty, Plan, Role, Serves};
use septum_protocols::attestation::{Declared, Digest};
use sha2::{Digest as _, Sha256};

/// A system to report on.
pub struct Subject<'a> {
    /// What its file says.
    pub model: &'a Model,
    /// Its guests.
    pub placement: &'a Placement,
    /// Its expansion.
    pub plan: &'a Plan,
    /// Where its programs are.
    pub search: &'a SearchPath,
    /// What they are built for.
    pub arch: Arch,
}

impl Subject<'_> {
    /// What is declared of each partition.
    pub(crate) fn declare(&self) -> Result<Vec<Declared>> {
        let (plan, partitions) = (self.plan, &self.model.partitions);
        let layout = self.layout()?;
        let mut vmms = vec![Digest::default(); partitions.len()];
        let mut programs = Sha256::new();
        for pd in plan.system.all_pds() {
            let digest = program(pd, self.arch, self.search)?;
            match plan.roles.of(&pd.name) {
                Some(Role {
                    duty: Duty::Vmm,
                    serves: Serves::Partition(index),
                    ..
                }) => vmms[index] = digest,
                _ => programs.update(digest),
            }
        }
        let programs = programs.finalize().into();
        let each = partitions
            .iter()
            .zip(vmms)
            .map(|(partition, vmm)| Declared {
                name: padded(&partition.name.value),
                system: layout,
                vmm,
                programs,
            });
        Ok(each.collect())
    }

    /// The table of one of Septum's PDs.
    pub(crate) fn table(&self, pd: &str) -> Result<&[u8]> {
        self.plan
            .table(pd)
            .with_context(|| format!("`{pd}` has no table"))
    }

    /// The digest of who has what.
    fn layout(&self) -> Result<Digest> {
        let (plan, additions) = (self.plan, &self.plan.additions);
        let mut layout = Sha256::new();
        layout.update(septum_microkit::to_xml(&without_paths(&plan.system)));
        for duty in [Duty::Health, Duty::Iommu] {
            if let Some(pd) = plan.roles.shared(duty) {
                layout.update(self.table(pd)?);
            }
        }
        for pd in plan.system.all_pds() {
            let duty = plan.roles.of(&pd.name).map(|role| role.duty);
            if duty.is_some_and(is_hashed_in_turn) {
                layout.update(self.table(&pd.name)?);
            }
        }
        // The XML has no words for who may attach what.
        for candidate in &additions.candidates {
            layout.update(format!("{} {}\n", candidate.pd, candidate.device));
        }
        for (core, colors) in &additions.coloring.cores {
            layout.update(format!("{core} {:?}\n", Vec::from_iter(colors.iter())));
        }
        for (pd, colors) in &additions.coloring.pds {
            layout.update(format!("{pd} {:?}\n", Vec::from_iter(colors.iter())));
        }
        for it in &additions.processors {
            let kind = (it.is_aarch32, it.is_big_endian, &it.counter_lines);
            layout.update(format!("{} {kind:?}\n", it.pd));
            if it.counters != 0 {
                layout.update(format!("counters {:#x}\n", it.counters));
            }
        }
        for crowd in &additions.crowds {
            let lines = Vec::from_iter(crowd.irqs.iter().map(|it| it.irq));
            layout.update(format!("{} {lines:?}\n", crowd.pd));
        }
        for timetable in &additions.timetables {
            layout.update(format!("{timetable:?}\n"));
        }
        for regulator in &additions.regulators {
            layout.update(self.table(&regulator.pd)?);
        }
        for pd in plan.system.all_pds() {
            layout.update(plan.doorbell_table(&pd.name).unwrap_or_default());
        }
        Ok(layout.finalize().into())
    }
}

/// Whether the tables of such PDs are hashed in the order of the PDs.
fn is_hashed_in_turn(duty: Duty) -> bool {
    match duty {
        Duty::Gate | Duty::Switch | Duty::Disk | Duty::Vsock | Duty::Driver | Duty::Steward => true,
        Duty::Monitor | Duty::WayMasks => true,
        // These have places of their own in the digest.
        Duty::Health | Duty::Iommu | Duty::Regulator | Duty::Relay => false,
        // A broker measures its own. The rest follow from what is hashed, or hold the digest.
        Duty::Broker | Duty::Vmm | Duty::Console | Duty::Filler | Duty::Attest => false,
    }
}

fn without_paths(system: &System) -> System {
    let mut system = system.clone();
    let mut waiting: Vec<_> = system.pds.iter_mut().collect();
    while let Some(pd) = waiting.pop() {
        (pd.program.path, pd.program.path_for_symbols) = Default::default();
        waiting.extend(&mut pd.children);
    }
    for region in &mut system.regions {
        if let Some(Prefill::File { path, .. }) = &mut region.prefill {
            path.clear();
        }
    }
    system
}

/// The digest of what is loaded of a PD's program. Debug information is not.
fn program(pd: &Pd, arch: Arch, search: &SearchPath) -> Result<Digest> {
    let named: &Path = &pd.program.path;
    let bytes = files::read(search.find(named).as_deref().unwrap_or(named), 1 << 30)?;
    let elf = Elf::share(&bytes.into(), arch)
        .map_err(|why| anyhow!("cannot use {}: {why}", named.display()))?;
    let mut digest = Sha256::new_with_prefix(elf.entry.to_le_bytes());
    for segment in &elf.segments {
        let (range, stored) = (&segment.range, segment.data.len());
        digest.update(format!("{range:x?} {} {stored}\n", segment.perms));
        segment.data.runs().for_each(|run| digest.update(run));
    }
    Ok(digest.finalize().into())
}

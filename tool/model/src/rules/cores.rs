//! Each core has one owner, unless it has a schedule.

use std::collections::BTreeMap;

use septum_protocols::wiring::MAX_VCPUS;
use septum_source::Diagnostics;

use crate::model::Model;

pub fn check(model: &Model, report: &mut Diagnostics) {
    let mut owners = BTreeMap::new();
    for partition in &model.partitions {
        let cpus = &partition.cpus;
        if cpus.value.len() > MAX_VCPUS {
            report.error(
                cpus.span,
                format!("a partition has at most {MAX_VCPUS} cores"),
            );
        }
        for &core in (cpus.value.iter()).filter(|&&core| model.schedule_of(core).is_none()) {
            let first = *owners.entry(core).or_insert(partition);
            if first.cpus.span != cpus.span {
                report
                    .error(
                        cpus.span,
                        format!(
                            "core {core} already belongs to partition `{}`",
                            first.name.value
                        ),
                    )
                    .also(first.cpus.span, "it is given here")
                    .help("give each its own core, or divide this one's time with a <schedule>");
            }
        }
    }
    for pd in model.plain.all_pds() {
        if let Some(owner) = owners
            .get(&(pd.cpu as usize))
            .filter(|owner| owner.critical)
        {
            let message = format!(
                "PD `{}` can delay the critical partition `{}`",
                pd.name, owner.name.value
            );
            report
                .warning(pd.span, message)
                .also(owner.cpus.span, format!("both are on core {}", pd.cpu))
                .help("give the PD another `cpu`");
        }
    }
}

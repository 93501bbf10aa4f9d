//! The rules for plain Microkit elements.

use septum_protocols::wiring::MAX_USER_PRIORITY;
use septum_source::{Diagnostics, Element};

use crate::model::Model;

/// What a plain PD must keep to in a system that has Septum's PDs.
pub fn beside_partitions(root: Element, model: &Model, report: &mut Diagnostics) {
    let mut waiting = vec![root];
    while let Some(parent) = waiting.pop() {
        for pd in parent
            .elements()
            .filter(|child| child.name() == "protection_domain")
        {
            if pd.attribute("cpu").is_none() && !model.partitions.is_empty() {
                report
                    .error(
                        pd.span(),
                        "beside partitions, a <protection_domain> must name its `cpu`",
                    )
                    .help(
                        "a PD takes time from any guest on its core; choose a core that has none",
                    );
            }
            waiting.push(pd);
        }
    }
    for pd in model.plain.all_pds() {
        let own = [(pd.schedule.priority, pd.span)];
        for (priority, span) in own
            .into_iter()
            .chain(pd.vm.iter().map(|vm| (vm.schedule.priority, vm.span)))
        {
            if priority > MAX_USER_PRIORITY {
                report
                    .error(
                        span,
                        format!("priority {priority} is reserved for Septum's PDs"),
                    )
                    .help(format!(
                        "beside partitions or a <device> that does DMA, the highest is {MAX_USER_PRIORITY}"
                    ));
            }
        }
    }
    if let Some(domains) = &model.plain.domains {
        report
            .error(domains.span, "<domains> cannot stand beside partitions")
            .help("vCPUs do not inherit their parent's domain; divide the cores instead");
    }
}

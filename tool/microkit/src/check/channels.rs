//! Channels and interrupts, which share each PD's ids.

use std::collections::BTreeMap;

use septum_source::{Diagnostics, Span};

use super::names::{Claims, id_in_range, unknown};
use crate::{Pd, System};

pub(super) fn check(system: &System, report: &mut Diagnostics) {
    let all = system.all_pds();
    let by_name: BTreeMap<&str, &Pd> = all.iter().map(|&pd| (pd.name.as_str(), pd)).collect();
    let (mut lines, mut ids) = (Claims::new(), Claims::new());
    let mut claim_id = |pd: &Pd, id: u64, span: Option<Span>, report: &mut Diagnostics| {
        id_in_range(id, span, report);
        ids.claim((pd.name.clone(), id), span, report, || {
            format!("two channels or interrupts of `{}` have id {id}", pd.name)
        });
    };

    for pd in &all {
        for irq in &pd.irqs {
            lines.claim(irq.irq, irq.span, report, || {
                let mut all = system.all_pds().into_iter();
                let first = all
                    .find(|pd| pd.irqs.iter().any(|other| other.irq == irq.irq))
                    .unwrap_or(pd);
                format!(
                    "interrupt line {} has two owners: `{}` and `{}`",
                    irq.irq, first.name, pd.name
                )
            });
            claim_id(pd, irq.id, irq.span, report);
        }
    }
    for channel in &system.channels {
        let [a, b] = &channel.ends;
        if a.pp && b.pp {
            report.error(
                channel.span,
                "both ends of a channel have pp=\"true\", but calls go one way only",
            );
        }
        // Microkit takes a channel from a PD to itself with one id for both ends.
        let is_loop = (&a.pd, a.id) == (&b.pd, b.id);
        for (own, other, needs_id) in [(a, b, true), (b, a, !is_loop)] {
            let span = own.span.or(channel.span);
            let Some(pd) = by_name.get(own.pd.as_str()) else {
                unknown(
                    "protection domain",
                    &own.pd,
                    by_name.keys().copied(),
                    span,
                    report,
                );
                continue;
            };
            if needs_id {
                claim_id(pd, own.id, span, report);
            }
            if let Some(server) = by_name.get(other.pd.as_str())
                && own.pp
                && !other.pp
                && pd.schedule.priority >= server.schedule.priority
            {
                let (from, to) = (pd.schedule.priority, server.schedule.priority);
                report
                    .error(
                        span,
                        format!(
                            "`{}` (priority {from}) may not call `{}` (priority {to})",
                            pd.name, server.name
                        ),
                    )
                    .also(server.span, "the callee is here")
                    .help("a protected call must go to a strictly higher priority");
            }
        }
    }
}

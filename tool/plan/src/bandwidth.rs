//! The cache PDs of the partitions that have `bandwidth`.

use septum_link::Regulator;
use septum_protocols::cache::{self, Budget};
use septum_source::Diagnostics;

use crate::draft::Draft;
use crate::role::{Duty, Level, Role, Serves};

impl Draft<'_> {
    /// Adds a PD on each regulated core. Every line must have its owner by now.
    pub fn regulators(&mut self, report: &mut Diagnostics) -> Vec<Regulator> {
        let mut regulators = Vec::new();
        for (index, partition) in self.model.partitions.iter().enumerate() {
            let Some((bandwidth, pmu)) = partition.bandwidth.zip(self.model.board.pmu.as_ref())
            else {
                continue;
            };
            if let Some(message) = self.setting.refusal("bandwidth") {
                report.error(bandwidth.span, message).help(
                    "only the embedded kernel's own calls give a PD the performance counters",
                );
                continue;
            }
            let (name, cpus) = (&partition.name.value, &partition.cpus.value);
            let role = Role {
                duty: Duty::Regulator,
                serves: Serves::Partition(index),
                level: Level::Progress,
                why: "pauses it when its bandwidth is spent",
            };
            let budget = Budget {
                event: pmu.event.into(),
                events: bandwidth.value.events / cpus.len() as u64,
                period: bandwidth.value.period.as_micros() as u64,
            };
            for (vcpu, &cpu) in cpus.iter().enumerate() {
                let (irq, span) = (u64::from(pmu.irqs[cpu]), Some(bandwidth.span));
                let fixed = self.system.all_pds().into_iter().flat_map(|pd| &pd.irqs);
                let fixed = fixed.chain(self.crowds.iter().flat_map(|it| &it.irqs));
                let mut owned = fixed.chain(self.candidates.iter().flat_map(|c| &c.irqs));
                if let Some(rival) = owned.find(|line| line.irq == irq) {
                    report
                        .error(
                            span,
                            format!("`bandwidth` needs interrupt {irq}, the PMU's"),
                        )
                        .also(rival.span, "it is taken here");
                    break;
                }
                drop(owned);
                let pd = format!("{name}_cache{vcpu}");
                let mut pd = self.pd(pd, role, cache::PRIORITY, cpu, span);
                self.configure(&mut pd, &budget);
                regulators.push(Regulator {
                    pd: pd.name.clone(),
                    irq: irq as u16,
                    subject: self.roles.broker(index).into(),
                });
                self.system.pds.push(pd);
            }
        }
        regulators
    }
}

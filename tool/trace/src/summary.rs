//! Each partition's counts, and a histogram of latency for each of its lines.

use std::collections::BTreeMap;

use septum_compile::Planned;
use septum_model::{Tenant, duration};

use super::events::{Trace, What, line_name};

const LONGEST_BAR: usize = 40;

pub fn render(planned: &Planned, trace: &Trace, unit: &str) -> String {
    let mut text = String::new();
    for (index, partition) in planned.model.partitions.iter().enumerate() {
        let mut counts = BTreeMap::<String, u64>::new();
        let mut latencies = BTreeMap::<u64, Vec<u64>>::new();
        for event in trace.events.iter().filter(|event| event.partition == index) {
            let name = match event.what {
                What::Interrupt(_) => "interrupts".into(),
                What::Injection { line, latency } => {
                    latencies.entry(line).or_default().extend(latency);
                    "injections".into()
                }
                What::Refusal(why) => format!("refusals: {why}"),
                What::Exit(kind, _) => format!("exits: {kind}"),
                What::Start { again: false } => continue,
                What::Start { again: true } => "restarts".into(),
                What::Stop(why) => format!("stops: {why}"),
            };
            *counts.entry(name).or_default() += 1;
        }
        text += &format!("\ntrace of {}\n", partition.name.value);
        if partition.delivery == septum_model::Delivery::Direct {
            text +=
                "  its delivery is direct: no software sees its devices' or timer's interrupts\n";
        }
        if let Some(schedule) = planned.model.windows_of(index) {
            let share = duration(schedule.share_of(&Tenant::Partition(index)));
            let period = duration(schedule.period.value);
            text += &format!("  its windows are {share} of every {period}\n");
        }
        for (name, count) in counts {
            text += &format!("  {name:<40}{count:>9}\n");
        }
        for (line, mut all) in latencies.into_iter().filter(|(_, all)| !all.is_empty()) {
            all.sort_unstable();
            let (name, count) = (line_name(planned, index, line), all.len());
            let (least, median, worst) = (all[0], all[count / 2], all[count - 1]);
            text += &format!(
                "  {name}: {count} timed, least {least}, median {median}, worst {worst} {unit}\n"
            );
            text += &histogram(&all);
        }
    }
    if trace.lost != 0 {
        text += &format!("\nthe oldest {} records were overwritten\n", trace.lost);
    }
    text
}

/// A row for each power of two that any of the `sorted` values falls below.
fn histogram(sorted: &[u64]) -> String {
    let bucket = |value: u64| (u128::from(value) + 1).next_power_of_two();
    let rows = sorted.chunk_by(|&a, &b| bucket(a) == bucket(b));
    rows.map(|row| {
        let bar = "#".repeat((row.len() * LONGEST_BAR).div_ceil(sorted.len()));
        format!("    < {:<12}{:>9} {bar}\n", bucket(row[0]), row.len())
    })
    .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_power_of_two_starts_the_next_row() {
        let text = super::histogram(&[0, 4, 7, 8]);
        let rows: Vec<Vec<_>> = text
            .lines()
            .map(|row| row.split_whitespace().collect())
            .collect();
        let rows: Vec<_> = rows
            .iter()
            .map(|row| (row[1], row[2], row[3].len()))
            .collect();
        assert_eq!(rows, [("1", "1", 10), ("8", "2", 20), ("16", "1", 10)]);
    }
}

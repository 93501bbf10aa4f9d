//! The cost of a switch between time windows, and how late a neighbour can make one.

use anyhow::Result;

use super::group::Group;
use super::rig::Rig;
use super::table::{Figures, Table};

pub const SCHEDULE: Group = Group {
    name: "schedule",
    title: "instructions from the planned start of a time window to its guest's first",
    cores: 1,
    lacks: |rig| match rig.board.timebase() {
        _ if !rig.has_extensions() => Some("the embedded kernel's own calls"),
        _ if rig.has_aplic() => Some("a GIC or a PLIC"),
        Some(..10_000_000) => Some("a counter of 10 MHz"),
        _ => None,
    },
    measure: schedule,
};

/// What the guest in the window before does, and its row. Each gives the worst of its windows.
const NEIGHBOURS: [(&str, &str); 5] = [
    ("busy", "beside_masking"),
    ("idle", "beside_sleep"),
    ("exit", "beside_exits"),
    ("pester", "beside_storm"),
    ("reboot", "beside_restarts"),
];

fn schedule(rig: &Rig) -> Result<Table> {
    let columns = match rig.has_plic() {
        true => ["direct", "checked"],
        false => ["fast", "checked"],
    };
    rig.each(&columns, |column| {
        let (mut figures, mut worst) = (Figures::default(), None);
        for (workload, row) in NEIGHBOURS {
            let run = beside(rig, column, workload, "")?;
            if workload == "busy" {
                figures.push("switch", run.get("lateness"));
            }
            figures.push(row, run.get("lateness_max"));
            worst = worst.max(run.get("lateness_max"));
        }
        figures.push("worst_lateness", worst);
        if rig.board.can_flush_cores() {
            let run = beside(rig, column, "busy", "flush='true'")?;
            figures.push("switch_with_flush", run.get("lateness"));
        }
        Ok(figures)
    })
}

/// Runs the watcher after a neighbour. Health has the rest of the period.
fn beside(rig: &Rig, column: &str, workload: &str, options: &str) -> Result<Figures> {
    let device = match rig.board.devices.contains_key("rtc0") {
        true => "<device name='rtc0'/>",
        false => "",
    };
    let system = rig.partition(column, "neighbour", 0..1, "", workload, device)
        + &rig.partition(column, "watcher", 0..1, "", "watch", &rig.uart())
        + &format!(
            "<schedule cpu='{}' period='70us' {options}>\
             <window partition='neighbour' duration='30us'/>\
             <window partition='watcher' duration='20us'/></schedule>",
            rig.cores()[0]
        );
    rig.run(column, &system)
}

//! What each path costs beside instructions, as a QEMU plugin sees it.

use std::ffi::OsString;

use anyhow::{Context, Result};
use septum_run::{Machine, quoted};

use super::columns::{BARE, XEN};
use super::counted::boot;
use super::group::Group;
use super::interrupts::{PROBE_DEVICES, probe_partition};
use super::rig::{RAM_BASE, Rig};
use super::table::{Figures, Table};
use super::{exchange, xen};

pub const FOOTPRINT: Group = Group {
    name: "footprint",
    title: "exceptions, barriers, TLB flushes, device accesses and cache lines outside the guests, for a round trip",
    cores: 2,
    lacks: xen::PEER.lacks,
    measure: footprint,
};

/// By the number with which the guests mark them.
const PATHS: [&str; 4] = ["device", "timer", "sgi", "exchange"];

fn footprint(rig: &Rig) -> Result<Table> {
    let columns = rig.deliveries(2).into_iter().filter(|&it| it != BARE);
    let columns = Vec::from_iter(columns.chain([XEN]));
    let mut table = rig.each(&columns, |column| {
        if column == XEN {
            return watch(rig, column, "", |plugin| xen::under_xen(rig, plugin));
        }
        let mut figures = Figures::default();
        for (exchange, system) in [
            ("", probe_partition(rig, column, "", PROBE_DEVICES)),
            ("ipi", exchange::one_guest(rig, column)),
            ("doorbell", exchange::two_guests(rig, column)),
        ] {
            let (planned, image) = rig.job(&system).build()?;
            let run = |plugin| boot(&Machine::of(&planned.model), &image, plugin);
            figures.0.extend(watch(rig, column, exchange, run)?.0);
        }
        Ok(figures)
    })?;
    table
        .notes
        .push("`ipi` and `doorbell` go to another core and back. Xen runs neither.".into());
    Ok(table)
}

/// Has `run` boot with the plugin. `exchange` is the name for the last of the [`PATHS`].
fn watch(
    rig: &Rig,
    column: &str,
    exchange: &str,
    run: impl FnOnce(Vec<OsString>) -> Result<Figures>,
) -> Result<Figures> {
    let report = rig.path(&format!("{column}-{exchange}"));
    let [plugin, file] =
        [rig.install.require("cache-model.so")?, report.clone()].map(|it| quoted(&it));
    let (line, end) = (rig.board.cache.line, RAM_BASE + (16 << 20));
    let plugin =
        format!("file={plugin},paths={file},line={line},guests={RAM_BASE},guests_end={end}");
    run(vec!["-plugin".into(), plugin.into()])?;
    let mut report = std::fs::read_to_string(report).context("the plugin left no report")?;
    for (number, name) in PATHS.into_iter().enumerate() {
        let name = name.replace("exchange", exchange);
        report = report.replace(&format!("probe {number}_"), &format!("probe {name}_"));
    }
    Ok(Figures::parse(&report))
}

//! How soon a critical guest starts.

use anyhow::Result;

use super::Group;
use super::rig::{BARE, Rig, delivery, partition};
use super::table::{Figures, Table};
use crate::board::Arch;

pub const BOOT: Group = Group {
    name: "boot",
    title: "instructions on all cores, from power-on to a critical guest's first",
    arch: Some(Arch::Aarch64),
    cores: 2,
    lacks: |_| None,
    measure: boot,
};

/// Each figure's name, and the memory of the Linux beside the guest.
const NEIGHBOURS: [(&str, Option<&str>); 3] = [
    ("alone", None),
    ("beside_linux_256mib", Some("256MiB")),
    ("beside_linux_1gib", Some("1GiB")),
];

fn boot(rig: &Rig) -> Result<Table> {
    rig.each_delivery(1, |column| {
        let attributes = format!("critical='true' {}", delivery(column));
        let mut figures = Figures::default();
        for (name, memory) in NEIGHBOURS {
            let mut system = partition("guest", "0", &attributes, "entry", &rig.uart());
            if let Some(memory) = memory.filter(|_| column != BARE) {
                system += &format!(
                    "<partition name='linux' cpus='1' memory='{memory}'>\n\
                     <kernel path='builtin:linux'/>\n</partition>\n"
                );
            }
            figures.push(name, rig.run(column, &system)?.get("entry"));
        }
        Ok(figures)
    })
}

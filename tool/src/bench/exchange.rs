//! Signals and data between cores.

use anyhow::Result;

use super::Group;
use super::rig::{BARE, Rig, delivery, partition};
use super::table::{Figures, Table};
use crate::board::Arch;

pub const IPI: Group = Group {
    name: "ipi",
    title: "instructions from an SGI to its handler on another core, and for a MiB between the two",
    arch: Some(Arch::Aarch64),
    cores: 2,
    lacks: |_| None,
    measure: |rig| rig.each_delivery(2, |column| two_cores(rig, column)),
};

pub const DOORBELL: Group = Group {
    name: "doorbell",
    title: "instructions from a doorbell to its handler in another partition, and for a MiB of shared memory",
    arch: Some(Arch::Aarch64),
    cores: 2,
    lacks: |_| None,
    measure: doorbell,
};

fn two_cores(rig: &Rig, column: &str) -> Result<Figures> {
    let system = partition("guest", "0-1", &delivery(column), "both", &rig.uart());
    rig.run(column, &system)
}

/// Bare QEMU has no partitions, so there an SGI stands for the doorbell.
fn doorbell(rig: &Rig) -> Result<Table> {
    rig.each_delivery(2, |column| {
        if column == BARE {
            return two_cores(rig, column);
        }
        let system = partition("sender", "0", &delivery(column), "send", &rig.uart())
            + &partition("receiver", "1", &delivery(column), "receive; idle", "")
            + "<shared_memory name='buffer' size='128KiB' cached='false'>\n\
               <member partition='sender' perms='rw'/><member partition='receiver' perms='rw'/>\n\
               </shared_memory>\n";
        rig.run(column, &system)
    })
}

//! Signals and data between cores.

use anyhow::Result;

use super::columns::BARE;
use super::group::Group;
use super::rig::Rig;
use super::table::{Figures, Table};

pub const IPI: Group = Group {
    name: "ipi",
    title: "instructions from an IPI to its handler on another core, and for a MiB between the two",
    cores: 2,
    lacks: |_| None,
    measure: |rig| rig.each_delivery(2, |column| two_cores(rig, column)),
};

pub const DOORBELL: Group = Group {
    name: "doorbell",
    title: "instructions from a doorbell to its handler in another partition, and for a MiB of shared memory",
    cores: 2,
    lacks: |_| None,
    measure: doorbell,
};

pub fn one_guest(rig: &Rig, column: &str) -> String {
    rig.partition(column, "guest", 0..2, "", "both", &rig.uart())
}

pub fn two_guests(rig: &Rig, column: &str) -> String {
    rig.partition(column, "sender", 0..1, "", "send", &rig.uart())
        + &rig.partition(column, "receiver", 1..2, "", "receive; idle", "")
        + "<shared_memory name='buffer' size='128KiB' cached='false'>\n\
           <member partition='sender' perms='rw'/><member partition='receiver' perms='rw'/>\n\
           </shared_memory>\n"
}

fn two_cores(rig: &Rig, column: &str) -> Result<Figures> {
    rig.run_across_cores(column, &one_guest(rig, column))
}

/// Bare QEMU has no partitions, so there an IPI stands for the doorbell.
fn doorbell(rig: &Rig) -> Result<Table> {
    rig.each_delivery(2, |column| match column {
        BARE => two_cores(rig, column),
        _ => rig.run_across_cores(column, &two_guests(rig, column)),
    })
}

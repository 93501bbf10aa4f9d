//! Stock Linux, with a program of ours for its only process.

use anyhow::{Context, Result};

use super::Group;
use super::rig::{BARE, Rig, delivery};
use super::table::Table;
use crate::board::Arch;
use crate::files;

pub const LINUX: Group = Group {
    name: "linux",
    title: "instructions to boot and to compute, and (_ppm) millionths more than on bare QEMU",
    arch: Some(Arch::Aarch64),
    cores: 1,
    lacks: |_| None,
    measure: linux,
};

/// An initramfs with one program, in the `newc` format.
pub fn initramfs(init: &[u8]) -> Vec<u8> {
    const PROGRAM: usize = 0o100_755;
    let mut archive = Vec::new();
    for (name, mode, data) in [("init\0", PROGRAM, init), ("TRAILER!!!\0", 0, &[])] {
        let fields = [1, mode, 0, 0, 1, 0, data.len(), 0, 0, 0, 0, name.len(), 0];
        let fields = fields.map(|field| format!("{field:08x}")).concat();
        for part in [format!("070701{fields}{name}").as_bytes(), data] {
            archive.extend(part);
            archive.resize(archive.len().next_multiple_of(4), 0);
        }
    }
    archive
}

fn linux(rig: &Rig) -> Result<Table> {
    let init = files::read(&rig.install.require("guests/workload.elf")?, u64::MAX)?;
    std::fs::write(rig.path("initrd"), initramfs(&init)).context("cannot write the initramfs")?;
    let mut devices = rig.uart();
    let mut cmdline = "quiet iomem=relaxed".to_owned();
    if rig.has("rtc0", "arm,pl031") {
        devices += "<device name='rtc0'/>";
        cmdline += &format!(" -- {}", rig.board.devices["rtc0"].regs[0].base);
    }
    let mut table = rig.each_delivery(1, |column| {
        let system = format!(
            "<partition name='linux' cpus='0' memory='256MiB' {}>\n\
             <kernel path='builtin:linux' cmdline='{cmdline}'/><initrd path='initrd'/>{devices}\n\
             </partition>\n",
            delivery(column)
        );
        rig.run(column, &system)
    })?;
    for name in ["boot", "compute", "interrupted"] {
        let Some(bare) = table.get(BARE, name) else {
            continue;
        };
        for (_, figures) in &mut table.columns {
            let more = figures.get(name).map(|own| (own - bare) * 1_000_000 / bare);
            figures.push(format!("{name}_ppm"), more);
        }
    }
    Ok(table)
}

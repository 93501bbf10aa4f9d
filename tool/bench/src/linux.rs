//! Stock Linux, with a program of ours for its only process.

use anyhow::{Context, Result};
use septum_board::Property;
use septum_host::files;

use super::group::Group;
use super::rig::Rig;
use super::table::Table;

pub const LINUX: Group = Group {
    name: "linux",
    title: "instructions to boot, to compute and to run small applications, and (_ppm) millionths more than on bare QEMU",
    cores: 1,
    lacks: |_| None,
    measure: linux,
};

/// The end of Linux's command line, with the program's first argument on RISC-V. The self-tests of
/// its ciphers draw random numbers, and so move a boot by several percent either way.
pub fn arguments(rig: &Rig) -> String {
    let timebase = rig.board.timebase().map(|hertz| format!(" {hertz}"));
    format!(" cryptomgr.notests --{}", timebase.unwrap_or_default())
}

/// An initramfs with one program, in the `newc` format.
pub fn initramfs(init: &[u8]) -> Vec<u8> {
    archive("init", init)
}

/// The same, with another name for that.
pub fn archive(name: &str, program: &[u8]) -> Vec<u8> {
    const PROGRAM: usize = 0o100_755;
    let mut archive = Vec::new();
    for (name, mode, data) in [(name, PROGRAM, program), ("TRAILER!!!", 0, &[])] {
        let name = format!("{name}\0");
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
    let (mut notes, uart) = (Vec::new(), rig.board.default_uart());
    cmdline += &arguments(rig);
    if rig.has_plic() && rig.has(&rig.board.console, "ns16550a") {
        let shift = match uart.properties.get("reg-shift") {
            Some(&Property::Cell(shift)) => shift,
            _ => 0,
        };
        cmdline += &format!(" {}", uart.regs[0].base + (1 << shift));
    } else if !rig.has_plic() && rig.has("rtc0", "arm,pl031") {
        devices += "<device name='rtc0'/>";
        cmdline += &format!(" {}", rig.board.devices["rtc0"].regs[0].base);
    } else {
        let needed = "a PL031 `rtc0` on Arm, or a 16550 for the console on RISC-V";
        notes.push(format!("Left out: `interrupted` needs {needed}."));
    }
    let mut table = rig.each_delivery(1, |column| {
        let children = format!(
            "<kernel path='builtin:linux' cmdline='{cmdline}'/><initrd path='initrd'/>{devices}"
        );
        let system = rig.element(column, "linux", 0..1, "memory='256MiB'", &children);
        rig.run(column, &system)
    })?;
    table.notes = notes;
    table.compare(["boot", "compute", "interrupted"]);
    table.compare(["roots", "bits", "sort", "smooth", "edges", "pages", "chase"]);
    Ok(table)
}

//! One core's interrupts: alone, in a storm, and many at once.

use anyhow::Result;

use super::rig::{BARE, Rig, delivery, partition};
use super::table::{Figures, Table};
use super::{Group, bare};
use crate::board::Arch;
use crate::files;

pub const INTERRUPTS: Group = Group {
    name: "interrupts",
    title: "instructions, as the median and (_max) the worst of 101",
    arch: Some(Arch::Aarch64),
    cores: 1,
    lacks: |rig| lacks_sources(rig).filter(|_| !fits_probe(rig)),
    measure: interrupts,
};

pub const PRIORITY: Group = Group {
    name: "priority",
    title: "instructions to an urgent handler, and the order of nested interrupts",
    arch: Some(Arch::Aarch64),
    cores: 1,
    lacks: lacks_sources,
    measure: priority,
};

/// The devices from which `guests/bench` can get three lines, beside the UART.
pub fn sources(rig: &Rig) -> Option<String> {
    let primecells = rig.has("rtc0", "arm,pl031")
        && rig.has("gpio0", "arm,pl061")
        && rig.has(&rig.board.console, "arm,pl011");
    let devices = match rig.has("ttc0", "cdns,ttc") {
        true => "<device name='ttc0'/>",
        false => primecells.then_some("<device name='rtc0'/><device name='gpio0'/>")?,
    };
    Some(rig.uart() + devices)
}

pub fn lacks_sources(rig: &Rig) -> Option<&'static str> {
    let needed = "a Cadence `ttc0`, or Arm's `uart0`, `rtc0` and `gpio0`";
    sources(rig).is_none().then_some(needed)
}

/// The probe has the addresses of QEMU's `virt` built in.
fn fits_probe(rig: &Rig) -> bool {
    rig.has("rtc0", "arm,pl031") && rig.board.devices["rtc0"].regs[0].base == 0x0901_0000
}

fn interrupts(rig: &Rig) -> Result<Table> {
    rig.each_delivery(1, |column| {
        if !fits_probe(rig) {
            return alone(rig, column, "entry; latency");
        } else if column == BARE {
            let probe = files::read(&rig.install.probe(&rig.board)?, rig.board.memory.size)?;
            return rig.boot(&bare::image(rig, probe), false, Vec::new());
        }
        let system = format!(
            "<partition name='probe' cpus='0' memory='16MiB' critical='true' delivery='{column}'>\n\
             <kernel path='builtin:probe'/>\n<device name='uart0'/>\n<device name='rtc0'/>\n</partition>\n"
        );
        rig.run(column, &system)
    })
}

fn priority(rig: &Rig) -> Result<Table> {
    rig.each_delivery(1, |column| alone(rig, column, "order; storm"))
}

fn alone(rig: &Rig, column: &str, workloads: &str) -> Result<Figures> {
    let devices = sources(rig).unwrap_or_default();
    let system = partition("guest", "0", &delivery(column), workloads, &devices);
    rig.run(column, &system)
}

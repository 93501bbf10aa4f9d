//! One core's interrupts: alone, in a storm, and many at once.

use anyhow::Result;

use super::bare;
use super::columns::{OPENSBI, is_bare};
use super::group::Group;
use super::rig::Rig;
use super::table::{Figures, Table};

pub const INTERRUPTS: Group = Group {
    name: "interrupts",
    title: "instructions, as the median and (_max) the worst of 101",
    cores: 1,
    lacks: |rig| Sources::one(rig).err().filter(|_| !fits_probe(rig)),
    measure: |rig| match rig.has_plic() {
        true => with_plic(rig),
        false => with_gic(rig),
    },
};

pub const PRIORITY: Group = Group {
    name: "priority",
    title: "instructions to an urgent handler, and the order of nested interrupts",
    cores: 1,
    lacks: |rig| match rig.has_aplic() {
        true => Some("a GIC or a PLIC"),
        false => Sources::all(rig).err(),
    },
    measure: priority,
};

/// The devices whose lines `guests/bench` raises, and its UART.
#[derive(Default)]
pub struct Sources {
    pub elements: String,
    pub lines: usize,
}

/// Those, or what the board lacks.
type Found = Result<Sources, &'static str>;

impl Sources {
    /// Enough for its `latency`.
    pub fn one(rig: &Rig) -> Found {
        match rig.has_plic() {
            true => Self::of_plic(rig, 1).ok_or("a 16550 for its console"),
            false => Self::all(rig),
        }
    }

    /// Enough for all of its workloads.
    fn all(rig: &Rig) -> Found {
        match rig.has_plic() {
            true => Self::of_plic(rig, 4).ok_or(
                "a 16550 for its console, and three more of 16550s, `edu`s and one Goldfish RTC",
            ),
            false => {
                Self::of_gic(rig).ok_or("a Cadence `ttc0`, or Arm's `uart0`, `rtc0` and `gpio0`")
            }
        }
    }

    fn of_gic(rig: &Rig) -> Option<Self> {
        let primecells = rig.has("rtc0", "arm,pl031")
            && rig.has("gpio0", "arm,pl061")
            && rig.has(&rig.board.console, "arm,pl011");
        let devices = match rig.has("ttc0", "cdns,ttc") {
            true => "<device name='ttc0'/>",
            false => primecells.then_some("<device name='rtc0'/><device name='gpio0'/>")?,
        };
        let elements = rig.uart() + devices;
        Some(Self { elements, lines: 3 })
    }

    fn of_plic(rig: &Rig, lines: usize) -> Option<Self> {
        let console = &rig.board.console;
        let of_kind = |model| {
            rig.board
                .devices
                .keys()
                .filter(move |name| rig.has(name, model))
        };
        let others = (of_kind("ns16550a").filter(|&name| name != console))
            .chain(of_kind("google,goldfish-rtc").take(1))
            .chain(of_kind("qemu,edu"));
        let names = Vec::from_iter([console].into_iter().chain(others).take(lines));
        let elements = names.iter().map(|name| format!("<device name='{name}'/>"));
        let elements = elements.collect();
        (rig.has(console, "ns16550a") && names.len() == lines).then_some(Self { elements, lines })
    }
}

/// The probe has the addresses of QEMU's `virt` built in, and on RISC-V its timebase.
pub fn fits_probe(rig: &Rig) -> bool {
    let (board, uart) = (&rig.board, rig.board.default_uart());
    if !rig.has_plic() {
        return rig.has("rtc0", "arm,pl031") && board.devices["rtc0"].regs[0].base == 0x0901_0000;
    }
    (uart.regs[0].base, uart.irqs.first().map(|line| line.irq)) == (0x1000_0000, Some(10))
        && board.interrupt_controller.frames()[0].base == 0x0c00_0000
        && board.timebase() == Some(10_000_000)
}

/// What Arm's probe drives.
pub const PROBE_DEVICES: &str = "<device name='uart0'/><device name='rtc0'/>";

fn with_gic(rig: &Rig) -> Result<Table> {
    rig.each_delivery(1, |column| match fits_probe(rig) {
        true => {
            let mut figures = probe(rig, column, PROBE_DEVICES)?;
            let uncleared = probe_with(rig, column, "clear='false'", PROBE_DEVICES)?;
            figures.push("entry_uncleared", uncleared.get("entry"));
            Ok(figures)
        }
        false => alone(rig, column, "entry; latency", Sources::one),
    })
}

/// Its probe has only means, so both guests run.
fn with_plic(rig: &Rig) -> Result<Table> {
    let columns = &[OPENSBI, "direct", "checked"][..3 - usize::from(rig.has_aplic())];
    let mut table = rig.each(columns, |column| {
        let (mut figures, workloads) = match fits_probe(rig) {
            true => (probe(rig, column, &rig.uart())?, "latency"),
            false => (Figures::default(), "entry; latency"),
        };
        // The probe has that name for the round trip through its own, shorter handler.
        for (name, value) in alone(rig, column, workloads, Sources::one)?.0 {
            figures.push(name.replace("device_round", "device_full_round"), value);
        }
        Ok(figures)
    })?;
    table.notes.push(match fits_probe(rig) {
        true => "`time_read` to `device_round_trip` are the probe's means of 1,000.".into(),
        false => format!("Left out: the means of SBI calls need {PROBE_NEEDS}."),
    });
    Ok(table)
}

/// What RISC-V's probe has built in.
pub const PROBE_NEEDS: &str = "the UART, PLIC and timebase of QEMU's `virt`";

pub fn probe(rig: &Rig, column: &str, devices: &str) -> Result<Figures> {
    probe_with(rig, column, "", devices)
}

fn probe_with(rig: &Rig, column: &str, attributes: &str, devices: &str) -> Result<Figures> {
    if is_bare(column) {
        return bare::probe(&rig.board, &rig.install);
    }
    rig.run(column, &probe_partition(rig, column, attributes, devices))
}

pub fn probe_partition(rig: &Rig, column: &str, attributes: &str, devices: &str) -> String {
    let attributes = &format!("memory='16MiB' critical='true' {attributes}");
    let children = format!("<kernel path='builtin:probe'/>{devices}");
    rig.element(column, "probe", 0..1, attributes, &children)
}

fn priority(rig: &Rig) -> Result<Table> {
    let workloads = match rig.has_plic() {
        true => "order; storm; hurry",
        false => "order; storm",
    };
    rig.each_delivery(1, |column| alone(rig, column, workloads, Sources::all))
}

fn alone(rig: &Rig, column: &str, workloads: &str, find: fn(&Rig) -> Found) -> Result<Figures> {
    let devices = find(rig).unwrap_or_default().elements;
    rig.run(
        column,
        &rig.partition(column, "guest", 0..1, "", workloads, &devices),
    )
}

//! The probe under Debian's Xen, beside the same under Septum.

use anyhow::{Context, Result};
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use septum_board::Board;
use septum_board::extent::Extent;
use septum_host::files;
use septum_run::{Machine, quoted};

use super::bare;
use super::columns::{BARE, XEN};
use super::counted::boot;
use super::group::Group;
use super::interrupts::{PROBE_DEVICES, fits_probe, probe};
use super::rig::Rig;
use super::table::{Figures, Table};

pub const PEER: Group = Group {
    name: "xen",
    title: "instructions under Xen and under Septum, and (_percent) each as a share of Xen's",
    cores: 1,
    lacks: |rig| (rig.has_plic() || !fits_probe(rig)).then_some("the devices of Arm's `virt`"),
    measure: beside_xen,
};

const COMPARED: [&str; 6] = [
    "device_latency",
    "timer_latency",
    "device_round_trip",
    "sgi_latency",
    "distributor_read",
    "entry",
];

/// Xen's start takes longer with more RAM than this.
const RAM: &str = "256M";
/// From the start of RAM, clear of where QEMU puts Xen and its tree.
const MODULES: u64 = 0xc00_0000;
/// By which a partial tree names its guest's GIC.
const GUEST_GIC: u32 = 65_000;
const GIC: u32 = 1;
const RTC: &str = "rtc@9010000";

fn beside_xen(rig: &Rig) -> Result<Table> {
    let columns = [&[XEN][..], &rig.deliveries(1)].concat();
    let columns = Vec::from_iter(columns.into_iter().filter(|&it| it != BARE));
    let mut table = rig.each(&columns, |column| {
        let mut figures = match column {
            XEN => under_xen(rig)?,
            _ => probe(rig, column, PROBE_DEVICES)?,
        };
        let is_kept = |name: &str| COMPARED.contains(&name) || name == "priority_misplaced";
        figures.0.retain(|(name, _)| is_kept(name));
        Ok(figures)
    })?;
    table.share_of(XEN, COMPARED);
    Ok(table)
}

/// Boots Xen with no control domain. Its one guest has 16 MiB, the real-time clock, and a core on
/// which `WFI` does not trap.
fn under_xen(rig: &Rig) -> Result<Figures> {
    let (board, install) = (&rig.board, &rig.install);
    let read = |file: &str| files::read(&install.require(file)?, board.memory.size);
    let kind = board.interrupt_controller.kind();
    let modules = [read(&format!("guests/probe-xen-{kind}.bin"))?, gift(board)];
    let write = |name: &str, bytes: &[u8]| {
        let path = rig.path(name);
        std::fs::write(&path, bytes).context("cannot write a temporary file")?;
        anyhow::Ok(path)
    };

    let mut arguments = Vec::from(["-smp", "1", "-m", RAM].map(Into::into));
    let mut places = [Extent::new(0, 0); 2];
    for (nth, (bytes, place)) in (0..).zip(modules.iter().zip(&mut places)) {
        let base = board.memory.base + MODULES + (nth << 21);
        *place = Extent::new(base, bytes.len() as u64);
        let file = quoted(&write(&format!("module{nth}"), bytes)?);
        let loader = format!("loader,file={file},addr={base:#x},force-raw=on");
        arguments.extend(["-device".into(), loader.into()]);
    }
    arguments.extend([
        "-dtb".into(),
        write("xen.dtb", &host(board, places))?.into(),
    ]);
    let machine = Machine {
        hypervisor: true,
        // Xen outlives its guests.
        powers_off: false,
        ..Machine::bare(board)
    };
    boot(
        &machine,
        &bare::image(board, read("guests/xen")?),
        arguments,
    )
}

/// A node with these properties, and `children`.
fn node<const N: usize>(
    name: &str,
    properties: &[(&str, Vec<u8>)],
    children: [DeviceTreeNode; N],
) -> DeviceTreeNode {
    let mut node = DeviceTreeNode::new_unchecked(name);
    for (name, value) in properties {
        node.add_property(DeviceTreeProperty::new_unchecked(*name, value.clone()));
    }
    children.into_iter().for_each(|child| node.add_child(child));
    node
}

fn text(words: &str) -> Vec<u8> {
    [words.as_bytes(), &[0]].concat()
}

fn cells(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|it| it.to_be_bytes()).collect()
}

fn reg(places: &[Extent]) -> Vec<u8> {
    let numbers = places.iter().flat_map(|it| [it.base, it.size]);
    numbers.flat_map(u64::to_be_bytes).collect()
}

/// A node whose children's addresses and sizes have two cells each.
fn bus<const N: usize>(
    name: &str,
    properties: &[(&str, Vec<u8>)],
    children: [DeviceTreeNode; N],
) -> DeviceTreeNode {
    let widths = ["#address-cells", "#size-cells"].map(|it| (it, cells(&[2])));
    node(name, &[&widths, properties].concat(), children)
}

/// The registers and level-triggered line of one of the board's devices.
fn wiring(board: &Board, name: &str) -> [(&'static str, Vec<u8>); 2] {
    let device = &board.devices[name];
    let line = cells(&[0, device.irqs[0].irq - 32, 4]);
    [("reg", reg(&device.regs)), ("interrupts", line)]
}

fn flatten(root: DeviceTreeNode) -> Vec<u8> {
    let mut tree = DeviceTree::new();
    tree.root = root;
    tree.to_dtb()
}

/// The partial tree that passes the clock through, at the address that it has on the board.
fn gift(board: &Board) -> Vec<u8> {
    let place = board.devices["rtc0"].regs[0];
    let own = [
        ("interrupt-parent", cells(&[GUEST_GIC])),
        (
            "xen,reg",
            [reg(&[place]), place.base.to_be_bytes().into()].concat(),
        ),
        ("xen,path", text(&format!("/{RTC}"))),
        ("xen,force-assign-without-iommu", Vec::new()),
    ];
    let rtc = node(RTC, &[&wiring(board, "rtc0")[..], &own].concat(), []);
    let passed = [("compatible", text("simple-bus")), ("ranges", Vec::new())];
    flatten(bus("", &[], [bus("passthrough", &passed, [rtc])]))
}

/// The board's tree, to which QEMU adds the RAM and PSCI. `modules` are the probe and its [`gift`].
fn host(board: &Board, modules: [Extent; 2]) -> Vec<u8> {
    let module = |place: Extent, kind: &str| {
        let compatible = text(&format!("multiboot,{kind}\0multiboot,module"));
        let properties = [("compatible", compatible), ("reg", reg(&[place]))];
        node(&format!("module@{:x}", place.base), &properties, [])
    };
    let domain = [
        ("compatible", text("xen,domain")),
        ("cpus", cells(&[1])),
        ("memory", cells(&[0, 16 << 10])),
        ("vpl011", Vec::new()),
    ];
    let modules = [
        module(modules[0], "kernel"),
        module(modules[1], "device-tree"),
    ];
    let options = text("console=dtuart dtuart=/serial vwfi=native");
    let chosen = node(
        "chosen",
        &[("xen,xen-bootargs", options)],
        [bus("probe", &domain, modules)],
    );

    let core = [
        ("compatible", text("arm,armv8")),
        ("device_type", text("cpu")),
        ("reg", cells(&[0])),
        ("enable-method", text("psci")),
    ];
    let widths = [
        ("#address-cells", cells(&[1])),
        ("#size-cells", cells(&[0])),
    ];
    let cpus = node("cpus", &widths, [node("cpu@0", &core, [])]);

    let controller = &board.interrupt_controller;
    let compatible = match controller.version() {
        2 => "arm,cortex-a15-gic",
        _ => "arm,gic-v3",
    };
    let gic = [
        ("compatible", text(compatible)),
        ("reg", reg(&controller.frames())),
        ("interrupts", cells(&[1, 9, 4])),
        ("interrupt-controller", Vec::new()),
        ("#interrupt-cells", cells(&[3])),
        ("phandle", cells(&[GIC])),
    ];
    let timer = [
        ("compatible", text("arm,armv8-timer")),
        (
            "interrupts",
            cells(&[1, 13, 4, 1, 14, 4, 1, 11, 4, 1, 10, 4]),
        ),
    ];
    let device = |name, of, more| node(name, &[&wiring(board, of)[..], &[more]].concat(), []);
    flatten(bus(
        "",
        &[("interrupt-parent", cells(&[GIC]))],
        [
            chosen,
            cpus,
            node("gic", &gic, []),
            node("timer", &timer, []),
            device("serial", "uart0", ("compatible", text("arm,pl011"))),
            device(RTC, "rtc0", ("xen,passthrough", Vec::new())),
        ],
    ))
}

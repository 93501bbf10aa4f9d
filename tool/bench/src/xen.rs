//! The probe under Debian's Xen, beside the same under Septum.

use std::ffi::OsString;

use anyhow::{Context, Result};
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use septum_board::extent::Extent;
use septum_board::{Board, Device};
use septum_host::files;
use septum_placement::{Build, CONTROLLER, Cells, EMPTY, gic_interrupts};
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
const CELLS: Cells = Cells {
    address: 2,
    size: 2,
};

fn beside_xen(rig: &Rig) -> Result<Table> {
    let columns = [&[XEN][..], &rig.deliveries(1)].concat();
    let columns = Vec::from_iter(columns.into_iter().filter(|&it| it != BARE));
    let mut table = rig.each(&columns, |column| {
        let mut figures = match column {
            XEN => under_xen(rig, Vec::new())?,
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
pub fn under_xen(rig: &Rig, mut arguments: Vec<OsString>) -> Result<Figures> {
    let (board, install) = (&rig.board, &rig.install);
    let read = |file: &str| files::read(&install.require(file)?, board.memory.size);
    let kind = board.interrupt_controller.kind();
    let modules = [read(&format!("guests/probe-xen-{kind}.bin"))?, gift(board)?];
    let write = |name: &str, bytes: &[u8]| {
        let path = rig.path(name);
        std::fs::write(&path, bytes).context("cannot write a temporary file")?;
        anyhow::Ok(path)
    };

    arguments.extend(["-smp", "1", "-m", RAM].map(Into::into));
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
        write("xen.dtb", &host(board, places)?)?.into(),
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

/// Gives a node's children addresses and sizes of two cells each.
fn bus(node: &mut DeviceTreeNode) -> &mut DeviceTreeNode {
    node.set("#address-cells", CELLS.address)
        .set("#size-cells", CELLS.size)
}

/// Adds a node with the registers and lines of one of the board's devices.
fn device<'a>(bus: &'a mut DeviceTreeNode, device: &Device) -> Result<&'a mut DeviceTreeNode> {
    let node = bus.at(&device.node, &device.regs, CELLS)?;
    gic_interrupts(node, &device.irqs);
    Ok(node)
}

/// The partial tree that passes the clock through, at the address that it has on the board.
fn gift(board: &Board) -> Result<Vec<u8>> {
    let (mut tree, rtc) = (DeviceTree::new(), &board.devices["rtc0"]);
    let passed = bus(bus(&mut tree.root).open("passthrough"))
        .set("compatible", "simple-bus")
        .set("ranges", EMPTY);
    let (node, place) = (device(passed, rtc)?, rtc.regs[0]);
    let (path, mapping) = (node.path(), [place.base, place.size, place.base]);
    node.set("interrupt-parent", GUEST_GIC)
        .set("xen,reg", mapping.map(u64::to_be_bytes).as_flattened())
        .set("xen,path", path)
        .set("xen,force-assign-without-iommu", EMPTY);
    Ok(tree.to_dtb())
}

/// The board's tree, to which QEMU adds the RAM and PSCI. `modules` are the probe and its [`gift`].
fn host(board: &Board, modules: [Extent; 2]) -> Result<Vec<u8>> {
    let mut tree = DeviceTree::new();
    let root = bus(&mut tree.root).set("interrupt-parent", CONTROLLER);
    let uart = device(root, &board.devices["uart0"])?;
    let uart = uart.set("compatible", "arm,pl011").path();
    device(root, &board.devices["rtc0"])?.set("xen,passthrough", EMPTY);

    let options = format!("console=dtuart dtuart={uart} vwfi=native");
    let chosen = root.open("chosen").set("xen,xen-bootargs", options);
    let domain = bus(chosen.open("probe"))
        .set("compatible", "xen,domain")
        .set("cpus", 1u32)
        .set("memory", 16u64 << 10)
        .set("vpl011", EMPTY);
    for (place, kind) in modules
        .into_iter()
        .zip(["multiboot,kernel", "multiboot,device-tree"])
    {
        (domain.at("module", &[place], CELLS)?).set("compatible", vec![kind, "multiboot,module"]);
    }

    root.open("cpus")
        .set("#address-cells", 1u32)
        .set("#size-cells", 0u32)
        .open("cpu@0")
        .set("compatible", "arm,armv8")
        .set("device_type", "cpu")
        .set("reg", 0u32)
        .set("enable-method", "psci");

    let controller = &board.interrupt_controller;
    let model = match controller.version() {
        2 => "arm,cortex-a15-gic",
        _ => "arm,gic-v3",
    };
    root.at("gic", &controller.frames(), CELLS)?
        .set("compatible", model)
        .set("interrupts", [1u32, 9, 4])
        .set("interrupt-controller", EMPTY)
        .set("#interrupt-cells", 3u32)
        .set("phandle", CONTROLLER);
    root.open("timer")
        .set("compatible", "arm,armv8-timer")
        .set("interrupts", [1u32, 13, 4, 1, 14, 4, 1, 11, 4, 1, 10, 4]);
    Ok(tree.to_dtb())
}

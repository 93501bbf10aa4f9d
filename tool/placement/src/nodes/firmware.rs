//! What a partition's own firmware needs in the tree: the devices that its monitor emulates.

use anyhow::{Context, Result};
use dtoolkit::Node as _;
use dtoolkit::model::DeviceTreeNode;
use septum_board::Board;
use septum_board::extent::{Extent, PAGE};
use septum_board::riscv::Platform;
use septum_device_tree::cell;
use septum_model::Partition;

use super::aia;
use super::riscv::{ABSENT, CLINT, PLIC, find};
use crate::firmware::share;
use crate::nodes::writer::{Build, Cells, EMPTY, Phandles};

/// Where a partition sees its test finisher: where QEMU's `virt` has the real one.
pub const FINISHER: u64 = 0x10_0000;

const MACHINE_SOFTWARE: u32 = 3;
const MACHINE_TIMER: u32 = 7;
const MACHINE_EXTERNAL: u32 = 11;

pub(super) fn patch(
    root: &mut DeviceTreeNode,
    (board, platform): (&Board, &Platform),
    (partition, ram): (&Partition, Extent),
    cells: Cells,
    phandles: &mut Phandles,
) -> Result<()> {
    let own = |root: &DeviceTreeNode, core: usize| {
        let cpu = root.child("cpus")?.child(&format!("cpu@{core:x}"))?;
        cell(cpu.child("interrupt-controller")?, "phandle")
    };
    let cores = &partition.cpus.value;
    let mut lines = Vec::new();
    for core in 0..=cores.iter().copied().max().unwrap_or_default() {
        let phandle = own(root, core).unwrap_or_else(|| stand_in(root, core, phandles.take()));
        lines.extend([phandle, MACHINE_SOFTWARE, phandle, MACHINE_TIMER]);
    }
    root.at("clint", &[platform.clint], cells)?
        .set("compatible", CLINT.to_vec())
        .set("interrupts-extended", lines);
    if let Some(aplic) = board.interrupt_controller.aplic() {
        let lines = cores
            .iter()
            .flat_map(|&core| [own(root, core).unwrap_or(0), MACHINE_EXTERNAL]);
        let lines = Vec::from_iter(lines);
        aia::machine_files(root, &aplic, lines, cells)?;
    }

    if partition.kernel.is_some() {
        // Were the guest to use what the firmware leaves free, the firmware could read it there.
        let share = share(partition).min(ram.size);
        root.remove_child(&format!("memory@{:x}", ram.base));
        let rest = Extent::new(ram.base + share, ram.size - share);
        root.at("memory", &[rest], cells)?
            .set("device_type", "memory");
        return Ok(());
    }
    root.at("test", &[Extent::new(FINISHER, PAGE)], cells)?
        .set("compatible", vec!["sifive,test1", "sifive,test0"]);
    let mut contexts = Vec::new();
    for &core in cores {
        let (at, phandle) = (
            platform.machine_context(core) as usize,
            own(root, core).unwrap_or(0),
        );
        contexts.resize(contexts.len().max(at + 1), [phandle, ABSENT]);
        contexts[at] = [phandle, MACHINE_EXTERNAL];
    }
    let plic = find(root, PLIC).context("it has no PLIC")?;
    plic.set("interrupts-extended", contexts.concat());
    Ok(())
}

/// OpenSBI numbers a CLINT's registers by the harts that it lists, so another partition's must be
/// there. Outside `/cpus`, nothing else takes it for a hart.
fn stand_in(root: &mut DeviceTreeNode, core: usize, phandle: u32) -> u32 {
    root.open("absent-harts")
        .set("#address-cells", 1u32)
        .set("#size-cells", 0u32)
        .open(&format!("hart@{core:x}"))
        .set("device_type", "cpu")
        .set("reg", core as u32)
        .set("status", "disabled")
        .open("interrupt-controller")
        .set("interrupt-controller", EMPTY)
        .set("#interrupt-cells", 1u32)
        .set("#address-cells", 0u32)
        .set("phandle", phandle);
    phandle
}

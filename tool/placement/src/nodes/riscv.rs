//! The nodes that only a RISC-V guest's tree has.
//!
//! Each device names its `interrupt-parent`. Were the root to, Linux would take the PLIC for the
//! parent of the harts' own controllers, and start neither.

use anyhow::{Context, Result};
use dtoolkit::model::DeviceTreeNode;
use dtoolkit::{Node, Property as _};
use septum_board::riscv::Platform;
use septum_board::{Board, Irq, Trigger};
use septum_device_tree::cell;
use septum_model::Partition;

use super::aia;
use crate::nodes::writer::{Build, CONTROLLER, Cells, EMPTY, Phandles};

pub const PLIC: [&str; 2] = ["sifive,plic-1.0.0", "riscv,plic0"];
pub const CLINT: [&str; 2] = ["sifive,clint0", "riscv,clint0"];
/// The cause of a supervisor external interrupt.
pub const SUPERVISOR_EXTERNAL: u32 = 9;
/// In its place, the PLIC's binding marks a context that is not to be used.
pub const ABSENT: u32 = u32::MAX;

/// Adds the PLIC or the APLIC, as yet connected to no hart, and returns its path.
pub fn plic(root: &mut DeviceTreeNode, board: &Board, cells: Cells) -> Result<String> {
    let plic = &board.interrupt_controller;
    if let Some(aplic) = plic.aplic() {
        return aia::aplic(root, &aplic, cells);
    }
    Ok(root
        .at("interrupt-controller", &plic.frames(), cells)?
        .set("compatible", PLIC.to_vec())
        .set("interrupt-controller", EMPTY)
        .set("#interrupt-cells", 1u32)
        .set("#address-cells", 0u32)
        .set("riscv,ndev", plic.lines() - 1)
        .set("phandle", CONTROLLER)
        .path())
}

/// An APLIC's specifier has the trigger too.
pub fn interrupts(node: &mut DeviceTreeNode, board: &Board, irqs: &[Irq]) {
    let cells = 1 + usize::from(board.interrupt_controller.aplic().is_some());
    let specifier = |line: &Irq| [line.irq, if line.trigger == Trigger::Edge { 1 } else { 4 }];
    node.set("interrupt-parent", CONTROLLER).set(
        "interrupts",
        Vec::from_iter(
            irqs.iter()
                .flat_map(|it| specifier(it).into_iter().take(cells)),
        ),
    );
}

/// Fills `/cpus` in, connects the controller to those harts alone, and returns its phandle.
pub fn harts(
    root: &mut DeviceTreeNode,
    board: &Board,
    platform: &Platform,
    partition: &Partition,
    cells: Cells,
    phandles: &mut Phandles,
) -> Result<u32> {
    let cpus = root
        .open("cpus")
        .set("timebase-frequency", platform.timebase);
    let mut models = vec![board.cpus.compatible.as_str(), "riscv"];
    models.dedup();
    let extensions = platform.offered(partition.pmu.is_some(), partition.firmware.is_some());
    let joined = extensions
        .iter()
        .flat_map(|name| [if name.len() > 1 { "_" } else { "" }, name]);
    let isa = format!("rv64{}", String::from_iter(joined));
    let (mut owned, mut harts) = (Vec::new(), Vec::new());
    for &core in &partition.cpus.value {
        let phandle = phandles.take();
        let cpu = cpus.open(&format!("cpu@{core:x}"));
        for kind in ["cbom", "cbop", "cboz"]
            .into_iter()
            .filter(|it| platform.has(&format!("zi{it}")))
        {
            cpu.set(&format!("riscv,{kind}-block-size"), platform.block_size);
        }
        cpu.set("device_type", "cpu")
            .set("compatible", models.clone())
            .set("reg", core as u32)
            .set("status", "okay")
            .set("riscv,isa", &isa)
            .set("riscv,isa-base", "rv64i")
            .set("riscv,isa-extensions", extensions.clone())
            .set("mmu-type", format!("riscv,sv{}", platform.mmu as u32))
            .open("interrupt-controller")
            .set("compatible", "riscv,cpu-intc")
            .set("interrupt-controller", EMPTY)
            .set("#interrupt-cells", 1u32)
            .set("#address-cells", 0u32)
            .set("phandle", phandle);
        owned.extend(platform.supervisor_context(core).zip(Some(phandle)));
        harts.push((core, phandle));
    }
    remove(root, &|node| is(node, CLINT));
    if let Some(aplic) = board.interrupt_controller.aplic() {
        return aia::files(root, &aplic, &harts, cells, phandles);
    }

    // A context's number is its place in the list, so those of others must be there too.
    let (last, any) = owned.iter().copied().max().unwrap_or_default();
    let contexts = (0..=last).flat_map(|context| {
        let own = owned.iter().find(|(own, _)| *own == context);
        own.map_or([any, ABSENT], |&(_, hart)| [hart, SUPERVISOR_EXTERNAL])
    });
    let plic = find(root, PLIC).context("it has no PLIC")?;
    let phandle = cell(plic, "phandle").unwrap_or_else(|| phandles.take());
    plic.set("interrupts-extended", Vec::from_iter(contexts))
        .set("phandle", phandle);
    Ok(phandle)
}

pub fn is(node: &DeviceTreeNode, models: [&str; 2]) -> bool {
    node.property("compatible").is_some_and(|list| {
        let mut list = list.value().split(|&byte| byte == 0);
        list.any(|model| models.iter().any(|known| known.as_bytes() == model))
    })
}

pub fn find<'a>(node: &'a mut DeviceTreeNode, models: [&str; 2]) -> Option<&'a mut DeviceTreeNode> {
    if is(node, models) {
        return Some(node);
    }
    node.children_mut().find_map(|child| find(child, models))
}

pub fn remove(node: &mut DeviceTreeNode, is_doomed: &dyn Fn(&DeviceTreeNode) -> bool) {
    let doomed = node.children().filter(|child| is_doomed(child));
    for name in Vec::from_iter(doomed.map(|child| child.name().to_owned())) {
        node.remove_child(&name);
    }
    node.children_mut()
        .for_each(|child| remove(child, is_doomed));
}

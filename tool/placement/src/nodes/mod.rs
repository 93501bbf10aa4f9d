//! The nodes that depend on the architecture: the cores and the interrupt controller.

mod aia;
pub mod arm;
pub mod firmware;
mod riscv;
pub mod writer;

use anyhow::Result;
use dtoolkit::model::DeviceTreeNode;
use septum_board::extent::Extent;
use septum_board::{Board, Irq};
use septum_model::Partition;

use crate::nodes::writer::{Cells, Controller, Phandles};

/// Adds the interrupt controller, and returns its label and its path.
pub fn controller(
    root: &mut DeviceTreeNode,
    board: &Board,
    vcpus: usize,
    cells: Cells,
) -> Result<(&'static str, String)> {
    Ok(match board.riscv {
        Some(_) => (
            board.interrupt_controller.kind(),
            riscv::plic(root, board, cells)?,
        ),
        None => ("gic", arm::gic(root, board, vcpus, cells)?),
    })
}

/// Fills `/cpus` in, with what the partition's firmware needs of it.
pub fn cores(
    root: &mut DeviceTreeNode,
    board: &Board,
    (partition, ram): (&Partition, Extent),
    cells: Cells,
    phandles: &mut Phandles,
) -> Result<Controller> {
    let cores = &partition.cpus.value;
    let Some(platform) = &board.riscv else {
        arm::cores(root, board, cores);
        return Ok(Controller::Gic);
    };
    let plic = riscv::harts(root, board, platform, partition, cells, phandles)?;
    if partition.firmware.is_some() {
        firmware::patch(root, (board, platform), (partition, ram), cells, phandles)?;
    }
    Ok(Controller::Plic(plic))
}

/// Gives a device's node its lines.
pub fn interrupts(node: &mut DeviceTreeNode, board: &Board, irqs: &[Irq]) {
    match board.riscv {
        Some(_) => riscv::interrupts(node, board, irqs),
        None => arm::interrupts(node, irqs),
    }
}

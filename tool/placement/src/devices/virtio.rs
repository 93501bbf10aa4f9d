//! Shared devices, as one guest sees them: a page of virtio-mmio registers and a line for each.

use anyhow::Result;
use septum_board::extent::{Extent, PAGE};
use septum_board::{Board, Irq, Trigger};
use septum_model::Model;
use septum_source::Diagnostics;

use super::emulated::{Emulated, Emulator};
use crate::nodes;
use crate::nodes::writer::{Build, Controller, EMPTY, Writer};
use crate::space::Space;

/// A shared device, as one guest sees it.
pub struct Virtio {
    /// Its name in the system file.
    pub name: String,
    /// That of its element.
    pub class: &'static str,
    /// Its page. That of the guest's next device follows.
    pub registers: Extent,
    /// Its interrupt.
    pub line: Irq,
}

/// Finds room for those of partition `index`.
pub fn place(
    model: &Model,
    index: usize,
    space: &mut Space,
    report: &mut Diagnostics,
) -> Option<Vec<Virtio>> {
    let (count, mut base) = (model.devices_of(index).count() as u64, None);
    let mut all = Vec::new();
    for (at, (_, device, member)) in (0..).zip(model.devices_of(index)) {
        let span = device.members[member].partition.span;
        base = base.or_else(|| space.take(count * PAGE, span, report));
        let Some(irq) = space.take_line() else {
            report.error(span, "the board has no spare line for this device");
            return None;
        };
        all.push(Virtio {
            name: device.name.value.clone(),
            class: device.class.word(),
            registers: Extent::new(base? + at * PAGE, PAGE),
            line: Irq {
                irq,
                trigger: Trigger::Level,
            },
        });
    }
    Some(all)
}

pub fn emulated(device: &Virtio) -> Emulated {
    Emulated {
        name: format!("{} {}", device.class, device.name),
        registers: device.registers,
        line: Some(device.line),
        by: Emulator::Gate,
        is_for_firmware: false,
    }
}

pub fn describe(tree: &mut Writer, board: &Board, all: &[Virtio]) -> Result<()> {
    for device in all {
        let node = (tree.root.at("virtio", &[device.registers], tree.cells)?)
            .set("compatible", "virtio,mmio")
            .set("label", &device.name)
            .set("dma-coherent", EMPTY);
        nodes::interrupts(node, board, &[device.line]);
        if let Controller::Plic(plic) = tree.controller {
            node.set("interrupt-parent", plic);
        }
    }
    Ok(())
}

//! The host bridge through which a guest finds its PCI functions.

use anyhow::Result;
use dtoolkit::model::DeviceTreeNode;
use dtoolkit::{Node, Property as _};
use septum_board::Board;
use septum_board::extent::Extent;
use septum_model::Partition;

use super::passed_through::describe;
use crate::nodes::writer::{Build, CONTROLLER, Cells, EMPTY, Phandles};

// The first cell of a PCI address.
const MEMORY_32: u32 = 0x0200_0000;
const MEMORY_64: u32 = 0x0300_0000;
const SLOT_SHIFT: u32 = 11;

/// The page to which a partition's functions send their messages, if they send any. Whatever is
/// there, the guest takes it for a v2m frame: a message is then the number of its line.
pub fn message_frame(board: &Board, partition: &Partition) -> Option<Extent> {
    partition.senders().next()?;
    Some(board.pci.as_ref()?.msi.as_ref()?.page())
}

/// Adds it if the partition has any. Its windows are their BARs, and nothing more.
pub fn host_bridge(
    root: &mut DeviceTreeNode,
    board: &Board,
    partition: &Partition,
    cells: Cells,
) -> Result<()> {
    let Some(bus) = partition.pci_bus(board) else {
        return Ok(());
    };
    let (mut ranges, mut lines) = (Vec::new(), Vec::new());
    for device in partition.fixed().map(|owned| &owned.device) {
        let Some(function) = &device.pci else {
            continue;
        };
        for regs in &device.regs {
            ranges.push(if regs.end() <= 1 << 32 {
                MEMORY_32
            } else {
                MEMORY_64
            });
            let numbers = [regs.base, regs.base, regs.size];
            ranges.extend(numbers.iter().flat_map(|&n| [(n >> 32) as u32, n as u32]));
        }
        let mut plain = DeviceTreeNode::new_unchecked("device");
        describe(&mut plain, board, device);
        if let Some(interrupt) = plain
            .property("interrupts")
            .filter(|_| !function.has_messages)
        {
            lines.extend([function.shown_slot() << SLOT_SHIFT, 0, 0, 0, CONTROLLER]);
            let words = interrupt.value().as_chunks().0.iter();
            lines.extend(words.map(|&word| u32::from_be_bytes(word)));
        }
    }
    let frame = message_frame(board, partition).map(|page| {
        let (phandle, lines) = (Phandles::after(root).take(), partition.message_lines());
        root.at("msi-controller", &[page], cells)?
            .set("compatible", "arm,gic-v2m-frame")
            .set("msi-controller", EMPTY)
            .set("arm,msi-base-spi", lines.start)
            .set("arm,msi-num-spis", lines.len() as u32)
            .set("phandle", phandle);
        anyhow::Ok(phandle)
    });
    let frame = frame.transpose()?;
    let bridge = root
        .at("pcie", &[bus], cells)?
        .set("compatible", "pci-host-ecam-generic")
        .set("device_type", "pci")
        .set("#address-cells", 3u32)
        .set("#size-cells", 2u32)
        .set("#interrupt-cells", 1u32)
        .set("bus-range", vec![0u32, 0])
        .set("ranges", ranges);
    if !lines.is_empty() {
        bridge
            .set("interrupt-map-mask", vec![0x1f << SLOT_SHIFT, 0u32, 0, 0])
            .set("interrupt-map", lines);
    }
    if let Some(frame) = frame {
        bridge.set("msi-parent", frame);
    }
    if frame.is_none() && partition.senders().next().is_some() {
        bridge.set("septum,messages", EMPTY);
    }
    if board.pci.as_ref().is_some_and(|pci| pci.coherent) {
        bridge.set("dma-coherent", EMPTY);
    }
    // Linux would otherwise deal the windows out afresh.
    root.open("chosen").set("linux,pci-probe-only", 1u32);
    Ok(())
}

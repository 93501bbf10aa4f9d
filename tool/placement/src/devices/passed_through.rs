//! The board's devices that a partition owns, and their clocks.

use anyhow::Result;
use dtoolkit::model::DeviceTreeNode;
use septum_board::{Board, Device};
use septum_model::Partition;

use super::{copied, eemi};
use crate::nodes;
use crate::nodes::writer::{Build, CONTROLLER, Cells, EMPTY, Phandles, clock, strings};
use crate::space::Space;

/// Takes their pages and lines, which have been checked against each other already.
pub fn fix(board: &Board, partition: &Partition, space: &mut Space) {
    for owned in &partition.devices {
        let what = format!("`{}`", owned.name.value);
        let frames = owned.device.regs.iter();
        for regs in frames.filter(|regs| board.bank_at(**regs).is_none()) {
            space.note(regs.pages(), &what, Some(owned.regs_span));
        }
        for (line, span) in owned.irqs() {
            space.note_line(line.irq, &what, Some(span));
        }
    }
}

/// Adds the board's clocks and these `devices`, each with its entry in `labels`.
pub fn describe_all<'a>(
    root: &mut DeviceTreeNode,
    labels: &mut DeviceTreeNode,
    board: &Board,
    partition: &Partition,
    devices: impl Iterator<Item = (&'a String, &'a Device)>,
    cells: Cells,
) -> Result<()> {
    let clock_phandles = || board.clocks.iter().zip(CONTROLLER + 1..);
    for ((name, &hertz), phandle) in clock_phandles() {
        labels.set(name, clock(root, name, hertz, phandle).path());
    }

    let phandle = |name: &str| Some(clock_phandles().find(|((known, _), _)| *known == name)?.1);

    let devices = Vec::from_iter(devices);
    let mut other_uarts = 0;
    for &(name, device) in &devices {
        let node = root.at(&device.node, &device.regs, cells)?;
        describe(node, board, device);
        let clocks: Vec<u32> = device
            .clocks
            .iter()
            .filter_map(|name| phandle(name))
            .collect();
        if !clocks.is_empty() {
            node.set("clocks", clocks);
        }
        // The board's own devices have fixed clocks, which need no driver for the firmware.
        let needs = device
            .eemi
            .as_ref()
            .filter(|_| !board.devices.contains_key(name));
        needs.inspect(|needs| eemi::refer(node, needs));
        let path = node.path();
        if let Some(number) = partition.device_number(name) {
            // A driver that probed it at boot would fault.
            node.set("status", "disabled")
                .set("septum,attachable", number as u32);
        } else if partition
            .confidential()
            .any(|owned| owned.name.value == *name)
        {
            node.set("status", "disabled")
                .set("septum,confidential", EMPTY);
        } else if board.is_default_uart(device) {
            root.open("aliases").set("serial0", path.as_str());
            root.open("chosen").set("stdout-path", path.as_str());
        } else if device.port().is_some() {
            // Some drivers take their port's number from the alias, and would all be port 0.
            other_uarts += 1;
            root.open("aliases")
                .set(&format!("serial{other_uarts}"), path.as_str());
        }
        labels.set(&name.replace('-', "_"), path);
        if needs.is_some() {
            eemi::firmware(root, board, phandle);
        }
    }
    copied::resolve(root, board, &devices);
    describe_phys(root, &devices, cells)
}

/// Puts each card's PHY on its bus. A card whose PHY is on a bus that the guest lacks has a fixed link.
fn describe_phys(
    root: &mut DeviceTreeNode,
    devices: &[(&String, &Device)],
    cells: Cells,
) -> Result<()> {
    let mut phandles = Phandles::after(root);
    for &(name, card) in devices {
        let Some(phy) = &card.phy else { continue };
        let bus = phy.bus.as_ref().unwrap_or(name);
        let Some((_, host)) = devices.iter().find(|(other, _)| *other == bus) else {
            (root.at(&card.node, &card.regs, cells)?.open("fixed-link"))
                .set("speed", 1000u32)
                .set("full-duplex", EMPTY);
            continue;
        };
        let phandle = phandles.take();
        (root.at(&host.node, &host.regs, cells)?)
            .set("#address-cells", 1u32)
            .set("#size-cells", 0u32)
            .open(&format!("ethernet-phy@{:x}", phy.address))
            .set("reg", u32::from(phy.address))
            .set("phandle", phandle);
        (root.at(&card.node, &card.regs, cells)?).set("phy-handle", phandle);
    }
    Ok(())
}

/// Gives a node what the board file says of its device.
pub fn describe(node: &mut DeviceTreeNode, board: &Board, device: &Device) {
    if !device.compatible.is_empty() {
        node.set("compatible", strings(&device.compatible));
    }
    if !device.irqs.is_empty() {
        nodes::interrupts(node, board, &device.irqs);
    }
    copied::fill(node, &device.properties, &device.children);
}

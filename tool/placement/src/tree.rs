//! A guest's device tree, as Septum generates it.

use anyhow::Result;
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use dtoolkit::{Node, Property as _};
use septum_board::Board;
use septum_board::extent::Extent;
use septum_device_tree::cell;
use septum_model::Partition;

use crate::devices::{passed_through, pci, pmu, schedule, shared_memory, virtio, watchdog};
use crate::nodes;
use crate::nodes::writer::{Build, Cells, Phandles, Writer};
use crate::view::View;

/// Describes the board as the guest sees it: what a user's own tree takes the place of.
pub fn platform(board: &Board, partition: &Partition, view: &View) -> Result<DeviceTree> {
    let mut tree = DeviceTree::new();
    let root = &mut tree.root;
    let cells = Cells {
        address: 2,
        size: 2,
    };
    root.set("#address-cells", 2u32).set("#size-cells", 2u32);
    root.set("compatible", "septum,partition");
    root.set(
        "model",
        format!(
            "Septum partition {} on {}",
            partition.name.value, board.name
        ),
    );
    // These let an overlay write `&rtc0`.
    let mut labels = DeviceTreeNode::new_unchecked("__symbols__");

    let (label, path) = nodes::controller(root, board, partition.cpus.value.len(), cells)?;
    labels.set(label, path);

    let devices = view.board_devices(board, partition);
    passed_through::describe_all(root, &mut labels, board, partition, devices, cells)?;
    pci::host_bridge(root, board, partition, cells)?;
    root.add_child(labels);
    Ok(tree)
}

/// Puts in what the system file decides, in place of anything that the tree says of it.
pub fn patch(
    tree: &mut DeviceTree,
    board: &Board,
    partition: &Partition,
    view: &View,
    initrd: Option<Extent>,
) -> Result<()> {
    let root = &mut tree.root;
    let cells = Cells {
        address: cell(root, "#address-cells").unwrap_or(2),
        size: cell(root, "#size-cells").unwrap_or(1),
    };
    let mut phandles = Phandles::after(root);
    let stale = root.children().filter(|node| {
        let starts = |name, text| {
            node.property(name)
                .is_some_and(|p| p.value().starts_with(text))
        };
        matches!(node.name_without_address(), "memory" | "cpus" | "psci")
            || starts("device_type", b"memory\0".as_slice())
            || starts("compatible", b"arm,psci")
    });
    for name in stale.map(|node| node.name().to_owned()).collect::<Vec<_>>() {
        root.remove_child(&name);
    }

    let given = view.banks.iter().filter(|bank| bank.is_given);
    for bank in [view.ram].into_iter().chain(given.map(|bank| bank.place)) {
        root.at("memory", &[bank], cells)?
            .set("device_type", "memory");
    }
    root.open("cpus")
        .set("#address-cells", 1u32)
        .set("#size-cells", 0u32);
    let controller = nodes::cores(root, board, (partition, view.ram), cells, &mut phandles)?;

    let chosen = root.open("chosen");
    if let Some(cmdline) = partition
        .kernel
        .as_ref()
        .and_then(|kernel| kernel.cmdline.as_ref())
    {
        chosen.set("bootargs", cmdline);
    }
    chosen.remove_property("linux,initrd-start");
    chosen.remove_property("linux,initrd-end");
    if let Some(initrd) = initrd {
        chosen
            .set("linux,initrd-start", initrd.base)
            .set("linux,initrd-end", initrd.end());
    }

    let tree = &mut Writer {
        root,
        cells,
        phandles,
        controller,
    };
    if let Some((registers, time)) = view.watchdog.zip(partition.watchdog) {
        watchdog::describe(tree, registers, time.value)?;
    }
    virtio::describe(tree, board, &view.virtio)?;
    if let Some(windows) = &view.windows {
        schedule::describe(tree, board, windows, view.window_bell.as_ref());
    }
    pmu::describe(tree, board, &view.counter_lines);
    shared_memory::describe(tree, board, partition, &view.shared)
}

//! The properties and children that a board file gives a node, and their references to others.

use std::collections::{BTreeMap, BTreeSet};

use dtoolkit::model::DeviceTreeNode;
use septum_board::node::{Node, Property, Reference};
use septum_board::{Board, Device};
use septum_device_tree::cell;

use crate::nodes::writer::{Build, EMPTY, Phandles, strings};

type Properties = BTreeMap<String, Property>;
type Children = BTreeMap<String, Node>;
/// The names of nodes, from the root down.
type Path = Vec<String>;

/// Gives a node all of them but the references.
pub fn fill(node: &mut DeviceTreeNode, properties: &Properties, children: &Children) {
    for (name, value) in properties {
        match value {
            Property::Flag(false) | Property::References(_) => continue,
            Property::Flag(true) => node.set(name, EMPTY),
            Property::Cell(cell) => node.set(name, cell),
            Property::Cells(cells) => node.set(name, cells),
            Property::Text(text) => node.set(name, text),
            Property::Texts(texts) => node.set(name, strings(texts)),
            Property::Bytes { bytes } => node.set(name, bytes.as_slice()),
        };
    }
    for (name, child) in children {
        fill(node.open(name), &child.properties, &child.children);
    }
}

/// Sets the references of `devices`, which the tree has, and adds the board's `nodes` that they need.
pub fn resolve(root: &mut DeviceTreeNode, board: &Board, devices: &[(&String, &Device)]) {
    let node_name = |device: &Device| format!("{}@{:x}", device.node, device.regs[0].base);
    let target = |reference: &Reference| {
        let (name, below) = reference.path();
        let top = match (board.devices.get(name), board.clocks.contains_key(name)) {
            (Some(wanted), _) => {
                let has_it = |(_, own): &(_, &Device)| {
                    own.regs == wanted.regs && own.compatible == wanted.compatible
                };
                devices.iter().any(has_it).then(|| node_name(wanted))?
            }
            (None, true) => name.replace('_', "-"),
            (None, false) => name.into(),
        };
        Some(Path::from_iter(
            [top].into_iter().chain(below.map(String::from)),
        ))
    };
    let tops = devices
        .iter()
        .map(|(_, it)| (vec![node_name(it)], &it.properties, &it.children));
    let (mut left, mut added) = (Vec::from_iter(tops), BTreeSet::new());
    let mut phandles = Phandles::after(root);
    while let Some((path, properties, children)) = left.pop() {
        for (name, child) in children {
            let path = [&path[..], std::slice::from_ref(name)].concat();
            left.push((path, &child.properties, &child.children));
        }
        for (name, value) in properties.iter().filter(|it| !it.1.references().is_empty()) {
            let Some(targets) = value
                .references()
                .iter()
                .map(target)
                .collect::<Option<Vec<_>>>()
            else {
                // `dma-names` means nothing without `dmas`.
                open(root, &path).remove_property(&format!("{}-names", name.trim_end_matches('s')));
                continue;
            };
            let mut cells = Vec::<u32>::new();
            for (reference, target) in value.references().iter().zip(targets) {
                if let Some((name, node)) = board.nodes.get_key_value(&target[0])
                    && added.insert(name)
                {
                    fill(root.open(name), &node.properties, &node.children);
                    left.push((vec![name.clone()], &node.properties, &node.children));
                }
                let node = open(root, &target);
                let phandle = cell(node, "phandle").unwrap_or_else(|| phandles.take());
                node.set("phandle", phandle);
                cells.extend([phandle].iter().chain(&reference.cells));
            }
            open(root, &path).set(name, cells);
        }
    }
}

fn open<'a>(root: &'a mut DeviceTreeNode, path: &[String]) -> &'a mut DeviceTreeNode {
    path.iter().fold(root, |node, name| node.open(name))
}

//! Finds the devices that a user's tree enables, and that its guest would fault on.

use std::collections::BTreeMap;

use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use dtoolkit::{Node, Property};
use septum_board::extent::Extent;
use septum_device_tree::{rows, widths};
use septum_model::{Model, Partition};
use septum_source::{Diagnostics, Span};

use crate::tree;
use crate::view::View;

/// The enabled devices of a tree, by path, each with the file that enabled it.
#[derive(Default)]
pub struct Audit(BTreeMap<String, (Vec<Extent>, Span)>);

impl Audit {
    /// Takes the tree as the user's file at `span` has left it.
    pub fn note(&mut self, tree: &DeviceTree, span: Span) {
        let mut before = std::mem::take(&mut self.0);
        walk(&tree.root, "", &Some, &mut |path, regs| {
            let same = before.remove(&path).filter(|(known, _)| *known == regs);
            self.0.insert(path, same.unwrap_or((regs, span)));
        });
    }

    /// Reports each device with registers where the guest has nothing.
    pub fn check(
        self,
        model: &Model,
        partition: &Partition,
        view: &View,
        report: &mut Diagnostics,
    ) {
        if self.0.is_empty() {
            return;
        }
        let owned = partition
            .devices
            .iter()
            .flat_map(|owned| &owned.device.regs);
        let mut visible: Vec<_> = owned.copied().chain(view.all_ram()).collect();
        // The generated tree names all else that the guest can reach.
        if let Ok(mut tree) = tree::platform(&model.board, partition, view)
            && tree::patch(&mut tree, &model.board, partition, view, None).is_ok()
        {
            walk(&tree.root, "", &Some, &mut |_, regs| visible.extend(regs));
        }
        visible.retain(|place| place.is_valid());
        for (path, (regs, span)) in &self.0 {
            let is_visible = |regs: &&Extent| visible.iter().any(|v| v.pages().overlaps(**regs));
            if let Some(&regs) = regs.iter().find(|regs| !is_visible(regs)) {
                complain(model, partition, (path, regs), *span, report);
            }
        }
    }
}

fn complain(
    model: &Model,
    partition: &Partition,
    (path, regs): (&str, Extent),
    span: Span,
    report: &mut Diagnostics,
) {
    let is_there = |frames: &[Extent]| frames.iter().any(|frame| frame.overlaps(regs));
    let owner = model.partitions.iter().find_map(|other| {
        let mut devices = other.devices.iter();
        Some((other, devices.find(|owned| is_there(&owned.device.regs))?))
    });
    let known = (model.board.devices.iter()).find(|(_, device)| is_there(&device.regs));
    let name = (owner.map(|(_, owned)| &owned.name.value)).or(known.map(|(name, _)| name));
    let what = name.map_or(format!("at {regs}"), |name| format!("`{name}`, at {regs}"));
    let message = format!(
        "the device tree enables `{path}` ({what}), which partition `{}` does not own",
        partition.name.value
    );
    let error = report.error(span, message);
    error.help("a guest that touches it faults; give the node status = \"disabled\", or remove it");
    match (owner, name) {
        (Some((other, owned)), _) => error.also(
            owned.name.span,
            format!("it belongs to partition `{}`", other.name.value),
        ),
        (None, Some(name)) => error.help(format!("or add <device name=\"{name}\"/>")),
        (None, None) => error.help("or add a <device> with its `phys_addr` and `size`"),
    };
}

/// Gives the path and the guest's addresses of each enabled device below `bus`. `to_guest`
/// translates the addresses of its children.
fn walk(
    bus: &DeviceTreeNode,
    path: &str,
    to_guest: &dyn Fn(u64) -> Option<u64>,
    found: &mut dyn FnMut(String, Vec<Extent>),
) {
    let [address, size] = widths(bus);
    for node in bus.children() {
        let status = node.property("status");
        if status.is_some_and(|status| !matches!(status.value(), b"okay\0" | b"ok\0")) {
            continue;
        }
        let path = format!("{path}/{}", node.name());
        if node.property("compatible").is_some() {
            let mut regs: Vec<_> = (rows(node, "reg", [address, size]).into_iter())
                .filter_map(|[base, size]| Some(Extent::new(to_guest(base)?, size.max(1))))
                .collect();
            // A GIC's later frames are a hypervisor's, and a guest leaves them alone.
            if node.property("interrupt-controller").is_some() {
                regs.truncate(1);
            }
            found(path.clone(), regs);
        }
        // Without `ranges`, as on an I2C bus, the children are not in the address space.
        let Some(ranges) = node.property("ranges") else {
            continue;
        };
        let [inner, length] = widths(node);
        let windows = rows(node, "ranges", [inner, address, length]);
        let through = |child: u64| match ranges.value() {
            [] => to_guest(child),
            _ => windows.iter().find_map(|&[from, to, size]| {
                let offset = child.checked_sub(from).filter(|&offset| offset < size)?;
                to_guest(to.checked_add(offset)?)
            }),
        };
        walk(node, &path, &through, found);
    }
}

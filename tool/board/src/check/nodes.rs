//! The names and references that go into guests' trees.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::Board;
use crate::node::{Node, Property, Reference};

pub fn check(board: &Board) -> Result<()> {
    for (name, device) in &board.devices {
        check_name(&device.node)?;
        check_node(board, name, &device.properties, &device.children)?;
    }
    for (name, node) in &board.nodes {
        ensure!(
            !board.devices.contains_key(name) && !board.clocks.contains_key(name),
            "`nodes.{name}` has the name of a device or a clock"
        );
        check_node(board, name, &node.properties, &node.children)?;
    }
    (board.clocks.keys().chain(board.nodes.keys())).try_for_each(|name| check_name(name))
}

fn check_name(name: &str) -> Result<()> {
    ensure!(
        crate::is_legal_name(name),
        "`{name}` cannot be a name in a device tree"
    );
    Ok(())
}

fn check_node(
    board: &Board,
    owner: &str,
    properties: &BTreeMap<String, Property>,
    children: &BTreeMap<String, Node>,
) -> Result<()> {
    for (name, value) in properties {
        check_name(name)?;
        for reference in value.references() {
            ensure!(
                exists(board, reference),
                "`{name}` of `{owner}` refers to `{}`, which is no device, clock or node",
                reference.to
            );
        }
    }
    for (name, child) in children {
        name.splitn(2, '@').try_for_each(check_name)?;
        check_node(board, owner, &child.properties, &child.children)?;
    }
    Ok(())
}

fn exists(board: &Board, reference: &Reference) -> bool {
    let (name, mut below) = reference.path();
    let device = board.devices.get(name).map(|device| &device.children);
    match device.or(board.nodes.get(name).map(|node| &node.children)) {
        Some(top) => (below.try_fold(top, |all, name| Some(&all.get(name)?.children))).is_some(),
        None => board.clocks.contains_key(&reference.to),
    }
}

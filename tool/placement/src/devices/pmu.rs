//! A guest's performance counters.

use septum_board::{Board, FIRST_SPI};
use septum_gic::intid::COUNTERS;
use septum_model::Model;

use crate::nodes::arm;
use crate::nodes::writer::{Build, Writer};

/// The overflow interrupt of each vCPU, if the guest has counters. A direct guest takes the board's
/// own lines. The kernel gives every other the same private one.
pub fn lines(model: &Model, index: usize) -> Vec<u32> {
    let partition = &model.partitions[index];
    let Some(pmu) = partition.pmu.and(model.board.pmu.as_ref()) else {
        return Vec::new();
    };
    let line = |&core: &usize| match model.is_direct(index) {
        true => pmu.irqs[core],
        false => COUNTERS.into(),
    };
    partition.cpus.value.iter().map(line).collect()
}

/// Puts the node for the counters in a tree, in place of any that it has.
pub fn describe(tree: &mut Writer, board: &Board, lines: &[u32]) {
    tree.root.remove_child("pmu");
    let Some(&first) = lines.first() else { return };
    let is_shared = first >= FIRST_SPI;
    let mut cores = Vec::new();
    for vcpu in (0..lines.len()).filter(|_| is_shared) {
        let phandle = tree.phandles.take();
        let core = tree.root.open("cpus").open(&format!("cpu@{vcpu:x}"));
        core.set("phandle", phandle);
        cores.push(phandle);
    }
    let node = tree.root.open("pmu");
    node.set("compatible", "arm,armv8-pmuv3");
    if is_shared {
        node.set("interrupt-affinity", cores);
    }
    let listed = if is_shared { lines } else { &lines[..1] };
    let cells = listed
        .iter()
        .flat_map(|&line| arm::level(board, lines.len(), line));
    node.set("interrupts", Vec::from_iter(cells));
}

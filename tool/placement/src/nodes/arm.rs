//! The nodes that only an Arm guest's tree has.

use anyhow::Result;
use dtoolkit::model::DeviceTreeNode;
use septum_board::{Board, FIRST_SPI, Irq, Trigger};

use crate::nodes::writer::{Build, CONTROLLER, Cells, EMPTY};

// The cells of an interrupt, from the GIC's binding.
const SPI: u32 = 0;
const PPI: u32 = 1;
const EDGE_RISING: u32 = 1;
const LEVEL_HIGH: u32 = 4;
/// The secure, non-secure, virtual and hypervisor timers, in the binding's order.
const TIMERS: [u32; 4] = [29, 30, 27, 26];

/// The cells of a level line, private or shared, for a guest with so many vCPUs.
pub fn level(board: &Board, vcpus: usize, line: u32) -> [u32; 3] {
    const FIRST_PPI: u32 = 16;
    match board.interrupt_controller.version() {
        _ if line >= FIRST_SPI => [SPI, line - FIRST_SPI, LEVEL_HIGH],
        2 => [
            PPI,
            line - FIRST_PPI,
            ((1 << vcpus.min(8)) - 1) << 8 | LEVEL_HIGH,
        ],
        _ => [PPI, line - FIRST_PPI, LEVEL_HIGH],
    }
}

/// Adds the GIC and the timer, and returns the GIC's path.
pub fn gic(root: &mut DeviceTreeNode, board: &Board, vcpus: usize, cells: Cells) -> Result<String> {
    root.set("interrupt-parent", CONTROLLER);
    let frames = board.interrupt_controller.guest_frames(vcpus);
    let model = match board.interrupt_controller.version() {
        2 => "arm,cortex-a15-gic",
        _ => "arm,gic-v3",
    };
    let path = root
        .at("interrupt-controller", &frames, cells)?
        .set("compatible", model)
        .set("interrupt-controller", EMPTY)
        .set("#interrupt-cells", 3u32)
        .set("#address-cells", 0u32)
        .set("phandle", CONTROLLER)
        .path();
    let timers = TIMERS.map(|line| level(board, vcpus, line));
    root.open("timer")
        .set("compatible", "arm,armv8-timer")
        .set("always-on", EMPTY)
        .set("interrupts", timers.as_flattened());
    Ok(path)
}

/// Gives a device's node these shared lines of a GIC.
pub fn interrupts(node: &mut DeviceTreeNode, irqs: &[Irq]) {
    let cells = |&Irq { irq, trigger }| match trigger {
        Trigger::Edge => [SPI, irq - FIRST_SPI, EDGE_RISING],
        Trigger::Level => [SPI, irq - FIRST_SPI, LEVEL_HIGH],
    };
    let cells: Vec<_> = irqs.iter().flat_map(cells).collect();
    node.set("interrupts", cells);
}

/// Fills `/cpus` in, and adds PSCI.
pub fn cores(root: &mut DeviceTreeNode, board: &Board, cores: &[usize]) {
    for (vcpu, &core) in (0u32..).zip(cores) {
        root.open("cpus")
            .open(&format!("cpu@{vcpu:x}"))
            .set("device_type", "cpu")
            .set("compatible", board.cpus.model(core))
            .set("reg", vcpu)
            .set("enable-method", "psci");
    }
    root.open("psci")
        .set("compatible", vec!["arm,psci-1.0", "arm,psci-0.2"])
        .set("method", "smc");
}

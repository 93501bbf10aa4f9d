//! A guest's device tree.

use anyhow::{Result, bail, ensure};
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, Property as _, ToPropertyValue};

use super::view::View;
use crate::board::{Board, Device, FIRST_SPI, Irq, Property, Trigger};
use crate::extent::{Extent, PAGE};
use crate::model::Partition;

// The cells of an interrupt, from the GIC's binding.
const SPI: u32 = 0;
const PPI: u32 = 1;
const EDGE_RISING: u32 = 1;
const LEVEL_HIGH: u32 = 4;
/// The secure, non-secure, virtual and hypervisor timers, in the binding's order.
const TIMER_PPIS: [u32; 4] = [13, 14, 11, 10];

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

    let gic_phandle = 1u32;
    root.set("interrupt-parent", gic_phandle);
    let frames = board
        .interrupt_controller
        .guest_frames(partition.cpus.value.len());
    let v2 = board.interrupt_controller.version() == 2;
    let gic = root.at("interrupt-controller", &frames, cells)?;
    gic.set(
        "compatible",
        if v2 {
            "arm,cortex-a15-gic"
        } else {
            "arm,gic-v3"
        },
    );
    gic.set("interrupt-controller", EMPTY)
        .set("#interrupt-cells", 3u32);
    gic.set("#address-cells", 0u32).set("phandle", gic_phandle);
    labels.set("gic", gic.path());

    let cpu_mask = if v2 {
        (1 << partition.cpus.value.len().min(8)) - 1
    } else {
        0
    };
    let timers = TIMER_PPIS.map(|ppi| [PPI, ppi, cpu_mask << 8 | LEVEL_HIGH]);
    let timer = root.open("timer");
    timer
        .set("compatible", "arm,armv8-timer")
        .set("always-on", EMPTY);
    timer.set("interrupts", timers.as_flattened());

    let clock_phandles = || board.clocks.iter().zip(gic_phandle + 1..);
    for ((name, &hertz), phandle) in clock_phandles() {
        labels.set(name, clock(root, name, hertz, phandle).path());
    }

    let emulated = view
        .emulated_uart
        .then(|| (&board.console, board.default_uart()));
    let owned = partition
        .devices
        .iter()
        .map(|owned| (&owned.name.value, &owned.device));
    for (name, device) in emulated.into_iter().chain(owned) {
        let node = root.at(&device.node, &device.regs, cells)?;
        describe(node, device);
        let phandle = |name| clock_phandles().find(|((known, _), _)| *known == name);
        let clocks: Vec<u32> = device
            .clocks
            .iter()
            .filter_map(phandle)
            .map(|c| c.1)
            .collect();
        if !clocks.is_empty() {
            node.set("clocks", clocks);
        }
        let path = node.path();
        if let Some(number) = partition.device_number(name) {
            // A driver that probed it at boot would fault.
            node.set("status", "disabled")
                .set("septum,attachable", number as u32);
        } else if device.regs == board.default_uart().regs {
            root.open("aliases").set("serial0", path.as_str());
            root.open("chosen").set("stdout-path", path.as_str());
        }
        labels.set(&name.replace('-', "_"), path);
    }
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
    let mut last_phandle = highest_phandle(root);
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

    root.at("memory", &[view.ram], cells)?
        .set("device_type", "memory");
    let cpus = root
        .open("cpus")
        .set("#address-cells", 1u32)
        .set("#size-cells", 0u32);
    for vcpu in 0..partition.cpus.value.len() as u32 {
        let cpu = cpus.open(&format!("cpu@{vcpu:x}"));
        cpu.set("device_type", "cpu")
            .set("compatible", &board.cpus.compatible);
        cpu.set("reg", vcpu).set("enable-method", "psci");
    }
    root.open("psci")
        .set("compatible", vec!["arm,psci-1.0", "arm,psci-0.2"])
        .set("method", "smc");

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

    if let Some((base, time)) = view.watchdog.zip(partition.watchdog) {
        let frames = [Extent::new(base, PAGE), Extent::new(base + PAGE, PAGE)];
        let seconds = time.value.as_millis().div_ceil(1000) as u32;
        let node = root.at("watchdog", &frames, cells)?;
        node.set("compatible", "arm,sbsa-gwdt")
            .set("timeout-sec", seconds);
    }
    if view.shared.is_empty() {
        return Ok(());
    }

    ensure!(
        root.property("interrupt-parent").is_some(),
        "its root has no `interrupt-parent`, which doorbells need"
    );
    let mut next_phandle = || {
        last_phandle = last_phandle.saturating_add(1);
        last_phandle
    };
    // Linux binds no PrimeCell that lacks a bus clock. The rate is of no consequence.
    let bus_clock = next_phandle();
    clock(root, "doorbell-clock", 1_000_000, bus_clock);
    for shared in &view.shared {
        let phandle = next_phandle();
        let node = root.at("shared-memory", &[shared.place], cells)?;
        node.set("compatible", "septum,shared-memory")
            .set("label", &shared.name);
        node.set("doorbell", phandle);
        if !shared.writable {
            node.set("read-only", EMPTY);
        }
        let names = ["rung", "ring"].map(|line| format!("{}-{line}", shared.name));
        root.at("doorbell", &[Extent::new(shared.doorbell, PAGE)], cells)?
            .set(
                "compatible",
                vec!["septum,doorbell", "arm,pl061", "arm,primecell"],
            )
            .set(
                "interrupts",
                interrupt(Irq {
                    irq: shared.irq,
                    trigger: Trigger::Edge,
                }),
            )
            .set("gpio-controller", EMPTY)
            .set("#gpio-cells", 2u32)
            .set("gpio-line-names", strings(&names))
            .set("clocks", bus_clock)
            .set("clock-names", "apb_pclk")
            .set("phandle", phandle);
    }
    Ok(())
}

fn describe(node: &mut DeviceTreeNode, device: &Device) {
    if !device.compatible.is_empty() {
        node.set("compatible", strings(&device.compatible));
    }
    if !device.irqs.is_empty() {
        node.set(
            "interrupts",
            device
                .irqs
                .iter()
                .copied()
                .flat_map(interrupt)
                .collect::<Vec<_>>(),
        );
    }
    for (name, value) in &device.properties {
        match value {
            Property::Flag(false) => continue,
            Property::Flag(true) => node.set(name, EMPTY),
            Property::Cell(cell) => node.set(name, cell),
            Property::Cells(cells) => node.set(name, cells),
            Property::Text(text) => node.set(name, text),
            Property::Texts(texts) => node.set(name, strings(texts)),
        };
    }
}

fn clock<'a>(
    root: &'a mut DeviceTreeNode,
    name: &str,
    hertz: u32,
    phandle: u32,
) -> &'a DeviceTreeNode {
    root.open(&name.replace('_', "-"))
        .set("compatible", "fixed-clock")
        .set("#clock-cells", 0u32)
        .set("clock-frequency", hertz)
        .set("phandle", phandle)
}

fn interrupt(Irq { irq, trigger }: Irq) -> [u32; 3] {
    [
        SPI,
        irq - FIRST_SPI,
        if trigger == Trigger::Edge {
            EDGE_RISING
        } else {
            LEVEL_HIGH
        },
    ]
}

fn strings(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

fn cell(node: &DeviceTreeNode, name: &str) -> Option<u32> {
    node.property(name)?
        .value()
        .try_into()
        .ok()
        .map(u32::from_be_bytes)
}

fn highest_phandle(node: &DeviceTreeNode) -> u32 {
    let own = cell(node, "phandle")
        .or(cell(node, "linux,phandle"))
        .unwrap_or(0);
    node.children().map(highest_phandle).fold(own, u32::max)
}

/// The value of a property that says something by being there.
const EMPTY: [u8; 0] = [];

/// How many cells the root's children use for addresses and sizes.
#[derive(Clone, Copy)]
struct Cells {
    address: u32,
    size: u32,
}

/// Shorthand for building nodes. Names are ours, or were checked when they were read.
trait Build {
    fn set(&mut self, name: &str, value: impl ToPropertyValue) -> &mut Self;
    /// The child called `name`, added if need be.
    fn open(&mut self, name: &str) -> &mut Self;
    /// A child with these registers.
    fn at(&mut self, name: &str, regs: &[Extent], cells: Cells) -> Result<&mut Self>;
    /// The path of a child of the root.
    fn path(&self) -> String;
}

impl Build for DeviceTreeNode {
    fn set(&mut self, name: &str, value: impl ToPropertyValue) -> &mut Self {
        self.add_property(DeviceTreeProperty::new_unchecked(name, value));
        self
    }

    fn open(&mut self, name: &str) -> &mut Self {
        self.add_child_mut(Self::new_unchecked(name))
    }

    fn at(&mut self, name: &str, regs: &[Extent], cells: Cells) -> Result<&mut Self> {
        let mut reg = Vec::new();
        for (value, count) in regs
            .iter()
            .flat_map(|r| [(r.base, cells.address), (r.size, cells.size)])
        {
            let (high, low) = ((value >> 32) as u32, value as u32);
            match count {
                1 if high == 0 => reg.push(low),
                2 => reg.extend([high, low]),
                _ => bail!("its root's `#address-cells` and `#size-cells` cannot hold {value:#x}"),
            }
        }
        Ok(self
            .open(&format!("{name}@{:x}", regs[0].base))
            .set("reg", reg))
    }

    fn path(&self) -> String {
        format!("/{}", Node::name(self))
    }
}

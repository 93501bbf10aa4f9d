//! The devices that an imported board can give to partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use septum_board::dma::Master;
use septum_board::extent::Extent;
use septum_board::{BUILT_IN, Board, Device, Irq, Property, is_legal_name, uart};

use super::contents::Contents;
use super::notation::{CHECK, hex, identifier, listing, note, range};
use super::platform::Platform;
use super::tree::{Node, Tree};
use super::{table, uarts};

/// The names that trees give nodes of one kind, after the name that board files give it.
const KINDS: [&[&str]; 9] = [
    &["uart", "serial", "pl011"],
    &["rtc", "pl031"],
    &["gpio", "pl061"],
    &["eth", "ethernet"],
    &["dma", "dma-controller"],
    &["mmc", "sdhci"],
    &["sata", "ahci"],
    &["virtio", "virtio_mmio"],
    &["nand", "nand-controller"],
];
/// The kinds that are taken to do no DMA. A tree does not say, so all others are taken to.
const PASSIVE: [&str; 8] = ["uart", "rtc", "gpio", "timer", "i2c", "pwm", "can", "flash"];
/// Nodes, and properties of nodes, through which one partition could stop the others.
const SYSTEM_NODES: [&str; 9] = [
    "memory-controller",
    "cache-controller",
    "watchdog",
    "debug",
    "pinctrl",
    "sram",
    "cci",
    "pmu",
    "fw-cfg",
];
const SYSTEM_PROPERTIES: [&str; 6] = [
    "#reset-cells",
    "#power-domain-cells",
    "#iommu-cells",
    "#mbox-cells",
    "msi-controller",
    "device_type",
];
const IOMMUS: [(&str, &str, u32); 2] = [
    ("arm,smmu-v3", "smmuv3", 1 << 16),
    ("arm,mmu-500", "smmu500", 1 << 15),
];

/// The rest of the board file.
pub struct Devices {
    pub console: String,
    /// From `[iommu]` to the last device.
    pub tables: String,
}

struct Found<'a> {
    name: String,
    node: &'a Node<'a>,
    device: Device,
    /// The body of its `uart` table.
    uart: Option<String>,
}

fn kind(node: &Node) -> String {
    let known = KINDS.iter().find(|names| names.contains(&node.name()));
    known.map_or_else(|| identifier(node.name()), |names| names[0].into())
}

/// A node's lines. Several of its interrupts may have the same.
fn lines(tree: &Tree, platform: &Platform, node: &Node) -> Option<Vec<Irq>> {
    let line = |(controller, cells): (&Node, Vec<u32>)| {
        let line = (platform.line)(&cells).filter(|_| controller.is_same(platform.controller))?;
        (line.irq < platform.lines.unwrap_or(u32::MAX)).then_some(line)
    };
    tree.interrupts(node)?.into_iter().map(line).collect()
}

/// The device that a node is, without its contents; or why it is left out.
fn device(tree: &Tree, platform: &Platform, node: &Node) -> Result<Device, &'static str> {
    let is_kept = |regs: &Extent| platform.kept.iter().any(|kept| kept.overlaps(regs.pages()));
    let is_clock_tree = node.has("#clock-cells") && node.name() != "mmc" && !node.has("#phy-cells");
    if !node.regs.iter().all(|regs| regs.is_valid()) {
        return Err("`reg` is empty, or beyond 40 address bits");
    } else if node.regs.iter().any(is_kept) {
        return Err("they are in RAM, or among the kernel's registers");
    } else if SYSTEM_NODES.contains(&node.name())
        || SYSTEM_PROPERTIES.iter().any(|name| node.has(name))
        || node.is(&["syscon", "simple-bus"])
        || is_clock_tree
    {
        return Err("other devices, or the whole board, may depend on them");
    }
    let irqs = lines(tree, platform, node);
    Ok(Device {
        node: Some(node.name())
            .filter(|name| is_legal_name(name))
            .unwrap_or("device")
            .into(),
        compatible: node
            .texts("compatible")
            .into_iter()
            .map(Into::into)
            .collect(),
        regs: node.regs.clone(),
        irqs: irqs.ok_or("an interrupt is no shared line of the main controller")?,
        ..Device::default()
    })
}

/// The UART that `/chosen` names, or else the first that is enabled, of those that Septum can drive.
fn console<'a>(tree: &Tree, found: &'a [Found]) -> &'a str {
    let chosen = tree.at("/chosen").and_then(|node| node.text("stdout-path"));
    let chosen = chosen.and_then(|path| path.split(':').next());
    let alias = chosen.and_then(|name| tree.at("/aliases")?.text(name));
    let is_chosen = |found: &Found| Some(found.node.path.as_str()) == alias.or(chosen);
    let uarts = found
        .iter()
        .filter(|it| it.uart.is_some() || it.device.uart().is_some());
    let wired = uarts.filter(|it| it.node.is_enabled || is_chosen(it));
    (wired.min_by_key(|it| !is_chosen(it))).map_or(uart::NONE, |it| &it.name)
}

/// The board's IOMMU, with its table and its number of streams.
fn iommu<'a>(tree: &'a Tree, platform: &Platform) -> Option<(&'a Node<'a>, String, u32)> {
    IOMMUS.iter().find_map(|&(model, kind, streams)| {
        let node = tree.find(&[model]).filter(|node| node.regs[0].is_valid())?;
        let names = node.texts("interrupt-names");
        let events = names.iter().position(|&name| name == "eventq").unwrap_or(0);
        let line = table::irq(*lines(tree, platform, node)?.get(events)?);
        let regs = range(node.regs[0].pages());
        let table = format!(
            "\n[iommu]\nkind = \"{kind}\"\nregs = {regs}\nirq = {line}\nstreams = {}\n",
            hex(streams.into())
        );
        Some((node, table, streams))
    })
}

/// How a node does DMA, if it is taken to.
fn master(tree: &Tree, node: &Node, iommu: Option<(&Node, u32)>) -> Option<Master> {
    let masters = tree.references(node, "iommus", "#iommu-cells");
    let stream = match (masters.as_deref(), iommu) {
        (Some([(behind, ids)]), Some((iommu, streams))) if behind.is_same(iommu) => {
            // A second cell is a mask, which would stand for several streams.
            (ids.first().copied())
                .filter(|&id| id < streams && ids[1..].iter().all(|&mask| mask == 0))
        }
        _ => None,
    };
    let is_passive = PASSIVE.contains(&&*kind(node)) || node.has("#phy-cells");
    let does_dma = !is_passive || node.has("iommus") || node.has("dma-coherent");
    does_dma.then_some(Master { stream, busy: None })
}

/// Gives a device the clocks, properties and children of its node.
fn fill<'a>(tree: &Tree, platform: &Platform, found: &mut Found<'a>, contents: &mut Contents<'a>) {
    let (node, device) = (found.node, &mut found.device);
    let copy = contents.of(node, &found.name);
    (device.properties, device.children) = (copy.properties, copy.children);
    device.clocks = (contents.clocks.of(tree, node, &found.name)).unwrap_or_default();
    let lacks_clocks = device.clocks.is_empty().then_some("clock-names");
    for name in ["compatible", "reg"].into_iter().chain(lacks_clocks) {
        device.properties.remove(name);
    }
    // A line has one entry in `irqs`, but a driver asks for each interrupt by its position.
    let (all, mut seen) = (device.irqs.clone(), BTreeSet::new());
    device.irqs.retain(|line| seen.insert(line.irq));
    if all.len() > device.irqs.len() {
        let cells = all.into_iter().flat_map(platform.specifier).collect();
        device
            .properties
            .insert("interrupts".into(), Property::Cells(cells));
    }
    let needs_table = device.uart().is_none() && !device.irqs.is_empty();
    found.uart = uarts::table(node).filter(|_| needs_table);
}

pub fn list_all<'a>(tree: &'a Tree<'a>, platform: &Platform) -> Result<Devices> {
    let iommu = iommu(tree, platform);
    let behind = iommu.as_ref().map(|&(node, _, streams)| (node, streams));
    let mut nodes = Vec::from_iter(tree.nodes.iter().filter(|node| {
        let is_device = !node.texts("compatible").is_empty() && !node.regs.is_empty();
        is_device
            && !node.path.starts_with("/reserved-memory/")
            && !node.is_same(platform.controller)
            && behind.is_none_or(|(iommu, _)| !iommu.is_same(node))
    }));
    nodes.sort_by_key(|node| node.regs[0].base);
    let (mut found, mut left_out) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    let mut counts = BTreeMap::<String, u32>::new();
    for node in nodes {
        let mut device = match device(tree, platform, node) {
            Ok(device) => device,
            Err(why) => {
                left_out.entry(why).or_default().push(&node.path);
                continue;
            }
        };
        device.dma = master(tree, node, behind);
        // So that `mdio1` number 0 and `mdio` number 10 differ.
        let stem = match kind(node) {
            kind if kind.ends_with(|c: char| c.is_ascii_digit()) => kind + "_",
            kind => kind,
        };
        let count = counts.entry(stem.clone()).or_default();
        found.push(Found {
            name: format!("{stem}{count}"),
            node,
            device,
            uart: None,
        });
        *count += 1;
    }
    let names = found
        .iter()
        .map(|it| (it.node.path.as_str(), it.name.clone()));
    let mut contents = Contents::new(tree, names.collect());
    found
        .iter_mut()
        .for_each(|found| fill(tree, platform, found, &mut contents));

    let mut tables = iommu.map(|(_, table, _)| table).unwrap_or_default();
    tables += &contents.clocks.table();
    if !contents.nodes.is_empty() {
        tables += &format!("\n{CHECK}guests take these supplies to be on, at these voltages.\n");
    }
    for (name, node) in &contents.nodes {
        tables += &table::contents(&format!("nodes.{name}"), &node.properties, &node.children);
    }
    tables += &format!("\n{CHECK}`dma` is guessed from each device's kind.\n");
    tables += &note(
        "the loader must set up the pins, resets and power of a guest's devices. These properties are dropped too",
        &contents.dropped,
    );
    tables.extend(
        left_out
            .iter()
            .map(|(why, paths)| listing(&format!("# Left out, since {why}"), paths)),
    );
    let boards = BUILT_IN
        .iter()
        .map(|(name, _)| Board::find(name, Path::new("")));
    let boards = boards.collect::<Result<Vec<_>>>()?;
    for it in &found {
        let state = if it.node.is_enabled {
            ""
        } else {
            ", which the tree disables"
        };
        tables += &format!("\n# {}{state}\n", it.node.path);
        tables += &table::device(&it.name, &it.device, it.uart.as_deref(), &boards);
    }
    Ok(Devices {
        console: console(tree, &found).into(),
        tables,
    })
}

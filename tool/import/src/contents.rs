//! A device's properties and children. What they refer to becomes a name in the board file.
//!
//! A compiled tree does not mark its references, so they are known by their properties' names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use dtoolkit::{Node as _, Property as _};
use septum_board::is_legal_name;
use septum_board::node::{self, Property, Reference};

use super::clocks::Clocks;
use super::notation::identifier;
use super::tree::{LONGEST, Node, Specifier, Tree, texts};

/// What the board file or the guest's tree says in its own way, or only a boot loader reads.
const REPLACED: [&str; 14] = [
    "phandle",
    "linux,phandle",
    "status",
    "ranges",
    "dma-ranges",
    "interrupts",
    "interrupts-extended",
    "interrupt-parent",
    "iommus",
    "clocks",
    "msi-parent",
    "assigned-clock",
    "bootph-",
    "u-boot,",
];
/// What is for controllers that no partition has. The loader must have seen to it.
const SYSTEM: [&str; 9] = [
    "pinctrl-",
    "resets",
    "reset-names",
    "power-domain",
    "interconnect",
    "operating-points",
    "required-opps",
    "access-controller",
    "memory-region",
];
/// Lists of references, and the property in which each target gives the number of its cells.
const LISTS: [(&str, &str); 8] = [
    ("dmas", "#dma-cells"),
    ("phys", "#phy-cells"),
    ("pwms", "#pwm-cells"),
    ("mboxes", "#mbox-cells"),
    ("io-channels", "#io-channel-cells"),
    ("sound-dai", "#sound-dai-cells"),
    ("hwlocks", "#hwlock-cells"),
    ("thermal-sensors", "#thermal-sensor-cells"),
];
/// The endings of the properties that are phandles alone.
const HANDLES: [&str; 14] = [
    "-supply",
    "-handle",
    "nvmem-cells",
    "remote-endpoint",
    "pwrseq",
    "backlight",
    "extcon",
    "sfp",
    "-bus",
    "-parent",
    "usb-phy",
    "companion",
    "peer-hub",
    "ethernet",
];
/// The endings of those that start with a phandle, if they are not clearly something else.
const SHARED: [&str; 9] = [
    "grf",
    "syscon",
    "regmap",
    "sram",
    "phandle",
    ",sci",
    "-node",
    "firmware",
    "smem-states",
];

/// What the devices of one board refer to.
pub struct Contents<'a> {
    tree: &'a Tree<'a>,
    /// The names of the devices, by their paths.
    devices: HashMap<&'a str, String>,
    pub clocks: Clocks,
    /// The board file's `[nodes]`.
    pub nodes: BTreeMap<String, node::Node>,
    /// The properties that could not be kept, by their names.
    pub dropped: BTreeSet<String>,
}

impl<'a> Contents<'a> {
    pub fn new(tree: &'a Tree, devices: HashMap<&'a str, String>) -> Self {
        Self {
            tree,
            devices,
            clocks: Clocks::default(),
            nodes: BTreeMap::new(),
            dropped: BTreeSet::new(),
        }
    }

    /// A child that has registers is a device of its own.
    fn is_copied(child: &Node) -> bool {
        let is_on = child
            .text("status")
            .is_none_or(|it| matches!(it, "okay" | "ok"));
        child.regs.is_empty() && is_on && child.raw.name().splitn(2, '@').all(is_legal_name)
    }

    /// The name of a device, or the path to a node below one.
    fn name_of(&self, node: &Node) -> Option<String> {
        if let Some(name) = self.devices.get(node.path.as_str()) {
            return Some(name.clone());
        }
        let parent = self.tree.parent(node).filter(|_| Self::is_copied(node))?;
        Some(format!("{}/{}", self.name_of(parent)?, node.raw.name()))
    }

    /// A fixed regulator that is on, in place of one that is switched over I2C or by a pin.
    fn regulator(&mut self, real: &Node) -> String {
        let called = real.text("regulator-name").unwrap_or(real.name());
        let microvolts = real.cell("regulator-max-microvolt");
        let name = format!(
            "supply_{}_{}",
            identifier(called),
            microvolts.unwrap_or(0) / 1000
        );
        let fixed = [
            ("compatible", Property::Text("regulator-fixed".into())),
            ("regulator-name", Property::Text(called.into())),
            ("regulator-always-on", Property::Flag(true)),
        ];
        let limits = ["regulator-min-microvolt", "regulator-max-microvolt"].into_iter();
        let limits = limits.filter_map(|limit| Some((limit, Property::Cell(microvolts?))));
        let properties = fixed
            .into_iter()
            .chain(limits)
            .map(|(key, value)| (key.into(), value));
        self.nodes.entry(name.clone()).or_default().properties = properties.collect();
        name
    }

    fn references(&mut self, name: &str, all: Option<Vec<Specifier>>) -> Option<Property> {
        let each = all?.into_iter().map(|(target, cells)| {
            let to = match name.ends_with("-supply") {
                true => self.regulator(target),
                false => self.name_of(target)?,
            };
            Some(Reference { to, cells })
        });
        each.collect::<Option<_>>().map(Property::References)
    }

    /// A property's value, unless it refers to what no guest has.
    fn value(&mut self, node: &Node, name: &str, value: &[u8]) -> Option<Property> {
        let is_gpio = (name == "gpio" || name.ends_with("gpios") || name.ends_with("-gpio"))
            && !name.ends_with("ngpios")
            && !name.ends_with("nr-gpios")
            && !node.has("gpio-hog");
        let list = LISTS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, width)| *width);
        let handles = HANDLES
            .iter()
            .any(|ending| name.ends_with(ending))
            .then_some("");
        let cells = node.cells(name);
        let first = cells.first().and_then(|&phandle| self.tree.target(phandle));
        let is_shared = |target: &Node| {
            SHARED.iter().any(|it| name.contains(it))
                || name == "gpio-ranges"
                || name.contains(',') && cells.len() > 1 && target.is(&["syscon"])
        };
        if value.is_empty() {
            Some(Property::Flag(true))
        } else if value.len() > LONGEST {
            None
        } else if let Some(texts) = texts(value) {
            Some(Property::Texts(
                texts.into_iter().map(String::from).collect(),
            ))
        } else if !value.len().is_multiple_of(4) {
            Some(Property::Bytes {
                bytes: value.to_vec(),
            })
        } else if let Some(width) = list.or(is_gpio.then_some("#gpio-cells")).or(handles) {
            self.references(name, self.tree.references(node, name, width))
        } else if first.is_some_and(is_shared) {
            None
        } else {
            Some(
                node.cell(name)
                    .map_or(Property::Cells(cells), Property::Cell),
            )
        }
    }

    /// The properties and children of `node`, which is `device` or lies below that.
    pub fn of(&mut self, node: &'a Node<'a>, device: &str) -> node::Node {
        let (mut copy, mut lost) = (node::Node::default(), Vec::new());
        let starts = |name: &str, all: &[&str]| all.iter().any(|start| name.starts_with(start));
        for property in node.raw.properties().filter(|it| is_legal_name(it.name())) {
            let name = property.name();
            if starts(name, &REPLACED) || starts(name, &SYSTEM) {
                continue;
            }
            match self.value(node, name, property.value()) {
                Some(value) => _ = copy.properties.insert(name.into(), value),
                None => lost.push(name.to_owned()),
            }
        }
        if !self.devices.contains_key(node.path.as_str()) {
            let clocks = self.clocks.of(self.tree, node, device).map(|names| {
                Property::References(
                    names
                        .into_iter()
                        .map(|to| Reference {
                            to,
                            cells: Vec::new(),
                        })
                        .collect(),
                )
            });
            // A child's line is no part of the device, unless it comes through a device such as a GPIO.
            let lines = self.references("", self.tree.interrupts(node));
            for (name, key, value) in [
                ("clocks", "clocks", clocks),
                ("interrupts", "interrupts-extended", lines),
            ] {
                match value {
                    Some(value) if value.references().is_empty() => {}
                    Some(value) => _ = copy.properties.insert(key.into(), value),
                    None => lost.push(name.to_owned()),
                }
            }
        }
        for name in lost {
            copy.properties
                .remove(&format!("{}-names", name.trim_end_matches('s')));
            self.dropped.insert(name);
        }
        let tree = self.tree;
        for child in tree.children(node).filter(|child| Self::is_copied(child)) {
            copy.children
                .insert(child.raw.name().into(), self.of(child, device));
        }
        copy
    }
}

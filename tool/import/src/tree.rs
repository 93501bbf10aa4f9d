//! A board's device tree as a flat list, with addresses translated and references followed.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use dtoolkit::{Node as _, Property};
use septum_board::extent::Extent;
use septum_device_tree::widths;

const MOST_NODES: usize = 8192;
/// The most bytes of a property. Firmware and tables that are longer are nothing that Septum reads.
pub const LONGEST: usize = 16 << 10;

/// A node. Its path is printable.
pub struct Node<'a> {
    pub raw: &'a DeviceTreeNode,
    pub path: String,
    parent: Option<usize>,
    children: Vec<usize>,
    /// Its `reg`, if all of that is in the cores' address space.
    pub regs: Vec<Extent>,
    /// Whether it is enabled, and every node above it.
    pub is_enabled: bool,
    /// Where its children's addresses are on its own bus: from, to and size, in the order of the first.
    windows: Vec<[u128; 3]>,
}

/// Every node, each after its parent.
pub struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
    phandles: HashMap<u32, usize>,
}

/// A property's strings, if that is what it holds.
pub fn texts(value: &[u8]) -> Option<Vec<&str>> {
    let value = Some(value).filter(|value| value.len() <= LONGEST)?;
    let text = std::str::from_utf8(value.strip_suffix(b"\0")?).ok()?;
    let is_text = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
    text.split('\0')
        .map(|one| Some(one).filter(is_text))
        .collect()
}

impl<'a> Node<'a> {
    pub fn name(&self) -> &'a str {
        let name = self.raw.name();
        name.split('@').next().unwrap_or(name)
    }

    pub fn value(&self, name: &str) -> Option<&'a [u8]> {
        self.raw.property(name)?.value_as().ok()
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn cells(&self, name: &str) -> Vec<u32> {
        let words = self.value(name).unwrap_or_default().as_chunks().0;
        words.iter().map(|&word| u32::from_be_bytes(word)).collect()
    }

    /// A property as rows of numbers, of one to four cells each.
    fn rows<const N: usize>(&self, name: &str, widths: [usize; N]) -> Vec<[u128; N]> {
        if !widths.iter().all(|width| (1..=4).contains(width)) {
            return Vec::new();
        }
        let row = |cells: &[u32]| {
            let mut cells = cells.iter();
            widths.map(|width| {
                (cells.by_ref().take(width)).fold(0, |n, &cell| n << 32 | u128::from(cell))
            })
        };
        self.cells(name)
            .chunks_exact(widths.iter().sum())
            .map(row)
            .collect()
    }

    pub fn cell(&self, name: &str) -> Option<u32> {
        Some(u32::from_be_bytes(self.value(name)?.try_into().ok()?))
    }

    pub fn texts(&self, name: &str) -> Vec<&'a str> {
        self.value(name).and_then(texts).unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.texts(name).first().copied()
    }

    /// Whether it is compatible with any of `models`.
    pub fn is(&self, models: &[&str]) -> bool {
        (self.texts("compatible").iter()).any(|model| models.contains(model))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self.raw, other.raw)
    }
}

impl<'a> Tree<'a> {
    pub fn new(source: &'a DeviceTree) -> Result<Self> {
        let mut tree = Self {
            nodes: Vec::new(),
            phandles: HashMap::new(),
        };
        tree.add(&source.root, None)?;
        Ok(tree)
    }

    fn add(&mut self, raw: &'a DeviceTreeNode, parent: Option<usize>) -> Result<()> {
        let index = self.nodes.len();
        ensure!(index < MOST_NODES, "it has more than {MOST_NODES} nodes");
        let mut node = Node {
            raw,
            path: String::new(),
            parent,
            children: Vec::new(),
            regs: Vec::new(),
            is_enabled: true,
            windows: Vec::new(),
        };
        if let Some(bus) = parent.map(|parent| &self.nodes[parent]) {
            node.path = format!("{}/{}", bus.path, raw.name());
            let status = node.text("status");
            node.is_enabled = bus.is_enabled && status.is_none_or(|s| matches!(s, "okay" | "ok"));
            let ([outer, size], [inner, length]) = (widths(bus.raw), widths(raw));
            node.windows = match node.value("ranges") {
                Some([]) => vec![[0, 0, u128::MAX]],
                _ => node.rows("ranges", [inner, outer, length]),
            };
            node.windows.sort_unstable();
            // What has more than 64 bits is past every limit.
            let narrow = |number| u64::try_from(number).unwrap_or(u64::MAX);
            let place = |[base, size]: [u128; 2]| {
                Some(Extent::new(narrow(self.up(bus, base)?), narrow(size)))
            };
            let regs: Option<_> = node
                .rows("reg", [outer, size])
                .into_iter()
                .map(place)
                .collect();
            node.regs = regs.unwrap_or_default();
        }
        let phandle = node.cell("phandle").or(node.cell("linux,phandle"));
        self.phandles.extend(phandle.map(|handle| (handle, index)));
        self.nodes.push(node);
        parent
            .into_iter()
            .for_each(|bus| self.nodes[bus].children.push(index));
        raw.children()
            .try_for_each(|child| self.add(child, Some(index)))
    }

    /// Translates an address on `bus` to the cores' address space.
    fn up(&self, bus: &Node, address: u128) -> Option<u128> {
        /// How many windows may start inside the one that has an address.
        const NESTED: usize = 64;
        let Some(parent) = bus.parent else {
            return Some(address);
        };
        let below = &bus.windows[..bus.windows.partition_point(|window| window[0] <= address)];
        let outer = below
            .iter()
            .rev()
            .take(NESTED)
            .find_map(|&[from, to, size]| {
                to.checked_add(Some(address - from).filter(|&offset| offset < size)?)
            });
        self.up(&self.nodes[parent], outer?)
    }

    pub fn root(&self) -> &Node<'a> {
        &self.nodes[0]
    }

    pub fn parent(&self, node: &Node) -> Option<&Node<'a>> {
        Some(&self.nodes[node.parent?])
    }

    pub fn at(&self, path: &str) -> Option<&Node<'a>> {
        self.nodes.iter().find(|node| node.path == path)
    }

    pub fn target(&self, phandle: u32) -> Option<&Node<'a>> {
        Some(&self.nodes[*self.phandles.get(&phandle)?])
    }

    /// The first node that has registers, and is compatible with any of `models`.
    pub fn find(&self, models: &[&str]) -> Option<&Node<'a>> {
        (self.nodes.iter()).find(|node| node.is(models) && !node.regs.is_empty())
    }

    /// The nodes of a `device_type`.
    pub fn of_type(&self, kind: &str) -> impl Iterator<Item = &Node<'a>> {
        (self.nodes.iter()).filter(move |node| node.text("device_type") == Some(kind))
    }

    pub fn children<'s>(&'s self, node: &'s Node) -> impl Iterator<Item = &'s Node<'a>> {
        node.children.iter().map(|&index| &self.nodes[index])
    }

    /// A list of references, each followed by as many cells as its target's `width` property says.
    pub fn references(&self, node: &Node, name: &str, width: &str) -> Option<Vec<Specifier<'_>>> {
        let (cells, mut found) = (node.cells(name), Vec::new());
        let mut rest = Some(&cells[..]).filter(|cells| cells.len() <= LONGEST / 4)?;
        while let Some((&phandle, after)) = rest.split_first() {
            let target = self.target(phandle)?;
            let count = if width.is_empty() {
                0
            } else {
                target.cell(width)?
            };
            let arguments;
            (arguments, rest) = after.split_at_checked(count as usize)?;
            found.push((target, arguments.to_vec()));
        }
        Some(found)
    }
}

/// A node that is referred to, and the cells that it is told.
pub type Specifier<'a> = (&'a Node<'a>, Vec<u32>);

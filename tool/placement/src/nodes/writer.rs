//! Shorthand for adding nodes to a tree.

use anyhow::{Result, bail};
use dtoolkit::model::{DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, ToPropertyValue};
use septum_board::extent::Extent;
use septum_device_tree::cell;

/// The phandle of the interrupt controller, in a tree that is not the user's.
pub const CONTROLLER: u32 = 1;

/// The value of a property that says something by being there.
pub const EMPTY: [u8; 0] = [];

/// A tree that has its cores and its interrupt controller, and is being given devices.
pub struct Writer<'a> {
    pub root: &'a mut DeviceTreeNode,
    pub cells: Cells,
    pub phandles: Phandles,
    pub controller: Controller,
}

/// The binding that a device's interrupts follow.
#[derive(Clone, Copy)]
pub enum Controller {
    Gic,
    /// A PLIC or an APLIC, with its phandle.
    Plic(u32),
}

/// How many cells the root's children use for addresses and sizes.
#[derive(Clone, Copy)]
pub struct Cells {
    /// `#address-cells`.
    pub address: u32,
    /// `#size-cells`.
    pub size: u32,
}

/// The highest phandle in use.
pub struct Phandles(u32);

impl Phandles {
    /// Starts above all that the tree has.
    pub fn after(root: &DeviceTreeNode) -> Self {
        Self(highest_phandle(root))
    }

    pub fn take(&mut self) -> u32 {
        self.0 = self.0.saturating_add(1);
        self.0
    }
}

fn highest_phandle(node: &DeviceTreeNode) -> u32 {
    let own = cell(node, "phandle")
        .or(cell(node, "linux,phandle"))
        .unwrap_or(0);
    node.children().map(highest_phandle).fold(own, u32::max)
}

/// Shorthand for building nodes. Names are ours, or were checked when they were read.
pub trait Build {
    /// Gives it a property.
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

pub fn clock<'a>(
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

pub fn strings(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

//! The guest's device tree. Devices are looked for among the children of the root and of `/soc`.

use dtoolkit::fdt::{Fdt, FdtNode};
use dtoolkit::standard::NodeStandard;
use dtoolkit::{Node as _, Property};

use crate::mmio::Mmio;

/// A device tree.
#[derive(Clone, Copy)]
pub struct Tree(Fdt<'static>);

/// A node.
#[derive(Clone, Copy)]
pub struct Node(FdtNode<'static>);

impl Tree {
    /// # Safety
    /// `address` must hold a tree that describes this machine and is never written.
    pub(crate) unsafe fn at(address: usize) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Fdt::from_raw(address as *const u8) }
            .ok()
            .map(Self)
    }

    /// The root's children, and then those of `/soc`.
    pub fn nodes(self) -> impl Iterator<Item = Node> {
        let bus = self.0.root().child("soc");
        let on_bus = bus.into_iter().flat_map(|bus| bus.children());
        self.0.root().children().chain(on_bus).map(Node)
    }

    /// The first device that is compatible with `model`.
    pub fn find(self, model: &str) -> Option<Node> {
        self.nodes().find(|node| node.is(model))
    }

    /// The root's child called `name`, with or without its unit address.
    pub fn node(self, name: &str) -> Option<Node> {
        self.0.root().child(name).map(Node)
    }

    /// The command line, which may be empty.
    pub fn arguments(self) -> &'static str {
        let text = self.node("chosen").and_then(|node| node.text("bootargs"));
        text.unwrap_or_default()
    }

    /// The device that `stdout-path` names, if it does so by a path.
    pub fn stdout(self) -> Option<Node> {
        let path = self.node("chosen")?.text("stdout-path")?;
        let name = path.split(':').next()?.rsplit('/').next()?;
        self.nodes().find(|node| node.0.name() == name)
    }

    /// The number of cores.
    pub fn cpus(self) -> usize {
        self.cores().count().max(1)
    }

    /// The node of each core.
    pub fn cores(self) -> impl Iterator<Item = Node> {
        let cpus = self.node("cpus").into_iter();
        let children = cpus.flat_map(|cpus| cpus.0.children());
        children
            .filter(|child| child.name_without_address() == "cpu")
            .map(Node)
    }
}

impl Node {
    /// Whether the device is enabled, and compatible with `model`.
    pub fn is(self, model: &str) -> bool {
        self.is_compatible(model) && self.text("status").is_none_or(|status| status == "okay")
    }

    /// The same, whether or not it is enabled.
    pub fn is_compatible(self, model: &str) -> bool {
        self.0.is_compatible(model)
    }

    /// Its child called `name`.
    pub fn child(self, name: &str) -> Option<Self> {
        self.0.child(name).map(Self)
    }

    /// A property's bytes.
    pub fn property(self, name: &str) -> Option<&'static [u8]> {
        self.0.property(name)?.value_as().ok()
    }

    /// The first string of a property.
    pub fn text(self, name: &str) -> Option<&'static str> {
        let text = core::ffi::CStr::from_bytes_until_nul(self.property(name)?);
        text.ok()?.to_str().ok()
    }

    /// The 32-bit cell at `index` in a property.
    pub fn cell(self, name: &str, index: usize) -> Option<u32> {
        let cell = self.property(name)?.get(4 * index..)?.first_chunk()?;
        Some(u32::from_be_bytes(*cell))
    }

    /// The address and size at `index` in `reg`.
    pub fn range(self, index: usize) -> Option<(usize, usize)> {
        let reg = self.0.reg().ok()??.nth(index)?;
        let (address, size) = (reg.address::<u64>().ok()?, reg.size::<u64>().ok()?);
        Some((address as usize, size as usize))
    }

    /// The device's registers at `index` in `reg`. RAM has none.
    pub fn registers(self, index: usize) -> Option<Mmio> {
        self.property("compatible")?;
        // SAFETY: a node with `compatible` is a device, and Rust objects live in RAM only.
        Some(unsafe { Mmio::new(self.range(index)?.0) })
    }

    /// The line of the device's first interrupt: an INTID, or a source of the PLIC.
    pub fn line(self) -> Option<u32> {
        crate::arch::line(self)
    }
}

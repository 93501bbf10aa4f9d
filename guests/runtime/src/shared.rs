//! Memory shared with other partitions, and its doorbell.

use core::sync::atomic::AtomicU64;

use crate::arch;
use crate::mmio::Mmio;
use crate::tree::{Node, Tree};

const RING: u32 = 1 << 1;

/// One `<shared_memory>` of which this partition is a member.
#[derive(Clone, Copy)]
pub struct SharedMemory {
    /// Its name in the system file.
    pub name: &'static str,
    /// Its contents.
    pub words: &'static [AtomicU64],
    /// Whether a store would stop this partition.
    pub read_only: bool,
    /// This member's doorbell.
    pub doorbell: Option<Doorbell>,
}

/// Interrupts the other members, and is rung by them.
#[derive(Clone, Copy)]
pub struct Doorbell {
    registers: Mmio,
    /// The line that has an edge each time another member rings.
    pub line: u32,
}

impl SharedMemory {
    /// Every shared memory, in the tree's order.
    pub fn all(tree: Tree) -> impl Iterator<Item = Self> {
        let nodes = tree.nodes().filter(|node| node.is("septum,shared-memory"));
        nodes.filter_map(move |node| Self::new(tree, node))
    }

    pub(crate) fn new(tree: Tree, node: Node) -> Option<Self> {
        Some(Self {
            name: node.text("label")?,
            words: words(node)?,
            read_only: node.property("read-only").is_some(),
            doorbell: node
                .cell("doorbell", 0)
                .and_then(|phandle| Doorbell::new(tree, phandle)),
        })
    }
}

/// The memory of a node that describes some which is shared.
pub(crate) fn words(node: Node) -> Option<&'static [AtomicU64]> {
    let (address, size) = node.range(0)?;
    // SAFETY: these are whole pages outside the guest's RAM, mapped for its lifetime, and atomics
    // allow for the other members' stores.
    Some(unsafe { core::slice::from_raw_parts(address as *const AtomicU64, size / 8) })
}

impl Doorbell {
    fn new(tree: Tree, phandle: u32) -> Option<Self> {
        let node = tree
            .nodes()
            .find(|node| node.cell("phandle", 0) == Some(phandle))?;
        Some(Self {
            registers: node.registers(0)?,
            line: node.line()?,
        })
    }

    /// Interrupts the other members, which then see every earlier store.
    pub fn ring(self) {
        arch::publish();
        self.registers.write(arch::DOORBELL_OUTPUT, RING);
    }
}

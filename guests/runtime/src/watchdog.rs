//! The partition's watchdog.

use crate::mmio::Mmio;
use crate::tree::Tree;

/// The watchdog's refresh frame, if there is a watchdog. Any write to its first word feeds it.
pub fn refresh_frame(tree: Tree) -> Option<Mmio> {
    match tree.find("arm,sbsa-gwdt") {
        Some(node) => node.registers(1),
        None => tree.find("septum,watchdog")?.registers(0),
    }
}

//! What one architecture's part of the importer finds.

use septum_board::Irq;
use septum_board::extent::Extent;

use super::tree::Node;

/// A board's cores and interrupt controller.
pub struct Platform<'a> {
    pub arch: &'static str,
    /// The tables from `[cpus]` to `[interrupt_controller]`, without that one's `lines`.
    pub tables: String,
    pub controller: &'a Node<'a>,
    /// Reads one of its interrupt specifiers, if that is a device's line.
    pub line: fn(&[u32]) -> Option<Irq>,
    /// The reverse, as a guest's tree has it.
    pub specifier: fn(Irq) -> Vec<u32>,
    pub first_line: u32,
    /// The number of lines, if the tree says.
    pub lines: Option<u32>,
    /// Registers that are the kernel's.
    pub kept: Vec<Extent>,
    /// RAM or registers that nobody may have, each with its holder.
    pub reserved: Vec<(Extent, &'static str)>,
    pub loader: Option<&'static str>,
    /// The body of `[qemu]`, for a machine that QEMU has.
    pub qemu: Option<String>,
}

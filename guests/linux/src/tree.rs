//! Finds shared memories, and Septum's own pages, in `/proc/device-tree`.

use core::ffi::CStr;
use core::sync::atomic::AtomicU64;

use crate::system::{Errno, File};

const ROOT: &str = "/proc/device-tree";

/// Some memory that this partition shares.
pub struct Memory {
    node: heapless::String<256>,
    /// Its label.
    pub name: heapless::String<256>,
    /// Its physical address.
    pub address: usize,
    /// In bytes.
    pub size: usize,
    /// Whether a store would stop the partition.
    pub read_only: bool,
    /// The address of the doorbell's registers.
    pub doorbell: Option<usize>,
}

fn find_node<T>(visit: impl FnMut(&str) -> Option<T>) -> Option<T> {
    File::open(format_args!("{ROOT}"), false)
        .ok()?
        .find_entry(visit)
}

fn property(node: &str, name: &str) -> Option<heapless::Vec<u8, 256>> {
    let file = File::open(format_args!("{ROOT}/{node}/{name}"), false).ok()?;
    file.read(&mut [0; 256]).ok()?.try_into().ok()
}

/// The address and size in a `reg` that has one range.
fn range(node: &str) -> Option<(usize, usize)> {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |n, &byte| n << 8 | usize::from(byte));
    let address_cells = number(&property(".", "#address-cells")?);
    let reg = property(node, "reg")?;
    let (address, size) = reg.split_at_checked(4 * address_cells)?;
    Some((number(address), number(size)))
}

impl Memory {
    fn new(node: &str, kind: &str) -> Option<Self> {
        property(node, "compatible")?
            .split(|&byte| byte == 0)
            .find(|model| *model == kind.as_bytes())?;
        let label = property(node, "label").unwrap_or_default();
        let name = CStr::from_bytes_until_nul(&label)
            .unwrap_or_default()
            .to_str()
            .ok()?;
        let (address, size) = range(node)?;
        let doorbell = property(node, "doorbell").and_then(|phandle| {
            find_node(|other| (property(other, "phandle")? == phandle).then(|| range(other))?)
        });
        Some(Self {
            node: node.try_into().ok()?,
            name: name.try_into().ok()?,
            address,
            size,
            read_only: property(node, "read-only").is_some(),
            doorbell: doorbell.map(|(address, _)| address),
        })
    }

    /// Offers each `<shared_memory>` to `visit`, until it has a result.
    pub fn find<T>(visit: impl FnMut(Self) -> Option<T>) -> Option<T> {
        Self::find_kind("septum,shared-memory", visit)
    }

    /// The same for those that are compatible with `kind`.
    pub fn find_kind<T>(kind: &str, mut visit: impl FnMut(Self) -> Option<T>) -> Option<T> {
        find_node(|node| visit(Self::new(node, kind)?))
    }

    /// Another of its node's properties.
    pub fn property(&self, name: &str) -> Option<heapless::Vec<u8, 256>> {
        property(&self.node, name)
    }

    /// Maps it, uncached.
    pub fn map(&self, writable: bool) -> Result<&'static [AtomicU64], Errno> {
        File::open(format_args!("/dev/mem"), writable)?.map(self.address, self.size, writable)
    }

    /// Waits until no other process is using it, and keeps others waiting while the result lives.
    pub fn lock(&self) -> Result<File, Errno> {
        File::open(format_args!("{ROOT}/{}/reg", self.node), false)?.lock()
    }
}

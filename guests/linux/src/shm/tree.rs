//! Finds shared memories in `/proc/device-tree`.

use core::ffi::CStr;

use crate::linux::File;

const ROOT: &str = "/proc/device-tree";

/// One `<shared_memory>` of which this partition is a member.
pub struct Memory {
    pub name: heapless::String<256>,
    pub address: usize,
    pub size: usize,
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
    fn new(node: &str) -> Option<Self> {
        property(node, "compatible")?
            .split(|&byte| byte == 0)
            .find(|model| model == b"septum,shared-memory")?;
        let label = property(node, "label")?;
        let name = CStr::from_bytes_until_nul(&label).ok()?.to_str().ok()?;
        let (address, size) = range(node)?;
        let doorbell = property(node, "doorbell").and_then(|phandle| {
            find_node(|other| (property(other, "phandle")? == phandle).then(|| range(other))?)
        });
        Some(Self {
            name: name.try_into().ok()?,
            address,
            size,
            read_only: property(node, "read-only").is_some(),
            doorbell: doorbell.map(|(address, _)| address),
        })
    }

    /// Offers each shared memory to `visit`, until it has a result.
    pub fn find<T>(mut visit: impl FnMut(Self) -> Option<T>) -> Option<T> {
        find_node(|node| visit(Self::new(node)?))
    }
}

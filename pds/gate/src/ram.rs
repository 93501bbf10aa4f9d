//! The guest's RAM.

use septum_protocols::config::Window;
use septum_protocols::virtio::Memory;

/// The guest's RAM.
#[derive(Clone, Copy)]
pub struct Ram<'a, M> {
    /// Where the guest sees each bank.
    pub banks: &'a [Window],
    /// Their bytes, side by side.
    pub bytes: M,
}

impl<M: Memory> Ram<'_, M> {
    /// The bytes at one of the guest's addresses, if they are all in one bank.
    pub fn find(&self, address: u64, size: u64) -> Option<M> {
        let mut before = 0u64;
        for bank in self.banks {
            if let Some(offset) = bank.offset(address) {
                return self.bytes.part(before, bank.size)?.part(offset, size);
            }
            before = before.checked_add(bank.size)?;
        }
        None
    }
}

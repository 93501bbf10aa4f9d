//! Virtual physical memory protection: 16 entries, with a grain of four bytes (section 3.7).

use core::ops::Range;

use crate::hart::Mode;

/// The number of entries.
pub const ENTRIES: usize = 16;

/// Fields of an entry's byte of `pmpcfg`.
#[allow(missing_docs, reason = "the names are the manual's")]
pub mod config {
    pub use septum_protocols::riscv::image::pmp::{NA4, NAPOT, R, TOR, W, X};

    pub const RWX: u8 = R | W | X;
    pub const A: u8 = 3 << 3;
    pub const L: u8 = 1 << 7;
}
use config::{A, L, NA4, NAPOT, R, RWX, TOR, W};

/// A hart's entries.
#[derive(Clone, Debug, Default)]
pub struct Pmp {
    configs: [u8; ENTRIES],
    addresses: [u64; ENTRIES],
    /// Counts the changes to what is permitted.
    version: u32,
}

impl Pmp {
    /// The `pmpcfg` that starts at an entry.
    pub fn configs(&self, first: usize) -> u64 {
        u64::from_le_bytes(core::array::from_fn(|index| self.configs[first + index]))
    }

    /// Writes it. `W` without `R` is reserved, and gives no rights.
    pub fn set_configs(&mut self, first: usize, value: u64) {
        for (config, new) in self.configs[first..].iter_mut().zip(value.to_le_bytes()) {
            let rights = if new & (R | W) == W { 0 } else { RWX };
            let new = new & (L | A | rights);
            if *config & L == 0 && *config != new {
                *config = new;
                self.version = self.version.wrapping_add(1);
            }
        }
    }

    /// An entry's `pmpaddr`.
    pub fn address(&self, entry: usize) -> u64 {
        self.addresses[entry]
    }

    /// Writes it, unless a locked entry depends on it.
    pub fn set_address(&mut self, entry: usize, value: u64) {
        let (own, next) = (self.configs[entry], self.configs.get(entry + 1));
        let above = next.copied().filter(|next| next & A == TOR).unwrap_or(0);
        if (own | above) & L == 0 {
            self.addresses[entry] = value & ((1 << 54) - 1);
            self.version = self.version.wrapping_add(((own | above) & A != 0).into());
        }
    }

    /// A number that changes whenever the answers of [`Self::rights`] may.
    #[inline]
    pub fn version(&self) -> u32 {
        self.version
    }

    fn range(&self, entry: usize) -> Range<u64> {
        let address = self.addresses[entry];
        let words = match self.configs[entry] & A {
            TOR => {
                entry
                    .checked_sub(1)
                    .map_or(0, |below| self.addresses[below])..address
            }
            NA4 => address..address + 1,
            NAPOT => address & (address + 1)..(address | (address + 1)) + 1,
            _ => 0..0,
        };
        words.start << 2..words.end << 2
    }

    /// A mode's rights at an address, and where the entry that decides them stops doing so.
    pub fn rights(&self, address: u64, mode: Mode) -> (u8, u64) {
        let mut end = u64::MAX;
        for (entry, &config) in self.configs.iter().enumerate() {
            if config & A == 0 {
                continue;
            }
            let range = self.range(entry);
            if range.contains(&address) {
                let binds = mode != Mode::Machine || config & L != 0;
                return (if binds { config & RWX } else { RWX }, end.min(range.end));
            }
            if range.start > address && !range.is_empty() {
                end = end.min(range.start);
            }
        }
        (if mode == Mode::Machine { RWX } else { 0 }, end)
    }
}

//! Armv8-A translation tables with a 4 KiB granule, built inside the image.
//!
//! Formats are those of the Arm ARM's section "Translation table descriptor formats". Both kinds
//! of table start at level 1, so a root that spans 40 bits is two tables side by side. RISC-V's
//! Sv39 tables have the same shape, and other descriptors.

use std::ops::Range;

use septum_microkit::{PAGE, Perms};
use septum_protocols::boot::{ATTR_DEVICE, ATTR_NORMAL};

use crate::memory::{Full, Memory};
use crate::{Colors, Frames};

const VALID: u64 = 1 << 0;
/// A table at levels 1 and 2, and a page at level 3. Clear for a block.
const TABLE_OR_PAGE: u64 = 1 << 1;
const INNER_SHAREABLE: u64 = 3 << 8;
/// The access flag. Set from the start, so that no access faults for it.
const AF: u64 = 1 << 10;
const XN: u64 = 1 << 54;
const ADDRESS: u64 = 0xffff_ffff_f000;

/// `AP[1]`, which is RES1 at EL2.
const AP_RES1: u64 = 1 << 6;
/// `AP[2]`.
const AP_READ_ONLY: u64 = 1 << 7;
const S2AP_READ: u64 = 1 << 6;
const S2AP_WRITE: u64 = 1 << 7;

/// Bits of an Sv39 entry. One with no right to read or execute leads to a table.
mod sv39 {
    pub const R: u64 = 1 << 1;
    pub const W: u64 = 1 << 2;
    pub const X: u64 = 1 << 3;
    pub const U: u64 = 1 << 4;
    pub const ACCESSED_AND_DIRTY: u64 = 3 << 6;
}

const INDEX_BITS: u32 = 9;
/// What an entry at level 1 spans, as a power of two.
const ROOT_SHIFT: u32 = 30;

/// A stage-2 `MemAttr`.
#[derive(Clone, Copy)]
pub(crate) enum MemoryType {
    WriteBack = 0b1111,
    NonCacheable = 0b0101,
    /// Device-nGnRE.
    Device = 0b0001,
}

/// The bits of a block or page descriptor other than its address and kind.
#[derive(Clone, Copy)]
pub(crate) struct Attributes(u64);

impl Attributes {
    /// A device, for the kernel.
    pub const KERNEL_DEVICE: Self = Self(ATTR_DEVICE << 2 | AP_RES1 | AF | XN);

    /// RAM, for the kernel.
    pub fn kernel(perms: Perms) -> Self {
        let rights = when(!perms.write, AP_READ_ONLY) | when(!perms.execute, XN);
        Self(ATTR_NORMAL << 2 | AP_RES1 | INNER_SHAREABLE | AF | rights)
    }

    /// For a PD or a guest. As on seL4, what cannot be read cannot be written.
    pub fn stage2(perms: Perms, kind: MemoryType) -> Self {
        let rights = when(perms.read, S2AP_READ)
            | when(perms.read && perms.write, S2AP_WRITE)
            | when(!perms.execute, XN);
        Self((kind as u64) << 2 | INNER_SHAREABLE | AF | rights)
    }
}

fn when(condition: bool, bits: u64) -> u64 {
    if condition { bits } else { 0 }
}

/// One address space, known by its root.
#[derive(Clone, Copy)]
pub(crate) struct Tables {
    pub root: u64,
    bits: u32,
    sv39: bool,
    /// Those of the tables themselves.
    pub colors: Colors,
}

impl Tables {
    /// An empty EL2 address space.
    pub fn kernel(colors: Colors, memory: &mut Memory) -> Result<Self, Full> {
        Self::new(39, colors, memory)
    }

    /// An empty stage-2 address space.
    pub fn stage2(colors: Colors, memory: &mut Memory) -> Result<Self, Full> {
        Self::new(40, colors, memory)
    }

    /// An empty address space for a PD on RISC-V.
    pub fn sv39(colors: Colors, memory: &mut Memory) -> Result<Self, Full> {
        Self::new(39, colors, memory).map(|tables| Self {
            sv39: true,
            ..tables
        })
    }

    /// What a PD or a guest gets here. On RISC-V the address alone decides on the kind of memory.
    pub fn attributes(self, perms: Perms, kind: MemoryType) -> Attributes {
        if !self.sv39 {
            return Attributes::stage2(perms, kind);
        }
        let rights = match (perms.read, perms.execute) {
            // Without `U` it grants nothing, and is still no table.
            (false, false) => sv39::R,
            (false, true) => sv39::U | sv39::X,
            (true, _) => {
                sv39::U | sv39::R | when(perms.write, sv39::W) | when(perms.execute, sv39::X)
            }
        };
        Attributes(sv39::ACCESSED_AND_DIRTY | rights)
    }

    /// An entry's address, and on Arm its kind.
    fn pointer(self, address: u64, is_table_or_page: bool) -> u64 {
        match self.sv39 {
            true => address >> 2,
            false => address | when(is_table_or_page, TABLE_OR_PAGE),
        }
    }

    fn new(bits: u32, colors: Colors, memory: &mut Memory) -> Result<Self, Full> {
        let size = 8 << (bits - ROOT_SHIFT);
        Ok(Self {
            root: memory.table(colors, size)?,
            bits,
            sv39: false,
            colors,
        })
    }

    /// Maps `frames` from `address` up, in the largest blocks that both sides' alignment allows.
    ///
    /// # Panics
    ///
    /// If the addresses are unaligned, out of range or already mapped. Checks have ruled that out,
    /// and carrying on could give one PD another's memory.
    pub fn map(
        self,
        address: u64,
        frames: Range<u64>,
        attributes: Attributes,
        memory: &mut Memory,
    ) -> Result<(), Full> {
        for entry in self.map_invalid(address, frames, attributes, memory)? {
            memory.write(entry, &(memory.word(entry) | VALID).to_le_bytes());
        }
        Ok(())
    }

    /// The same for frames that need not be contiguous.
    pub fn map_all(
        self,
        address: u64,
        frames: &Frames,
        attributes: Attributes,
        memory: &mut Memory,
    ) -> Result<(), Full> {
        let mut runs = frames.at(address);
        runs.try_for_each(|(address, run)| self.map(address, run, attributes, memory))
    }

    /// Like [`map`](Self::map), but leaves the descriptors invalid, and gives their addresses.
    pub fn map_invalid(
        self,
        mut address: u64,
        mut frames: Range<u64>,
        attributes: Attributes,
        memory: &mut Memory,
    ) -> Result<Vec<u64>, Full> {
        let mut entries = Vec::new();
        assert!((address | frames.start | frames.end).is_multiple_of(PAGE));
        assert!(address + (frames.end - frames.start) <= 1 << self.bits);
        while !frames.is_empty() {
            let mut shift = ROOT_SHIFT;
            let mut entry = self.root + 8 * (address >> shift);
            while !(address | frames.start).is_multiple_of(1 << shift)
                || frames.end - frames.start < 1 << shift
            {
                shift -= INDEX_BITS;
                entry =
                    next_table(self, entry, memory)? + 8 * ((address >> shift) % (1 << INDEX_BITS));
            }
            assert_eq!(memory.word(entry), 0, "{address:#x} is mapped twice");
            let descriptor = self.pointer(frames.start, 1 << shift == PAGE) | attributes.0;
            memory.write(entry, &descriptor.to_le_bytes());
            entries.push(entry);
            address += 1 << shift;
            frames.start += 1 << shift;
        }
        Ok(entries)
    }
}

/// The table that `entry` points at, made now if need be.
fn next_table(tables: Tables, entry: u64, memory: &mut Memory) -> Result<u64, Full> {
    if memory.word(entry) == 0 {
        let table = memory.page(tables.colors)?;
        memory.write(entry, &(tables.pointer(table, true) | VALID).to_le_bytes());
    }
    let descriptor = memory.word(entry);
    let table = (descriptor << if tables.sv39 { 2 } else { 0 }) & ADDRESS;
    assert_eq!(
        descriptor,
        tables.pointer(table, true) | VALID,
        "a block is mapped twice"
    );
    Ok(table)
}

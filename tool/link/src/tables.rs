//! Armv8-A translation tables with a 4 KiB granule, built inside the image.
//!
//! Formats are those of the Arm ARM's section "Translation table descriptor formats". Both kinds
//! of table start at level 1, so a root that spans 40 bits is two tables side by side.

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

    fn new(bits: u32, colors: Colors, memory: &mut Memory) -> Result<Self, Full> {
        let size = 8 << (bits - ROOT_SHIFT);
        Ok(Self {
            root: memory.table(colors, size)?,
            bits,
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
                entry = next_table(entry, self.colors, memory)?
                    + 8 * ((address >> shift) % (1 << INDEX_BITS));
            }
            assert_eq!(memory.word(entry), 0, "{address:#x} is mapped twice");
            let descriptor = frames.start | attributes.0 | when(1 << shift == PAGE, TABLE_OR_PAGE);
            memory.write(entry, &descriptor.to_le_bytes());
            entries.push(entry);
            address += 1 << shift;
            frames.start += 1 << shift;
        }
        Ok(entries)
    }
}

/// The table that `entry` points at, made now if need be.
fn next_table(entry: u64, colors: Colors, memory: &mut Memory) -> Result<u64, Full> {
    if memory.word(entry) == 0 {
        let table = memory.page(colors)?;
        memory.write(entry, &(table | TABLE_OR_PAGE | VALID).to_le_bytes());
    }
    let descriptor = memory.word(entry);
    assert!(descriptor & TABLE_OR_PAGE != 0, "a block is mapped twice");
    Ok(descriptor & ADDRESS)
}

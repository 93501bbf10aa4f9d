//! Translation tables and protection entries, as the hardware reads them.
//!
//! The formats are those of the Arm ARM (D8.3), the RISC-V privileged specification (Sv39 and PMP),
//! and the PolarFire SoC's manual. A bit whose effect is not followed here is an error.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use septum_microkit::{PAGE, Perms};

use super::memory::{Memory, decode};
use crate::facts::{Grant, Space};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// The Arm kernel's own.
    El2,
    Stage2,
    Sv39,
}

enum Entry {
    Table(u64),
    Leaf(u64, Perms, Option<bool>),
}

/// The bits from `low` to `high`.
const fn field(high: u32, low: u32) -> u64 {
    u64::MAX >> (63 - high) & u64::MAX << low
}

impl Format {
    /// What a descriptor means once it is valid. It spans `size` bytes.
    fn decode(self, word: u64, size: u64) -> Result<Entry> {
        let bit = |number: u32| word >> number & 1 != 0;
        let (entry, known) = if self == Self::Sv39 {
            let (address, is_user) = ((word & field(53, 10)) << 2, bit(4));
            let [read, write, execute] = [1, 2, 3].map(|it| bit(it) && is_user);
            match word & field(3, 1) {
                0 => (Entry::Table(address), field(53, 10)),
                _ => (
                    Entry::Leaf(
                        address,
                        Perms {
                            read,
                            write,
                            execute,
                        },
                        None,
                    ),
                    field(53, 10) | field(7, 6) | field(4, 1),
                ),
            }
        } else if bit(1) && size != PAGE {
            (
                Entry::Table(word & field(47, 12)),
                field(47, 12) | field(1, 1),
            )
        } else {
            let (read, write, is_cached) = match self {
                Self::El2 => (true, !bit(7), None),
                _ => (bit(6), bit(7), Some(word & field(5, 2) == field(5, 2))),
            };
            let perms = Perms {
                read,
                write,
                execute: !bit(54),
            };
            (
                Entry::Leaf(word & field(47, 12), perms, is_cached),
                field(54, 54) | field(47, 12) | field(10, 1),
            )
        };
        let is_sound = match entry {
            Entry::Table(_) => size != PAGE,
            Entry::Leaf(address, ..) => {
                address % size == 0 && (self == Self::Sv39 || bit(1) == (size == PAGE))
            }
        };
        ensure!(
            is_sound && word & !(known | 1) == 0,
            "the descriptor {word:#x} is malformed"
        );
        Ok(entry)
    }
}

/// The address space that has its root there.
pub fn walk(memory: &mut Memory, root: u64, format: Format) -> Result<Space> {
    let size = if format == Format::Stage2 {
        2 * PAGE
    } else {
        PAGE
    };
    ensure!(
        root.is_multiple_of(size),
        "the root at {root:#x} is not aligned"
    );
    let mut walk = Walk {
        memory,
        format,
        seen: BTreeSet::new(),
        space: Space::default(),
    };
    walk.table((root, size), 0, 1 << 30)?;
    Ok(walk.space)
}

struct Walk<'a, 'b> {
    memory: &'a mut Memory<'b>,
    format: Format,
    seen: BTreeSet<u64>,
    space: Space,
}

impl Walk<'_, '_> {
    /// A table whose entries start at the address `base`, and span `span` bytes each.
    fn table(&mut self, (table, size): (u64, u64), base: u64, span: u64) -> Result<()> {
        ensure!(
            self.seen.insert(table),
            "the table at {table:#x} is used twice"
        );
        let words = decode::<u64>(&self.memory.bytes(table, size)?);
        self.memory.keep(table, size);
        for (index, word) in (0..).zip(words).filter(|&(_, word)| word != 0) {
            let (address, is_valid) = (base + index * span, word & 1 != 0);
            match self.format.decode(word, span)? {
                Entry::Table(next) if is_valid => self.table((next, PAGE), address, span / 512)?,
                Entry::Table(_) => bail!("the descriptor {word:#x} is malformed"),
                Entry::Leaf(start, perms, is_cached) => {
                    let grant = Grant {
                        address,
                        frames: start..start + span,
                        perms,
                        is_cached,
                    };
                    match is_valid {
                        true => append(&mut self.space.grants, grant),
                        false => self.space.dormant.push((table + 8 * index, grant)),
                    }
                }
            }
        }
        Ok(())
    }
}

/// Adds a grant after the others, unless it grants nothing.
fn append(grants: &mut Vec<Grant>, next: Grant) {
    let is_empty =
        next.frames.is_empty() || !(next.perms.read || next.perms.write || next.perms.execute);
    match grants.last_mut() {
        _ if is_empty => {}
        Some(last)
            if (last.end(), last.frames.end, last.perms, last.is_cached)
                == (next.address, next.frames.start, next.perms, next.is_cached) =>
        {
            last.frames.end = next.frames.end
        }
        _ => grants.push(next),
    }
}

/// The block that a NAPOT address stands for.
pub fn napot(address: u64) -> Range<u64> {
    let address = address & field(53, 0);
    let size = 8 << address.trailing_ones();
    let start = address << 2 & !(size - 1);
    start..start + size
}

fn untranslated(frames: Range<u64>, rights: u64) -> Grant {
    let [read, write, execute] = [1, 2, 4].map(|bit| rights & bit != 0);
    Grant {
        address: frames.start,
        frames,
        perms: Perms {
            read,
            write,
            execute,
        },
        is_cached: None,
    }
}

/// Each PMP entry that is on, in the order of priority. It may grant nothing.
pub fn pmp(addresses: &[u64; 16], settings: [u64; 2]) -> Result<Vec<Grant>> {
    let (mut entries, mut floor) = (Vec::new(), 0);
    for (&address, setting) in addresses
        .iter()
        .zip(settings.map(u64::to_le_bytes).concat())
    {
        ensure!(
            setting < 1 << 5,
            "the PMP setting {setting:#x} is locked or malformed"
        );
        let top = (address & field(53, 0)) << 2;
        let frames = [
            None,
            Some(floor..top.max(floor)),
            Some(top..top + 4),
            Some(napot(address)),
        ];
        entries.extend(
            frames[usize::from(setting >> 3)]
                .clone()
                .map(|it| untranslated(it, setting.into())),
        );
        floor = top;
    }
    Ok(entries)
}

/// The space of some entries that do not translate. None may hide another.
pub fn flat(mut entries: Vec<Grant>) -> Result<Space> {
    entries.sort_by_key(|it| it.address);
    let mut space = Space::default();
    ensure!(
        entries.is_sorted_by(|a, b| a.end() <= b.address),
        "two protection entries overlap"
    );
    entries
        .into_iter()
        .for_each(|it| append(&mut space.grants, it));
    Ok(space)
}

/// The space of a master whose MPU has these entries.
pub fn mpu(entries: &[u64]) -> Result<Space> {
    const NAPOT: u64 = field(60, 59);
    let grant = |&entry: &u64| {
        ensure!(
            entry & !(field(57, 56) | field(35, 0)) == NAPOT,
            "the MPU entry {entry:#x} is malformed"
        );
        Ok(untranslated(napot(entry & field(35, 0)), entry >> 56 & 3))
    };
    flat(
        entries
            .iter()
            .filter(|&&it| it != 0)
            .map(grant)
            .collect::<Result<_>>()?,
    )
}

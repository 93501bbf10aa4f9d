//! The virtual addresses that a crashed guest had for its RAM. Its tables may hold anything.

use septum_protocols::operation::Registers;
use septum_protocols::sel4::context::WORDS;
use zerocopy::IntoBytes;

use crate::answers::Machine;

/// The most pieces of tables that one walk reads.
const MOST_READS: u32 = 1 << 14;
/// The number of entries in such a piece.
const PIECE: usize = 512;

/// Copies a dump's RAM from an offset.
pub type Read<'a, E> = &'a mut dyn FnMut(u64, &mut [u8]) -> Result<(), E>;

/// Bytes that are in a row both in the guest's eyes and in the dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// Where the guest sees it.
    pub virtual_address: u64,
    /// Its guest-physical address.
    pub physical_address: u64,
    /// How far into the partition's RAM it starts.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
}

/// The parts of some physical addresses that are RAM.
pub fn in_ram(machine: &Machine, at: u64, base: u64, size: u64) -> impl Iterator<Item = Run> {
    let banks = machine.banks.iter().scan(0, |next, bank| {
        Some((core::mem::replace(next, *next + bank.size), bank))
    });
    banks.filter_map(move |(offset, bank)| {
        let start = base.max(bank.base);
        let end = base.saturating_add(size).min(bank.base + bank.size);
        (start < end).then(|| Run {
            virtual_address: at.wrapping_add(start - base),
            physical_address: start,
            offset: offset + (start - bank.base),
            size: end - start,
        })
    })
}

/// One tree of tables.
#[derive(Clone, Copy)]
struct Tree {
    root: u64,
    /// The first address that it translates.
    base: u64,
    /// The number of bits of an address that it translates.
    bits: u32,
    /// The number of those that lie within a page.
    page: u32,
}

/// The Arm ARM's VMSAv8-64, and the RISC-V privileged specification's Sv39, Sv48 and Sv57.
fn trees(machine: &Machine, registers: &Registers) -> [Option<Tree>; 2] {
    let [satp, sctlr, tcr, ttbr0, ttbr1] = core::array::from_fn(|at| registers[WORDS + at]);
    if machine.is_riscv != 0 {
        let tree = matches!(satp >> 60, 8..=10).then(|| Tree {
            root: satp << 20 >> 8,
            base: 0,
            bits: 39 + 9 * ((satp >> 60) as u32 - 8),
            page: 12,
        });
        return [tree, None];
    }
    let half = |ttbr: u64, control: u64, pages: [u32; 4], is_upper: bool| {
        let bits = 64 - (control as u32 & 0x3f).clamp(12, 39);
        (sctlr & 1 != 0 && control & 1 << 7 == 0).then_some(Tree {
            root: ttbr & 0xffff_ffff_fff8,
            base: if is_upper { u64::MAX << bits } else { 0 },
            bits,
            page: pages[(control >> 14 & 3) as usize],
        })
    };
    [
        half(ttbr1, tcr >> 16, [12, 14, 12, 16], true),
        half(ttbr0, tcr, [12, 16, 14, 12], false),
    ]
}

struct Walk<'a, 'b, E> {
    machine: &'a Machine,
    read: Read<'a, E>,
    found: &'b mut dyn FnMut(Run) -> Result<(), E>,
    reads: u32,
    /// The run that may yet grow.
    last: Option<Run>,
}

/// Gives `found` each run that a vCPU with these registers has mapped.
pub fn walk<E>(
    machine: &Machine,
    registers: &Registers,
    read: Read<E>,
    found: &mut dyn FnMut(Run) -> Result<(), E>,
) -> Result<(), E> {
    let mut walk = Walk {
        machine,
        read,
        found,
        reads: 0,
        last: None,
    };
    for tree in trees(machine, registers).into_iter().flatten() {
        walk.table(tree, tree)?;
    }
    walk.last.map_or(Ok(()), walk.found)
}

impl<E> Walk<'_, '_, E> {
    /// Follows the table at the root of `part`, which is `whole` or a subtree of it.
    fn table(&mut self, whole: Tree, part: Tree) -> Result<(), E> {
        let step = part.page - 3;
        let below = part.page + (part.bits - part.page - 1) / step * step;
        let count = 1usize << (part.bits - below);
        let mut entries = [0u64; PIECE];
        for first in (0..count).step_by(PIECE) {
            let entries = &mut entries[..PIECE.min(count)];
            let size = size_of_val(entries) as u64;
            let mut places = in_ram(self.machine, 0, part.root + 8 * first as u64, size);
            let Some(place) = places.find(|it| it.size == size && self.reads < MOST_READS) else {
                break;
            };
            self.reads += 1;
            (self.read)(place.offset, entries.as_mut_bytes())?;
            for (index, &entry) in (first as u64..).zip(&*entries).filter(|it| it.1 & 1 != 0) {
                let mut base = part.base + (index << below);
                let (root, is_leaf) = match self.machine.is_riscv != 0 {
                    true => {
                        base = ((base << (64 - whole.bits)) as i64 >> (64 - whole.bits)) as u64;
                        (entry << 10 >> 20 << 12, entry & 0xe != 0)
                    }
                    // At the last level, what would be a table is a page.
                    false => (
                        entry & 0xffff_ffff_f000,
                        (entry & 2 != 0) == (below == part.page),
                    ),
                };
                if is_leaf {
                    let runs = in_ram(self.machine, base, root >> below << below, 1 << below);
                    { runs }.try_for_each(|run| self.add(run))?;
                } else if below > part.page {
                    let bits = below;
                    self.table(
                        whole,
                        Tree {
                            root,
                            base,
                            bits,
                            ..part
                        },
                    )?;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, run: Run) -> Result<(), E> {
        let starts = |it: Run| [it.virtual_address, it.physical_address, it.offset];
        match &mut self.last {
            Some(last) if starts(*last).map(|it| it.wrapping_add(last.size)) == starts(run) => {
                last.size += run.size;
                Ok(())
            }
            last => last.replace(run).map_or(Ok(()), &mut *self.found),
        }
    }
}

//! Every encoding of a system register, and of a system instruction.

use core::fmt;

use septum_guest::mmio::Mmio;
use septum_guest::println;
use septum_guest::tree::Tree;

use crate::trial::{EL0, EL1H, SVC, Trial};

/// `op0`, `op1`, `CRn`, `CRm` and `op2`, packed as an instruction has them.
#[derive(Clone, Copy, PartialEq)]
struct Name(u32);

impl Name {
    fn with_op0(op0: u32) -> impl Iterator<Item = Self> {
        (op0 << 14..(op0 + 1) << 14).map(Self)
    }

    fn registers() -> impl Iterator<Item = Self> {
        Self::with_op0(2).chain(Self::with_op0(3))
    }

    fn fields(self) -> [u32; 5] {
        [(14, 3), (11, 7), (7, 15), (3, 15), (0, 7)].map(|(shift, mask)| self.0 >> shift & mask)
    }

    /// Whether it is left to the implementation. There are 2,048 such registers.
    fn is_vendors(self) -> bool {
        matches!(self.fields(), [_, _, 11 | 15, ..])
    }

    fn read(self, mode: u64) -> Trial {
        Trial::new(mode, &[]).run(&[0xd520_0000 | self.0 << 5, SVC])
    }

    fn write(self, mode: u64, value: u64) -> Trial {
        Trial::new(mode, &[value]).run(&[0xd500_0000 | self.0 << 5, SVC])
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [op0, op1, crn, crm, op2] = self.fields();
        write!(out, "s{op0}_{op1}_c{crn}_c{crm}_{op2}")
    }
}

/// Prints each that is not wholly undefined: the classes of the exceptions after a read and a write
/// at EL1, and after a read at EL0; and its value. The write puts back what was read. A vendor's
/// register is printed only if it is not zero.
pub fn sweep() {
    /// RAM that nothing uses, for the instructions that take an address.
    const SCRATCH: u64 = 0x4080_0000;
    for name in Name::with_op0(1).chain(Name::registers()) {
        let (read, is_instruction) = (name.read(EL1H), name.fields()[0] == 1);
        let value = read.x[0];
        let written = name.write(EL1H, if is_instruction { SCRATCH } else { value });
        let [read, written] = [read, written].map(|it| it.syndrome >> 26);
        if (read != 0 || written != 0) && (value != 0 || !name.is_vendors()) {
            let user = name.read(EL0).syndrome >> 26;
            println!("{name}, from {read:x} {written:x} {user:x}: {value:x}");
        }
    }
}

/// A GICv2's `CTLR`, `PMR`, `BPR`, `ABPR` and `APR0`.
fn cpu_interface(tree: Tree) -> impl Iterator<Item = Mmio> {
    let frame = (tree.find("arm,cortex-a15-gic")).and_then(|node| node.registers(1));
    (frame.into_iter()).flat_map(|frame| [0, 4, 8, 0x1c, 0xd0].map(|at| frame.at(at)))
}

/// Prints all that a life may have left behind.
pub fn state(tree: Tree) {
    let vectors = Trial::vectors().into_iter().fold(0, |all, it| all | it);
    println!("vectors, from the start: {vectors:x}");
    for name in Name::registers().filter(|it| !it.is_vendors()) {
        let read = name.read(EL1H);
        if read.is_complete() {
            println!("{name}, from the start: {:x}", read.x[0]);
        }
    }
    for (index, register) in cpu_interface(tree).enumerate() {
        println!("gicc{index}, from the start: {:x}", register.read(0));
    }
}

/// Sets every bit that it can, short of ending the program.
pub fn spoil(tree: Tree) {
    for name in Name::registers().filter(|it| !it.is_vendors()) {
        let value = match name.fields() {
            // `SCTLR_EL1` gets `UCI` and `UCT`.
            [3, 0, 1, 0, 0] => get!("sctlr_el1") | 1 << 26 | 1 << 15,
            // The vectors; and the registers that clear bits of the counters and of the claim tags.
            [3, 0, 12, 0, 0] | [3, 3, 9, 12, 2 | 3] | [3, 0, 9, 14, 2] | [2, 0, 7, 9, 6] => {
                continue;
            }
            // The OS lock starts closed.
            [2, 0, 1, 0, 4] => 0,
            _ => u64::MAX,
        };
        name.write(EL1H, value);
    }
    cpu_interface(tree).for_each(|register| register.write(0, u32::MAX));
}

/// Resets the machine, with every bit of the vector registers set.
pub fn reset() -> ! {
    let mut trial = Trial::new(EL1H, &[]);
    trial.v.fill(u128::MAX);
    trial.run(&[SVC]);
    septum_guest::power::reset()
}

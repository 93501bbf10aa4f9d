//! A vCPU's registers, by name.

use core::fmt;

use septum_protocols::operation::Registers;
use septum_protocols::sel4::context;
use septum_protocols::syndrome::SPSR_AARCH32;

/// In seL4's order.
const RISCV: [&str; 32] = [
    "pc", "ra", "sp", "gp", "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10",
    "s11", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "t0", "t1", "t2", "t3", "t4", "t5",
    "t6", "tp",
];
/// How many a line has.
const ROW: usize = 5;

/// A register's name, which may end in a number, and its value.
type Named = (&'static str, Option<usize>, u64);

/// Some of the registers that a programmer knows, each as `name=0x1f`.
pub struct Row<'a> {
    registers: &'a Registers,
    is_riscv: bool,
    first: usize,
}

/// The lines that give them all.
pub fn rows(registers: &Registers, is_riscv: bool) -> impl Iterator<Item = Row<'_>> {
    let row = move |first| Row {
        registers,
        is_riscv,
        first,
    };
    let all = (0..).step_by(ROW).map(row);
    all.take_while(|row| row.named(row.first).is_some())
}

impl Row<'_> {
    fn named(&self, index: usize) -> Option<Named> {
        let at = |position: usize| self.registers.get(position).copied();
        if self.is_riscv {
            return Some((RISCV.get(index)?, None, at(index)?));
        }
        let (status, x) = (at(context::SPSR)?, |n| at(usize::from(*context::X.get(n)?)));
        Some(match (status & SPSR_AARCH32 != 0, index) {
            (_, 0) => ("pc", None, at(context::PC)?),
            (false, 1) => ("pstate", None, status),
            // The lowest bit of the mode chooses between `SP_EL0` and `SP_EL1`.
            (false, 2) if status & 1 == 0 => ("sp", None, at(context::SP)?),
            (false, 2) => ("sp", None, at(context::WORDS)?),
            (false, _) => ("x", Some(index - 3), x(index - 3)?),
            (true, 1) => ("cpsr", None, status),
            (true, ..17) => (
                "r",
                Some(index - 2),
                x(banked(status, index - 2))? as u32 as u64,
            ),
            (true, _) => return None,
        })
    }
}

/// The register of AArch64 that holds one of r0 to r14, in a mode. See the Arm ARM, "Mapping of the
/// general-purpose registers between the Execution states".
fn banked(status: u64, register: usize) -> usize {
    match (status & 0x1f, register) {
        (0x11, 8..) => register + 16,
        (0x12, 13..) => 30 - register,
        (0x13, 13..) => 32 - register,
        (0x17, 13..) => 34 - register,
        (0x1b, 13..) => 36 - register,
        _ => register,
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (name, number, value) in (self.first..self.first + ROW).map_while(|at| self.named(at)) {
            write!(f, " {name}")?;
            number.map_or(Ok(()), |number| write!(f, "{number}"))?;
            write!(f, "={value:#x}")?;
        }
        Ok(())
    }
}

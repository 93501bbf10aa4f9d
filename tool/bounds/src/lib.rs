//! Bounds from the compiled programs: how deep a stack can grow, and how long a path can be.
//!
//! Each module uses only those before it: `decode`, `binary`, `values`, `routines`, `loops` and
//! `statements`, and then `stack` and `paths`. docs/bounds.md says what the results mean.

#![forbid(unsafe_code)]

mod binary;
mod decode;
mod loops;
mod paths;
mod routines;
mod stack;
mod statements;
mod values;

use std::collections::BTreeSet;

use anyhow::Result;
use binary::Binary;
use loops::Shapes;
use paths::{Paths, Start};
use routines::Routines;
use septum_protocols::{boot, riscv};
pub use statements::Scale;
use statements::{DELIVERY, KERNEL};

/// The distance between Arm's vectors. The first eight are for the kernel's own faults.
const VECTOR: u64 = 0x80;

/// The kernel, or a PD.
pub struct Program<'file> {
    binary: Binary<'file>,
    routines: Routines,
    shapes: Shapes,
    /// Where threads enter it, if it is the kernel.
    vectors: Vec<u64>,
}

/// The most instructions for which the kernel keeps interrupts masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Masked {
    /// From any entry, or from its own sleep.
    pub longest: u64,
    /// In a broker's call, other than a wait, that helps to pass a line on.
    pub call: u64,
    /// In that line's own entry, or in a wait on its way.
    pub line: u64,
}

impl<'file> Program<'file> {
    /// Reads an ELF file that has its symbols and its lines.
    pub fn read(file: &'file [u8]) -> Result<Self> {
        let binary = Binary::parse(file)?;
        let table = binary.symbol("vectors").into_iter();
        let table = table.flat_map(|first| (0..16).map(move |at| first + at * VECTOR));
        let all = Vec::from_iter(table.chain(binary.symbol("vector")));
        let routines = Routines::find(&binary, &[&all[..], &[binary.entry()]].concat())?;
        Ok(Self {
            shapes: Shapes::new(&routines),
            vectors: all[all.len() / 2..].to_vec(),
            binary,
            routines,
        })
    }

    /// In bytes.
    pub fn deepest_stack(&self) -> Result<u64> {
        stack::deepest(&self.binary, &self.routines)
    }

    /// For the kernel: the bytes of a core's stack that its compiled code has.
    pub fn kernel_stack(&self) -> u64 {
        match self.binary.symbol("vectors") {
            Some(_) => boot::CORE_STACK_SIZE,
            // RISC-V's vector keeps two words.
            None => riscv::image::CORE_STACK_SIZE - 16,
        }
    }

    /// For the kernel.
    pub fn masked(&self, scale: &Scale) -> Result<Masked> {
        let longest = |left_out| {
            let statements = KERNEL.without(left_out);
            let starts = self
                .vectors
                .iter()
                .flat_map(|&it| [(it, Start::Entry), (it, Start::Sleep)]);
            Paths::new(self, &statements, scale, 0).longest(starts)
        };
        Ok(Masked {
            longest: longest(&[])?,
            call: longest(statements::BESIDE_A_CALL)?,
            line: longest(statements::BESIDE_A_LINE)?,
        })
    }

    /// For a broker or a VMM: its longest wake-up that passes a line on, with the kernel's part in
    /// its system calls and in the wait that ends it.
    pub fn wake_up(&self, scale: &Scale, kernel: Masked) -> Result<u64> {
        let paths = Paths::new(self, &DELIVERY, scale, kernel.call);
        Ok(paths.longest([(self.binary.entry(), Start::Sleep)])? + kernel.line)
    }

    /// For the kernel: the functions that have a loop with no stated bound.
    pub fn unstated_loops(&self) -> BTreeSet<String> {
        let mut unstated = BTreeSet::new();
        for &entry in self.routines.all.keys() {
            let mut parts = Vec::from_iter(self.shapes.of(&self.binary, &self.routines, entry));
            while let Some(part) = parts.pop() {
                let Some(found) = &part.as_loop else { continue };
                if !found.is_retry && KERNEL.rounds(found.owner()).is_none() {
                    unstated.insert(found.owner().to_string());
                }
                parts.extend(&found.body);
            }
        }
        unstated
    }
}

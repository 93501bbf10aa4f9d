//! The PLIC, and a hart's own two interrupts as if they were two more of its sources.
//!
//! On a board that has [an APLIC](super::aia) instead, the methods that a GIC has too drive that.

use core::arch::asm;

use septum_protocols::riscv::aia::{CLRIENUM, SETIPNUM};

use super::start::{hart, this_cpu};
use super::{aia, sbi};
use crate::mmio::Mmio;
use crate::read_csr;
use crate::tree::Tree;

const PENDING: usize = 0x1000;
const ENABLES: usize = 0x2000;
const CONTEXTS: usize = 0x20_0000;
/// In a context's page, the threshold.
pub const THRESHOLD: usize = 0;
/// In a context's page, the register that claims and completes.
pub const CLAIM: usize = 4;

/// Lines from here on are the bits of `sip`.
const LOCAL: u32 = 1024;
/// The line of IPIs.
pub const SOFTWARE: u32 = LOCAL + 1;
/// The timer's line.
pub const TIMER: u32 = LOCAL + 5;
const EXTERNAL: u32 = LOCAL + 9;

/// Marks a [`Plic::context`] that is no PLIC's.
pub const APLIC: usize = 1 << (usize::BITS - 1);

/// A claimed interrupt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interrupt(pub u32);

impl Interrupt {
    /// Its source.
    pub fn line(self) -> u32 {
        self.0
    }
}

/// One hart's view of the PLIC.
#[derive(Clone, Copy)]
pub struct Plic {
    /// All of its registers.
    pub registers: Mmio,
    /// The number of the hart's S-mode context; or its index in an APLIC, plus [`APLIC`].
    pub context: usize,
}

fn bit(local: u32) -> usize {
    1 << (local - LOCAL)
}

fn let_through(local: u32, on: bool) {
    // SAFETY: `sie` only decides which interrupts are signalled.
    unsafe {
        match on {
            true => asm!("csrs sie, {}", in(reg) bit(local), options(nostack)),
            false => asm!("csrc sie, {}", in(reg) bit(local), options(nostack)),
        }
    }
}

impl Plic {
    /// Finds the PLIC and lets this hart's context through, with no priority masked.
    pub fn for_this_cpu(tree: Tree) -> Option<Self> {
        let plic = Self::of(tree, this_cpu())?;
        match plic.is_aplic() {
            true => aia::start(plic.registers),
            false => plic.page().write(THRESHOLD, 0),
        }
        let_through(EXTERNAL, true);
        Some(plic)
    }

    /// Finds core `cpu`'s view, and touches nothing.
    pub fn of(tree: Tree, cpu: usize) -> Option<Self> {
        let Some(node) = tree.find("sifive,plic-1.0.0") else {
            let (registers, index) = aia::find(tree, cpu)?;
            return Some(Self {
                registers,
                context: APLIC + index,
            });
        };
        let id = hart(cpu).try_into().ok();
        let core = tree.cores().find(|core| core.cell("reg", 0) == id)?;
        let parent = core.child("interrupt-controller")?.cell("phandle", 0)?;
        let cell = |index| node.cell("interrupts-extended", index);
        let context = (0..)
            .map_while(|context| cell(2 * context).zip(cell(2 * context + 1)))
            .position(|target| target == (parent, EXTERNAL - LOCAL))?;
        let registers = node.registers(0)?;
        Some(Self { registers, context })
    }

    /// What it is.
    pub fn name(self) -> &'static str {
        if self.is_aplic() {
            "RISC-V APLIC"
        } else {
            "PLIC"
        }
    }

    /// Whether it stands for an APLIC.
    pub fn is_aplic(self) -> bool {
        self.context >= APLIC
    }

    /// Does nothing: unlike a GIC, a PLIC is always on.
    pub fn distribute(self, _on: bool) {}

    /// The register of `source`'s priority.
    pub fn priority(self, source: u32) -> Mmio {
        self.registers.at(4 * source as usize)
    }

    /// The word that holds `source`'s pending bit.
    pub fn pending(self, source: u32) -> Mmio {
        self.registers.at(PENDING + source as usize / 32 * 4)
    }

    /// The word that holds `source`'s enable bit for this context.
    pub fn enables(self, source: u32) -> Mmio {
        self.registers
            .at(ENABLES + 0x80 * self.context + source as usize / 32 * 4)
    }

    /// This context's page.
    pub fn page(self) -> Mmio {
        self.registers.at(CONTEXTS + 0x1000 * self.context)
    }

    fn set_enabled(self, line: u32, on: bool) {
        if line == SOFTWARE && self.is_aplic() {
            aia::admit(aia::IPI, on);
        }
        if line >= LOCAL {
            return let_through(line, on);
        }
        let (word, shift) = (self.enables(line), line % 32);
        word.write(0, word.read(0) & !(1 << shift) | u32::from(on) << shift);
    }

    /// Enables `line` for this hart. As on a GIC, a lower `priority` is more urgent.
    pub fn enable(self, line: u32, priority: u8) {
        if self.is_aplic() && line < LOCAL {
            return aia::enable(self.registers, self.context - APLIC, line, priority);
        }
        self.set_enabled(line, true);
        // This comes last, since bare QEMU looks at what is pending only when a priority changes.
        if line < LOCAL {
            let level = 7 - u32::from(priority >> 5);
            self.priority(line).write(0, level.max(1));
        }
    }

    /// Disables `line` for this hart.
    pub fn disable(self, line: u32) {
        match self.is_aplic() && line < LOCAL {
            true => self.registers.write(CLRIENUM as usize, line),
            false => self.set_enabled(line, false),
        }
    }

    /// Sends an IPI, whose `line` is always [`SOFTWARE`], to each core whose bit is set in `cpus`.
    pub fn send(self, line: u32, mut cpus: u8) {
        assert_eq!(line, SOFTWARE, "no other line can be sent");
        while cpus != 0 {
            let cpu = cpus.trailing_zeros() as usize;
            if self.is_aplic() {
                super::publish();
                aia::file(cpu).write(0, aia::IPI);
            } else {
                sbi::send_ipi(1, hart(cpu)).expect("no such core");
            }
            cpus &= cpus - 1;
        }
    }

    /// Whether there is an interrupt to take.
    pub fn has_pending(self) -> bool {
        read_csr!("sip") & read_csr!("sie") != 0
    }

    /// Takes the timer's interrupt, or else an IPI, or else the most urgent source's.
    pub fn acknowledge(self) -> Option<Interrupt> {
        let pending = read_csr!("sip") & read_csr!("sie");
        let mut kinds = [TIMER, SOFTWARE, EXTERNAL].into_iter();
        let line = match kinds.find(|&kind| pending & bit(kind) != 0)? {
            EXTERNAL if self.is_aplic() => match aia::claim() {
                aia::IPI => SOFTWARE,
                identity => aia::source(identity),
            },
            EXTERNAL => self.page().read(CLAIM),
            local => {
                let_through(local, false);
                // SAFETY: this clears an IPI's bit. The timer's cannot be written.
                unsafe { asm!("csrc sip, {}", in(reg) bit(local), options(nostack)) };
                local
            }
        };
        (line != 0).then_some(Interrupt(line))
    }

    /// Lets a line come again.
    pub fn end(self, Interrupt(line): Interrupt) {
        match line {
            LOCAL.. => let_through(line, true),
            // A level that is still high sends no message unless it is asked to.
            _ if self.is_aplic() => self.registers.write(SETIPNUM as usize, line),
            _ => self.page().write(CLAIM, line),
        }
    }
}

//! A GICv2 (Arm IHI 0048) or GICv3 (Arm IHI 0069), whichever the device tree has.

use super::{read_register, write_register};
use crate::mmio::Mmio;
use crate::start::this_cpu;
use crate::tree::Tree;

const GICD_CTLR: usize = 0x000;
/// The priority registers: a byte for each line.
pub const IPRIORITYR: usize = 0x400;
/// GICv2's target registers: a byte for each line.
pub const GICD_ITARGETSR: usize = 0x800;
/// The configuration registers: two bits for each line.
pub const ICFGR: usize = 0xc00;
/// GICv2's register that sends SGIs.
pub const GICD_SGIR: usize = 0xf00;
/// GICv3's routing registers: 64 bits for each line.
pub const GICD_IROUTER: usize = 0x6000;

const GICD_CTLR_ENABLE_GRP1: u32 = 1 << 1;
const GICD_CTLR_ARE: u32 = 1 << 4;
const GICD_CTLR_RWP: u32 = 1 << 31;

const GICR_TYPER: usize = 0x08;
const GICR_WAKER: usize = 0x14;
const GICR_TYPER_LAST: u64 = 1 << 4;
const GICR_WAKER_CHILDREN_ASLEEP: u32 = 1 << 2;
const GICR_FRAME: usize = 0x1_0000;

const GICC_CTLR: usize = 0x00;
const GICC_PMR: usize = 0x04;
const GICC_BPR: usize = 0x08;
const GICC_IAR: usize = 0x0c;
const GICC_EOIR: usize = 0x10;
const GICC_RPR: usize = 0x14;
const GICC_HPPIR: usize = 0x18;
const GICC_DIR: usize = 0x1000;

/// The registers with one bit for each line, by their offset.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names are the manual's")]
pub enum Bits {
    Group = 0x080,
    SetEnable = 0x100,
    ClearEnable = 0x180,
    SetPending = 0x200,
    ClearPending = 0x280,
    SetActive = 0x300,
    ClearActive = 0x380,
}

/// An acknowledged interrupt, as the CPU interface gave it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interrupt(pub u32);

impl Interrupt {
    fn new(register: u32) -> Option<Self> {
        Some(Self(register)).filter(|interrupt| interrupt.line() < 1020)
    }

    /// Its INTID.
    pub fn line(self) -> u32 {
        self.0 & 0x3ff
    }
}

/// One core's view of the GIC.
#[derive(Clone, Copy)]
pub struct Gic {
    /// The distributor.
    pub distributor: Mmio,
    /// Where this core's SGIs and PPIs are configured.
    private: Mmio,
    /// GICv2's CPU interface. GICv3 has system registers instead.
    gicc: Option<Mmio>,
}

impl Gic {
    /// Finds the GIC and turns on this core's interface to it, with no priority masked.
    pub fn for_this_cpu(tree: Tree) -> Option<Self> {
        let gic = if let Some(node) = tree.find("arm,gic-v3") {
            let redistributor = Self::redistributor(node.registers(1)?)?;
            redistributor.write(GICR_WAKER, 0);
            while redistributor.read(GICR_WAKER) & GICR_WAKER_CHILDREN_ASLEEP != 0 {}
            write_register!("icc_sre_el1", 1);
            write_register!("icc_bpr1_el1", 0);
            write_register!("icc_igrpen1_el1", 1);
            Self {
                distributor: node.registers(0)?,
                private: redistributor.at(GICR_FRAME),
                gicc: None,
            }
        } else {
            let node = tree
                .find("arm,cortex-a15-gic")
                .or_else(|| tree.find("arm,gic-400"))?;
            let (distributor, gicc) = (node.registers(0)?, node.registers(1)?);
            // A frame of 128 KiB repeats each page 16 times. The two in the middle are neighbours.
            let gicc = gicc.at(if node.range(1)?.1 == 0x2_0000 {
                0xf000
            } else {
                0
            });
            gicc.write(GICC_BPR, 0);
            Self {
                distributor,
                private: distributor,
                gicc: Some(gicc),
            }
        };
        gic.mask_from(0xff);
        gic.split_deactivation(false);
        Some(gic)
    }

    fn redistributor(mut frames: Mmio) -> Option<Mmio> {
        loop {
            let typer = frames.read64(GICR_TYPER);
            if typer >> 32 == this_cpu() as u64 {
                return Some(frames);
            } else if typer & GICR_TYPER_LAST != 0 {
                return None;
            }
            frames = frames.at(2 * GICR_FRAME);
        }
    }

    /// The architecture's version: 2 or 3.
    pub fn version(self) -> u32 {
        if self.gicc.is_some() { 2 } else { 3 }
    }

    /// What it is.
    pub fn name(self) -> &'static str {
        if self.gicc.is_some() {
            "GICv2"
        } else {
            "GICv3"
        }
    }

    /// Turns the distributor on or off.
    pub fn distribute(self, on: bool) {
        let control = match self.gicc {
            Some(_) => on.into(),
            None if on => GICD_CTLR_ARE | GICD_CTLR_ENABLE_GRP1,
            None => GICD_CTLR_ARE,
        };
        self.distributor.write(GICD_CTLR, control);
        while self.distributor.read(GICD_CTLR) & GICD_CTLR_RWP != 0 {}
    }

    /// The block that holds `line`'s registers.
    pub fn block(self, line: u32) -> Mmio {
        if line < 32 {
            self.private
        } else {
            self.distributor
        }
    }

    /// The word of `bits` that holds `line`.
    pub fn word(self, bits: Bits, line: u32) -> Mmio {
        self.block(line).at(bits as usize + line as usize / 32 * 4)
    }

    /// Reads `line`'s bit.
    pub fn bit(self, bits: Bits, line: u32) -> bool {
        self.word(bits, line).read(0) >> (line % 32) & 1 != 0
    }

    /// Writes one to `line`'s bit of a set or clear register.
    pub fn strobe(self, bits: Bits, line: u32) {
        self.word(bits, line).write(0, 1 << (line % 32));
    }

    /// Sets `line`'s priority. Lower is more urgent.
    pub fn set_priority(self, line: u32, priority: u8) {
        self.block(line)
            .write8(IPRIORITYR + line as usize, priority);
    }

    /// Makes `line` edge-triggered or level-sensitive. It must be disabled.
    pub fn set_edge(self, line: u32, edge: bool) {
        let word = self.block(line).at(ICFGR + line as usize / 16 * 4);
        let shift = line % 16 * 2 + 1;
        word.write(0, word.read(0) & !(1 << shift) | u32::from(edge) << shift);
    }

    /// Sends the SPI `line` to core `cpu`.
    pub fn route(self, line: u32, cpu: usize) {
        let line = line as usize;
        match self.gicc {
            Some(_) => self.distributor.write8(GICD_ITARGETSR + line, 1 << cpu),
            None => self
                .distributor
                .write64(GICD_IROUTER + 8 * line, cpu as u64),
        }
    }

    /// Enables `line` as an IRQ of this core.
    pub fn enable(self, line: u32, priority: u8) {
        if self.gicc.is_none() {
            let group = self.word(Bits::Group, line);
            group.write(0, group.read(0) | 1 << (line % 32));
        }
        self.set_priority(line, priority);
        if line >= 32 {
            self.route(line, this_cpu());
        }
        self.strobe(Bits::SetEnable, line);
    }

    /// Disables `line`.
    pub fn disable(self, line: u32) {
        self.strobe(Bits::ClearEnable, line);
    }

    /// Sends the SGI `line` to each core whose bit is set in `cpus`.
    pub fn send(self, line: u32, cpus: u8) {
        match self.gicc {
            Some(_) => self
                .distributor
                .write(GICD_SGIR, u32::from(cpus) << 16 | line),
            None => write_register!("icc_sgi1r_el1", u64::from(line) << 24 | u64::from(cpus)),
        }
    }

    /// Sends the SGI `line` to every core but this one.
    pub fn broadcast(self, line: u32) {
        match self.gicc {
            Some(_) => self.distributor.write(GICD_SGIR, 1 << 24 | line),
            None => write_register!("icc_sgi1r_el1", 1 << 40 | u64::from(line) << 24),
        }
    }

    /// Holds back interrupts whose priority is `priority` or less urgent.
    pub fn mask_from(self, priority: u8) {
        match self.gicc {
            Some(gicc) => gicc.write(GICC_PMR, priority.into()),
            None => write_register!("icc_pmr_el1", priority.into()),
        }
    }

    /// Sets EOImode: whether [`end`](Self::end) leaves the interrupt active.
    pub fn split_deactivation(self, split: bool) {
        match self.gicc {
            Some(gicc) => gicc.write(GICC_CTLR, u32::from(split) << 9 | 1),
            None => write_register!("icc_ctlr_el1", u64::from(split) << 1),
        }
    }

    /// Takes the most urgent interrupt that may preempt this core.
    pub fn acknowledge(self) -> Option<Interrupt> {
        Interrupt::new(match self.gicc {
            Some(gicc) => gicc.read(GICC_IAR),
            None => read_register!("icc_iar1_el1") as u32,
        })
    }

    /// The most urgent pending interrupt, which stays pending.
    pub fn peek(self) -> Option<Interrupt> {
        Interrupt::new(match self.gicc {
            Some(gicc) => gicc.read(GICC_HPPIR),
            None => read_register!("icc_hppir1_el1") as u32,
        })
    }

    /// Whether there is an interrupt to take.
    pub fn has_pending(self) -> bool {
        self.peek().is_some()
    }

    /// The priority of the interrupt that this core is handling, or 0xff.
    pub fn running_priority(self) -> u8 {
        match self.gicc {
            Some(gicc) => gicc.read(GICC_RPR) as u8,
            None => read_register!("icc_rpr_el1") as u8,
        }
    }

    /// Ends the interrupt that was acknowledged last.
    pub fn end(self, interrupt: Interrupt) {
        match self.gicc {
            Some(gicc) => gicc.write(GICC_EOIR, interrupt.0),
            None => write_register!("icc_eoir1_el1", interrupt.0.into()),
        }
    }

    /// Deactivates an interrupt, when deactivation is split from its end.
    pub fn deactivate(self, interrupt: Interrupt) {
        match self.gicc {
            Some(gicc) => gicc.write(GICC_DIR, interrupt.0),
            None => write_register!("icc_dir_el1", interrupt.0.into()),
        }
    }
}

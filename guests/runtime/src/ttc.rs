//! The first counter of a Cadence triple timer counter (AMD UG1085, chapter 14).

use crate::mmio::Mmio;
use crate::tree::Tree;

const CLOCK_CONTROL: usize = 0x00;
const COUNTER_CONTROL: usize = 0x0c;
const INTERVAL: usize = 0x24;
const INTERRUPT: usize = 0x54;
const INTERRUPT_ENABLE: usize = 0x60;

/// Divides the clock by 2 to the power of 16, so that a second fits QEMU's 16-bit counter.
const PRESCALE_16: u32 = 0x1f;
/// Interval mode, from zero, with the output pin off.
const RESTART_IN_INTERVALS: u32 = 0x32;

/// A counter that interrupts once a second.
#[derive(Clone, Copy)]
pub struct Ttc {
    registers: Mmio,
    /// Its interrupt. The line is high from the end of an interval until [`Self::acknowledge`].
    pub line: u32,
}

impl Ttc {
    /// Starts the tree's first.
    pub fn start(tree: Tree) -> Option<Self> {
        let node = tree.find("cdns,ttc")?;
        let phandle = node.cell("clocks", 0)?;
        let mut clocks = tree.nodes();
        let clock = clocks.find(|clock| clock.cell("phandle", 0) == Some(phandle))?;
        let (registers, line) = (node.registers(0)?, node.line()?);
        registers.write(CLOCK_CONTROL, PRESCALE_16);
        registers.write(INTERVAL, clock.cell("clock-frequency", 0)? >> 16);
        registers.write(COUNTER_CONTROL, RESTART_IN_INTERVALS);
        registers.read(INTERRUPT);
        registers.write(INTERRUPT_ENABLE, 1);
        Some(Self { registers, line })
    }

    /// Lowers the line.
    pub fn acknowledge(self) {
        self.registers.read(INTERRUPT);
    }
}

//! The first counter of a Cadence triple timer counter (AMD UG1085, chapter 14).

use crate::mmio::Mmio;
use crate::tree::Tree;

const CLOCK_CONTROL: usize = 0x00;
const COUNTER_CONTROL: usize = 0x0c;
const INTERVAL: usize = 0x24;
const INTERRUPT: usize = 0x54;
const INTERRUPT_ENABLE: usize = 0x60;

/// Divides the clock by 2 to the power of 11, so that a second fits QEMU's 16-bit counter.
const PRESCALE_11: u32 = 10 << 1 | 1;
/// 1.02 s at the ZCU102's 100 MHz, and exactly 768 ms at QEMU's 133 MHz. While QEMU counts
/// instructions, it never reaches the end of an interval that it has had to round.
const TICKS: u32 = 49_875;
/// Interval mode, from zero, with the output pin off.
const RESTART_IN_INTERVALS: u32 = 0x32;

/// A counter that interrupts about once a second.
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
        let (registers, line) = (node.registers(0)?, node.line()?);
        registers.write(CLOCK_CONTROL, PRESCALE_11);
        registers.write(INTERVAL, TICKS - 1);
        let ttc = Self { registers, line };
        registers.write(INTERRUPT_ENABLE, 1);
        ttc.acknowledge();
        Some(ttc)
    }

    /// Lowers the line, and starts the next interval.
    pub fn acknowledge(self) {
        self.registers.read(INTERRUPT);
        self.registers.write(COUNTER_CONTROL, RESTART_IN_INTERVALS);
    }
}

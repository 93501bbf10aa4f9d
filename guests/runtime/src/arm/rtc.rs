//! The PL031 real-time clock, which counts seconds.

use crate::mmio::Mmio;
use crate::tree::Tree;

const RTCDR: usize = 0x00;
const RTCMR: usize = 0x04;
const RTCCR: usize = 0x0c;
const RTCIMSC: usize = 0x10;
const RTCRIS: usize = 0x14;
const RTCICR: usize = 0x1c;

/// A PL031.
#[derive(Clone, Copy)]
pub struct Rtc {
    registers: Mmio,
    /// Its INTID. The line is high while the alarm has gone off and is let through.
    pub line: u32,
}

impl Rtc {
    /// Starts the tree's first PL031.
    pub fn find(tree: Tree) -> Option<Self> {
        let node = tree.find("arm,pl031")?;
        let (registers, line) = (node.registers(0)?, node.line()?);
        registers.write(RTCCR, 1);
        Some(Self { registers, line })
    }

    /// Clears the alarm, and sets it for `seconds` from now.
    pub fn set_alarm(self, seconds: u32) {
        self.registers.write(RTCICR, 1);
        let now = self.registers.read(RTCDR);
        self.registers.write(RTCMR, now.wrapping_add(seconds));
    }

    /// Whether the alarm has gone off.
    pub fn has_gone_off(self) -> bool {
        self.registers.read(RTCRIS) & 1 != 0
    }

    /// Lets the alarm through to the line, or holds it back.
    pub fn let_through(self, on: bool) {
        self.registers.write(RTCIMSC, on.into());
    }
}

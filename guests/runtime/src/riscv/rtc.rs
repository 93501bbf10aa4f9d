//! The Goldfish real-time clock, which counts nanoseconds.

use crate::mmio::Mmio;
use crate::tree::Tree;

const TIME_LOW: usize = 0x00;
const TIME_HIGH: usize = 0x04;
const ALARM_LOW: usize = 0x08;
const ALARM_HIGH: usize = 0x0c;
const IRQ_ENABLED: usize = 0x10;
const ALARM_STATUS: usize = 0x18;
const CLEAR_INTERRUPT: usize = 0x1c;

/// A Goldfish RTC.
#[derive(Clone, Copy)]
pub struct Rtc {
    registers: Mmio,
    /// Its source. The line is high while the alarm has gone off and is let through.
    pub line: u32,
}

impl Rtc {
    /// The tree's first.
    pub fn find(tree: Tree) -> Option<Self> {
        let node = tree.find("google,goldfish-rtc")?;
        let (registers, line) = (node.registers(0)?, node.line()?);
        Some(Self { registers, line })
    }

    /// Clears the alarm, and sets it for `seconds` from now.
    pub fn set_alarm(self, seconds: u32) {
        self.registers.write(CLEAR_INTERRUPT, 1);
        // Reading the low half latches the high one, and writing it sets the alarm.
        let [low, high] = [TIME_LOW, TIME_HIGH].map(|half| u64::from(self.registers.read(half)));
        let due = (high << 32 | low) + u64::from(seconds) * 1_000_000_000;
        self.registers.write(ALARM_HIGH, (due >> 32) as u32);
        self.registers.write(ALARM_LOW, due as u32);
    }

    /// Whether the alarm, which has been set, has gone off.
    pub fn has_gone_off(self) -> bool {
        self.registers.read(ALARM_STATUS) == 0
    }

    /// Lets the alarm through to the line, or holds it back.
    pub fn let_through(self, on: bool) {
        self.registers.write(IRQ_ENABLED, on.into());
    }
}

//! A doorbell on Arm: a PL061 GPIO block (Arm DDI 0190) with one input and one output.

use septum_protocols::doorbell::Wanted;

/// The offsets below this are `GPIODATA`, which reads as 0.
pub const DATA_END: u64 = 0x400;
const DIR: u64 = 0x400;
pub const IE: u64 = 0x410;
const RIS: u64 = 0x414;
pub const MIS: u64 = 0x418;
pub const IC: u64 = 0x41c;
const ID: u64 = 0xfe0;
const ID_BYTES: [u8; 8] = [0x61, 0x10, 0x04, 0x00, 0x0d, 0xf0, 0x05, 0xb1];

/// The input that has an edge when another member rings.
const RUNG: u8 = 1 << 0;
/// The output that rings the others.
pub const RING: u8 = 1 << 1;

/// Whether a store to `GPIODATA` rings the other members. The offset selects the bits that change.
pub fn rings(offset: u64, value: u64) -> bool {
    (offset >> 2) & value & u64::from(RING) != 0
}

/// The registers after `GPIODATA`.
#[derive(Clone, Copy, Debug)]
pub struct Pl061 {
    direction: u8,
    enabled: u8,
    rung: u8,
}

impl Default for Pl061 {
    /// Unlike a real PL061 it interrupts from the start, so a simple guest needs no driver.
    fn default() -> Self {
        Self {
            direction: RING,
            enabled: RUNG,
            rung: 0,
        }
    }
}

impl Pl061 {
    /// Takes a ring, and says whether it interrupts.
    pub fn hear(&mut self) -> bool {
        self.rung = RUNG;
        self.enabled & RUNG != 0
    }

    /// Which rings matter, given those that its line wants.
    pub fn wanted(&self, by_line: Wanted) -> Wanted {
        match self.enabled & RUNG {
            0 => Wanted::Nothing,
            _ => by_line,
        }
    }

    /// The guest's load.
    pub fn read(&self, offset: u64) -> u8 {
        match offset {
            DIR => self.direction,
            IE => self.enabled,
            RIS => self.rung,
            MIS => self.rung & self.enabled,
            ID.. => *ID_BYTES.get((offset - ID) as usize / 4).unwrap_or(&0),
            _ => 0,
        }
    }

    /// The guest's store. Says whether it lets an earlier ring interrupt.
    pub fn write(&mut self, offset: u64, value: u8) -> bool {
        let was_enabled = self.enabled;
        match offset {
            DIR => self.direction = value,
            IE => self.enabled = value,
            IC => self.rung &= !value,
            _ => {}
        }
        self.rung & self.enabled & !was_enabled != 0
    }
}

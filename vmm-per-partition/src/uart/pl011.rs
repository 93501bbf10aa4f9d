//! A PL011 (Arm DDI 0183).

use super::Wire;

const DR: u64 = 0x00;
const FR: u64 = 0x18;
/// From `ILPR` to `IMSC`, registers hold what was written.
const ILPR: u64 = 0x20;
const IMSC: u64 = 0x38;
const RIS: u64 = 0x3c;
const MIS: u64 = 0x40;
const ICR: u64 = 0x44;
const ID: u64 = 0xfe0;
const ID_BYTES: [u8; 8] = [0x11, 0x10, 0x14, 0x00, 0x0d, 0xf0, 0x05, 0xb1];
/// Those registers at power-on.
const SETTINGS: [u32; 7] = [0, 0, 0, 0, 0x300, 0x12, 0];

const FR_RXFE: u32 = 1 << 4;
const FR_TXFE: u32 = 1 << 7;
const RX_INTERRUPT: u32 = 1 << 4;
const TX_INTERRUPT: u32 = 1 << 5;

#[derive(Debug)]
pub struct Pl011 {
    settings: [u32; 7],
    /// Set by each byte sent, until the guest clears it.
    transmitted: bool,
}

fn setting(offset: u64) -> usize {
    (offset - ILPR) as usize / 4
}

impl Pl011 {
    pub fn new() -> Self {
        Self {
            settings: SETTINGS,
            transmitted: false,
        }
    }

    fn raw_interrupts(&self, wire: &Wire) -> u32 {
        u32::from(wire.has_input()) * RX_INTERRUPT + u32::from(self.transmitted) * TX_INTERRUPT
    }

    pub fn is_interrupting(&self, wire: &Wire) -> bool {
        self.raw_interrupts(wire) & self.settings[setting(IMSC)] != 0
    }

    pub fn read(&mut self, wire: &mut Wire, offset: u64) -> u32 {
        match offset {
            DR => wire.receive().into(),
            FR if wire.has_input() => FR_TXFE,
            FR => FR_TXFE | FR_RXFE,
            ILPR..=IMSC => self.settings[setting(offset)],
            RIS => self.raw_interrupts(wire),
            MIS => self.raw_interrupts(wire) & self.settings[setting(IMSC)],
            ID..0x1000 => ID_BYTES[(offset - ID) as usize / 4].into(),
            _ => 0,
        }
    }

    pub fn write(&mut self, wire: &mut Wire, offset: u64, value: u32) -> bool {
        match offset {
            DR if !wire.transmit(value as u8) => return false,
            DR => self.transmitted = true,
            ILPR..=IMSC => self.settings[setting(offset)] = value & 0xffff,
            ICR if value & TX_INTERRUPT != 0 => self.transmitted = false,
            _ => {}
        }
        true
    }
}

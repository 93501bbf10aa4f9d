//! A Cadence UART (AMD UG1085, chapter 21). Input interrupts at once, whatever the trigger level.

use super::Wire;

const CONTROL: u64 = 0x00;
const MODE: u64 = 0x04;
const INTRPT_EN: u64 = 0x08;
const INTRPT_DIS: u64 = 0x0c;
const INTRPT_MASK: u64 = 0x10;
const CHNL_INT_STS: u64 = 0x14;
const MODEM_STS: u64 = 0x28;
const CHANNEL_STS: u64 = 0x2c;
const FIFO: u64 = 0x30;
const TX_FIFO_TRIGGER_LEVEL: u64 = 0x44;
/// The registers up to that one, at power-on. Those not named here hold what was written.
const SETTINGS: [u32; 18] = [
    0x128, 0, 0, 0, 0, 0, 0x28b, 0, 0x20, 0, 0, 0, 0, 0xf, 0, 0, 0, 0x20,
];

/// `RXRES`, `TXRES` and `RSTTO` clear themselves.
const CONTROL_KEPT: u32 = 0x1bc;
const MODEM_DCD_DSR_CTS: u32 = 0xb0;
const ALL_INTERRUPTS: u32 = 0x3fff;
// The same bits in the channel's status and in its interrupts.
const RTRIG: u32 = 1 << 0;
const REMPTY: u32 = 1 << 1;
const TEMPTY: u32 = 1 << 3;

#[derive(Debug)]
pub struct Cadence {
    settings: [u32; 18],
    mask: u32,
    /// Set by each byte sent, until the guest clears it.
    transmitted: bool,
}

impl Cadence {
    pub fn new() -> Self {
        Self {
            settings: SETTINGS,
            mask: 0,
            transmitted: false,
        }
    }

    fn interrupts(&self, wire: &Wire) -> u32 {
        u32::from(wire.has_input()) * RTRIG + u32::from(self.transmitted) * TEMPTY
    }

    pub fn is_interrupting(&self, wire: &Wire) -> bool {
        self.interrupts(wire) & self.mask != 0
    }

    pub fn read(&mut self, wire: &mut Wire, offset: u64) -> u32 {
        match offset {
            INTRPT_MASK => self.mask,
            CHNL_INT_STS => self.interrupts(wire),
            MODEM_STS => MODEM_DCD_DSR_CTS,
            CHANNEL_STS if wire.has_input() => TEMPTY | RTRIG,
            CHANNEL_STS => TEMPTY | REMPTY,
            FIFO => wire.receive().into(),
            ..=TX_FIFO_TRIGGER_LEVEL => self.settings[offset as usize / 4],
            _ => 0,
        }
    }

    pub fn write(&mut self, wire: &mut Wire, offset: u64, value: u32) -> bool {
        match offset {
            CONTROL => self.settings[0] = value & CONTROL_KEPT,
            INTRPT_EN => self.mask |= value & ALL_INTERRUPTS,
            INTRPT_DIS => self.mask &= !value,
            CHNL_INT_STS => self.transmitted &= value & TEMPTY == 0,
            FIFO if !wire.transmit(value as u8) => return false,
            FIFO => self.transmitted = true,
            MODE..=TX_FIFO_TRIGGER_LEVEL => self.settings[offset as usize / 4] = value & 0xffff,
            _ => {}
        }
        true
    }
}

//! A 16550A (TI PC16550D), without its loopback mode.

use super::Wire;

// Registers by their numbers.
const DATA: u64 = 0;
const IER: u64 = 1;
const IIR_FCR: u64 = 2;
const LCR: u64 = 3;
const MCR: u64 = 4;
const LSR: u64 = 5;
const MSR: u64 = 6;
const SCR: u64 = 7;

const IER_ERBFI: u8 = 1 << 0;
const IER_ETBEI: u8 = 1 << 1;
const IIR_NONE: u8 = 1;
const IIR_THR_EMPTY: u8 = 2;
const IIR_DATA: u8 = 4;
const IIR_FIFOS_ENABLED: u8 = 0xc0;
const LCR_DLAB: u8 = 1 << 7;
const LSR_THRE_TEMT: u8 = 0x60;
const MSR_DCD_DSR_CTS: u8 = 0xb0;

#[derive(Debug)]
pub struct Ns16550 {
    /// The distance between registers.
    stride: u64,
    /// What was last written to each register.
    written: [u8; 8],
    divisor: [u8; 2],
    /// Set when the holding register empties, until `IIR` has reported it.
    emptied: bool,
}

impl Ns16550 {
    pub fn new(stride: u64) -> Self {
        Self {
            stride,
            written: [0; 8],
            divisor: [0; 2],
            emptied: false,
        }
    }

    fn has(&self, register: u64, bit: u8) -> bool {
        self.written[register as usize] & bit != 0
    }

    fn cause(&self, wire: &Wire) -> u8 {
        if self.has(IER, IER_ERBFI) && wire.has_input() {
            IIR_DATA
        } else if self.has(IER, IER_ETBEI) && self.emptied {
            IIR_THR_EMPTY
        } else {
            IIR_NONE
        }
    }

    pub fn is_interrupting(&self, wire: &Wire) -> bool {
        self.cause(wire) != IIR_NONE
    }

    pub fn read(&mut self, wire: &mut Wire, offset: u64) -> u32 {
        u32::from(match offset / self.stride {
            half @ (DATA | IER) if self.has(LCR, LCR_DLAB) => self.divisor[half as usize],
            DATA => wire.receive(),
            IIR_FCR => {
                let cause = self.cause(wire);
                self.emptied &= cause != IIR_THR_EMPTY;
                cause | (u8::from(self.has(IIR_FCR, 1)) * IIR_FIFOS_ENABLED)
            }
            LSR => LSR_THRE_TEMT | u8::from(wire.has_input()),
            MSR => MSR_DCD_DSR_CTS,
            register @ (IER | LCR | MCR | SCR) => self.written[register as usize],
            _ => 0,
        })
    }

    pub fn write(&mut self, wire: &mut Wire, offset: u64, value: u32) -> bool {
        let value = value as u8;
        match offset / self.stride {
            half @ (DATA | IER) if self.has(LCR, LCR_DLAB) => self.divisor[half as usize] = value,
            DATA if !wire.transmit(value) => return false,
            DATA => self.emptied = true,
            IER => {
                self.emptied |= !self.has(IER, IER_ETBEI);
                self.written[IER as usize] = value & 0xf;
            }
            register @ ..=SCR => self.written[register as usize] = value,
            _ => {}
        }
        true
    }
}

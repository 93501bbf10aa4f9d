//! The UARTs of Septum's boards.

use crate::mmio::Mmio;
use crate::tree::Node;

mod pl011 {
    pub const DR: usize = 0x00;
    pub const FR: usize = 0x18;
    pub const CR: usize = 0x30;
    pub const IMSC: usize = 0x38;
    pub const FR_RXFE: u32 = 1 << 4;
    pub const FR_TXFF: u32 = 1 << 5;
    pub const CR_UARTEN_TXE_RXE: u32 = 0x301;
    pub const IMSC_RXIM_RTIM: u32 = 0x50;
}

mod cadence {
    pub const CONTROL: usize = 0x00;
    pub const INTRPT_EN: usize = 0x08;
    pub const INT_STS: usize = 0x14;
    pub const RX_TRIGGER: usize = 0x20;
    pub const STATUS: usize = 0x2c;
    pub const FIFO: usize = 0x30;
    pub const RXEN_TXEN: u32 = 0x14;
    pub const RTRIG: u32 = 1 << 0;
    pub const REMPTY: u32 = 1 << 1;
    pub const TFUL: u32 = 1 << 4;
}

/// Register numbers, not offsets.
pub mod ns16550 {
    /// The receiver's buffer and the transmitter's.
    pub const DATA: usize = 0;
    /// The interrupt enables.
    pub const IER: usize = 1;
    /// The line's status.
    pub const LSR: usize = 5;
    /// In `IER` and `LSR`: a byte has come.
    pub const RECEIVED: u32 = 1 << 0;
    /// In `IER`: interrupt while the transmitter has room.
    pub const IER_ETBEI: u32 = 1 << 1;
    /// In `LSR`: the transmitter has room.
    pub const LSR_THRE: u32 = 1 << 5;
}

#[derive(Clone, Copy)]
enum Kind {
    Pl011,
    Cadence,
    Ns16550 { wide: bool },
}

/// A UART.
#[derive(Clone, Copy)]
pub struct Uart {
    kind: Kind,
    registers: Mmio,
    /// Its line, if it has one.
    pub line: Option<u32>,
}

impl Uart {
    /// The UART that `node` describes, if it is enabled and of a known kind.
    pub fn new(node: Node) -> Option<Self> {
        let kind = if node.is("arm,pl011") {
            Kind::Pl011
        } else if node.is("cdns,uart-r1p12") || node.is("xlnx,xuartps") {
            Kind::Cadence
        } else if node.is("ns16550a") {
            let wide = node.cell("reg-shift", 0) == Some(2);
            Kind::Ns16550 { wide }
        } else {
            return None;
        };
        Some(Self {
            kind,
            registers: node.registers(0)?,
            line: node.line(),
        })
    }

    /// Reads a register: a 16550's by its number, and another's by its offset.
    pub fn read(self, register: usize) -> u32 {
        match self.kind {
            Kind::Ns16550 { wide: false } => self.registers.read8(register).into(),
            Kind::Ns16550 { wide: true } => self.registers.read(4 * register),
            _ => self.registers.read(register),
        }
    }

    /// Writes one.
    pub fn write(self, register: usize, value: u32) {
        match self.kind {
            Kind::Ns16550 { wide: false } => self.registers.write8(register, value as u8),
            Kind::Ns16550 { wide: true } => self.registers.write(4 * register, value),
            _ => self.registers.write(register, value),
        }
    }

    /// Turns it on, at whatever rate it has.
    pub fn start(self) {
        match self.kind {
            Kind::Pl011 => self.write(pl011::CR, pl011::CR_UARTEN_TXE_RXE),
            Kind::Cadence => self.write(cadence::CONTROL, cadence::RXEN_TXEN),
            Kind::Ns16550 { .. } => {}
        }
    }

    /// The next byte, if one is waiting.
    pub fn get(self) -> Option<u8> {
        let (waiting, data) = match self.kind {
            Kind::Pl011 => (self.read(pl011::FR) & pl011::FR_RXFE == 0, pl011::DR),
            Kind::Cadence => (
                self.read(cadence::STATUS) & cadence::REMPTY == 0,
                cadence::FIFO,
            ),
            Kind::Ns16550 { .. } => (
                self.read(ns16550::LSR) & ns16550::RECEIVED != 0,
                ns16550::DATA,
            ),
        };
        let byte = waiting.then(|| self.read(data) as u8);
        if let Kind::Cadence = self.kind {
            // The flag is sticky, and comes back while there is more.
            self.write(cadence::INT_STS, cadence::RTRIG);
        }
        byte
    }

    /// Sends a byte, once there is room.
    pub fn put(self, byte: u8) {
        let (status, bit, full, data) = match self.kind {
            Kind::Pl011 => (pl011::FR, pl011::FR_TXFF, true, pl011::DR),
            Kind::Cadence => (cadence::STATUS, cadence::TFUL, true, cadence::FIFO),
            Kind::Ns16550 { .. } => (ns16550::LSR, ns16550::LSR_THRE, false, ns16550::DATA),
        };
        while (self.read(status) & bit != 0) == full {}
        self.write(data, byte.into());
    }

    /// Has it hold its line high while bytes are waiting.
    pub fn interrupt_on_input(self) {
        match self.kind {
            Kind::Pl011 => self.write(pl011::IMSC, pl011::IMSC_RXIM_RTIM),
            Kind::Cadence => {
                self.write(cadence::RX_TRIGGER, 1);
                self.write(cadence::INTRPT_EN, cadence::RTRIG);
            }
            Kind::Ns16550 { .. } => self.write(ns16550::IER, ns16550::RECEIVED),
        }
    }
}

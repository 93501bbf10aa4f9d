//! The kinds of UART that guests are shown, and what it takes to move a byte through each.

/// A kind of UART. Tables hold it as its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Arm's PL011 (Arm DDI 0183).
    Pl011,
    /// Cadence's, in Zynq chips (AMD UG1085, chapter 21).
    Cadence,
    /// A 16550 with byte registers.
    Ns16550,
    /// A 16550 whose registers are four bytes wide and apart.
    Ns16550Wide,
}

/// The two registers that a polling driver uses.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The width of a register in bytes: 1 or 4.
    pub width: u64,
    /// The offset of the register that sends and receives.
    pub data: u64,
    /// The offset of the status register.
    pub status: u64,
    /// The status bits that say yes by being clear.
    pub inverted: u32,
    /// The status bit for room to send a byte.
    pub can_send: u32,
    /// The status bit for a byte received.
    pub has_input: u32,
    /// The status bits for an idle transmitter.
    pub idle: u32,
}

impl Layout {
    /// Whether `status` says yes to all of `bits`.
    pub fn says(&self, status: u32, bits: u32) -> bool {
        (status ^ self.inverted) & bits == bits
    }
}

impl Kind {
    /// The kind with this number, if there is one.
    pub fn from_number(number: u64) -> Option<Self> {
        let all = [Self::Pl011, Self::Cadence, Self::Ns16550, Self::Ns16550Wide];
        all.get(number as usize).copied()
    }

    /// The same, but takes any other number for a PL011.
    pub fn from_code(code: u64) -> Self {
        Self::from_number(code).unwrap_or(Self::Pl011)
    }

    /// The offset and value of a 32-bit write that switches its transmitter on, where QEMU starts
    /// with that off. It does no harm after a boot loader.
    pub fn wake_up(self) -> Option<(u64, u32)> {
        // The control register: STPBRK, TXEN and RXEN.
        (self == Self::Cadence).then_some((0, 0x114))
    }

    /// Where its registers are.
    pub fn layout(self) -> Layout {
        // In order: TXFF, RXFE and BUSY; TFUL, REMPTY, and TEMPTY with TACTIVE; THRE, DR and TEMT.
        let (width, data, status, inverted, can_send, has_input, idle) = match self {
            Self::Pl011 => (4, 0, 0x18, 0x38, 0x20, 0x10, 0x08),
            Self::Cadence => (4, 0x30, 0x2c, 0x812, 0x10, 0x02, 0x808),
            Self::Ns16550 => (1, 0, 5, 0, 0x20, 0x01, 0x40),
            Self::Ns16550Wide => (4, 0, 5 * 4, 0, 0x20, 0x01, 0x40),
        };
        Layout {
            width,
            data,
            status,
            inverted,
            can_send,
            has_input,
            idle,
        }
    }
}

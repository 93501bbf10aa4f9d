//! A real UART as data, so that one driver serves every kind. Offsets count from its first register.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The most writes that [`Port::start`] has.
pub const MAX_START: usize = 6;

/// How to move bytes through a UART whose speed and format are set.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Port {
    /// The width of a register in bytes: 1 or 4. With 0 there is no UART.
    pub width: u32,
    /// The register that sends.
    pub send: u32,
    /// The register that receives, in its low byte.
    pub receive: u32,
    /// There is room to send a byte.
    pub room: Condition,
    /// A byte has come. If this looks at [`Self::receive`], one read gives both.
    pub input: Condition,
    /// The last byte has left.
    pub idle: Condition,
    /// Switches the transmitter on, and does no harm after a boot loader.
    pub switch_on: Write,
    /// Then makes input interrupt, and nothing else.
    pub start: [Write; MAX_START],
    /// Clears that interrupt, before each look for input.
    pub acknowledge: Write,
}

/// A question about one register.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Condition {
    /// The register.
    pub offset: u32,
    /// One of these bits must be set, if there are any.
    pub set: u32,
    /// All of these must be clear.
    pub clear: u32,
}

impl Condition {
    /// Whether it holds of a value of the register.
    pub fn holds(self, value: u32) -> bool {
        (self.set == 0 || value & self.set != 0) && value & self.clear == 0
    }
}

/// A write to one register, or with all zeros none.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Write {
    /// The register.
    pub offset: u32,
    /// The bits that are set.
    pub value: u32,
    /// The bits that stay as they are. With none, the register is not read.
    pub keep: u32,
}

impl Write {
    /// The register's new value, if there is a write to make.
    pub fn apply(self, read: impl FnOnce(u32) -> u32) -> Option<u32> {
        let old = if self.keep == 0 { 0 } else { read(self.offset) };
        (self != Self::default()).then_some(old & self.keep | self.value)
    }
}

//! What the monitor knows of the RISC-V Supervisor Binary Interface, version 3.0.

#![allow(missing_docs, reason = "the names are the specification's")]

pub use septum_protocols::riscv::sbi::*;

use crate::hart::Hart;

pub const SUSP: u64 = 0x5355_5350;
pub const CPPC: u64 = 0x4350_5043;
pub const FWFT: u64 = 0x4657_4654;
pub const NACL: u64 = septum_protocols::riscv::cove::nacl::EXTENSION;
pub const STA: u64 = 0x53_5441;
pub const SSE: u64 = 0x53_5345;
pub const DBTR: u64 = 0x4442_5452;
pub const MPXY: u64 = 0x4d50_5859;
pub const PROBE_EXTENSION: u64 = 3;

/// The number of a0.
pub const A0: usize = 10;

/// A call, as the registers hold it.
#[derive(Clone, Copy)]
pub struct Call {
    pub extension: u64,
    pub function: u64,
    pub arguments: [u64; 6],
}

impl Call {
    #[inline]
    pub fn of(hart: &Hart) -> Self {
        let x = &hart.context.registers.x;
        Self {
            extension: x[A0 + 7],
            function: x[A0 + 6],
            arguments: core::array::from_fn(|index| x[A0 + index]),
        }
    }

    /// Puts it in a hart's registers.
    pub fn load(self, hart: &mut Hart) {
        let x = &mut hart.context.registers.x;
        x[A0..A0 + 6].copy_from_slice(&self.arguments);
        (x[A0 + 6], x[A0 + 7]) = (self.function, self.extension);
    }

    /// A legacy call has no function number, and returns nothing in a1.
    #[inline]
    pub fn is_legacy(&self) -> bool {
        self.extension < BASE
    }

    /// Whether Septum answers it, and not the firmware: the hot calls and their legacy forms, and
    /// what acts on the partition as a whole or passes a buffer.
    #[inline]
    pub fn is_septums(&self, has_counters: bool) -> bool {
        let extension = match (self.extension, self.function) {
            (BASE, PROBE_EXTENSION) => self.arguments[0],
            (BASE, _) => return false,
            (extension, _) => extension,
        };
        matches!(
            extension,
            0 | 3..=8 | TIME | IPI | RFENCE | SRST | DBCN | SEPTUM
        ) || extension == PMU && has_counters
    }

    /// The guest's memory that Septum would use for it: its address and size, and whether it writes.
    pub fn buffer(&self) -> Option<(u64, u64, bool)> {
        let [a0, a1, ..] = self.arguments;
        match (self.extension, self.function) {
            (DBCN, CONSOLE_WRITE | CONSOLE_READ) => Some((a1, a0, self.function == CONSOLE_READ)),
            (SEPTUM, _) => Some((a0, a1, true)),
            _ => None,
        }
    }

    /// How many argument registers it takes, if that is known.
    #[inline(always)]
    pub fn argument_count(&self) -> Option<usize> {
        let by_function: &[u8] = match self.extension {
            BASE => &[0, 0, 0, 1, 0, 0, 0],
            TIME => &[1],
            IPI | SRST => &[2],
            RFENCE => &[2, 4, 5, 5, 4, 5, 4],
            HSM => &[3, 0, 1, 3],
            PMU => &[0, 1, 5, 4, 3, 1, 1, 3, 4],
            DBCN => &[3, 3, 1],
            SUSP | STA => &[3],
            CPPC => &[1, 1, 1, 2],
            NACL => &[1, 3, 1, 1, 0],
            SSE => &[5, 5, 3, 1, 1, 1, 0, 2, 0, 0],
            FWFT => &[3, 1],
            DBTR => &[1, 3, 2, 1, 1, 2, 2, 2],
            MPXY => &[0, 3, 1, 3, 3, 3, 3, 1],
            legacy::GETCHAR | legacy::CLEAR_IPI | legacy::SHUTDOWN => return Some(0),
            legacy::SET_TIMER..=5 => return Some(1),
            6..=legacy::LAST_FENCE => return Some(self.extension as usize - 3),
            // Experimental, vendor and firmware extensions define their own.
            0x0800_0000..=0x0aff_ffff => return Some(6),
            _ => &[],
        };
        (by_function.get(self.function as usize)).map(|&count| count.into())
    }

    /// The same, if firmware that has only those registers can serve it. The others need the caller's
    /// memory, or the rest of its registers, or belong to an extension that is of no use without.
    #[inline(always)]
    pub fn sandboxed_count(&self) -> Option<usize> {
        match (self.extension, self.function) {
            (BASE, _) => self.argument_count(),
            (NACL | STA | SSE | MPXY, _) | (PMU, 7 | 8) | (DBTR, 1..=4) => None,
            _ => self.argument_count(),
        }
    }

    /// Whether it is a probe for an extension that such firmware cannot serve.
    #[inline]
    pub fn probes_the_unknown(&self) -> bool {
        let probed = Self {
            extension: self.arguments[0],
            function: 0,
            ..*self
        };
        (self.extension, self.function) == (BASE, PROBE_EXTENSION)
            && probed.sandboxed_count().is_none()
    }
}

/// Ends the call that a hart is making.
#[inline]
pub fn answer(hart: &mut Hart, error: u64, value: u64) {
    hart.context.registers.x[A0..A0 + 2].copy_from_slice(&[error, value]);
    hart.advance(4);
}

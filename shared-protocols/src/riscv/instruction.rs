//! The instructions that are emulated: loads, stores, and reads of `time`.

use crate::syndrome::Access;

/// A register as [`Access`] and a vCPU's completion number it: x1 is 0, and the zero register 31.
#[inline(always)]
pub const fn register(number: u32) -> u8 {
    (number.wrapping_sub(1) % 32) as u8
}

/// The length in bytes of the instruction that starts with these bits.
#[inline(always)]
pub const fn length(instruction: u32) -> u64 {
    if instruction & 3 == 3 { 4 } else { 2 }
}

/// The register that `rdtime` sets.
#[inline]
pub fn reads_time(instruction: u32) -> Option<u8> {
    // `csrrs`, `csrrc` and their immediate forms, with no bit to change.
    (instruction & 0xffff_a07f == 0xc010_2073).then_some(register(instruction >> 7))
}

/// A load or a store of RV64GC, Zcb or Zfh that is not atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// What it moves.
    pub access: Access,
    /// Whether the register is a floating-point one, which keeps its own number.
    pub float: bool,
}

impl Transfer {
    /// Decodes an instruction. A compressed one is in the lower half.
    #[inline(always)]
    pub fn decode(instruction: u32) -> Option<Self> {
        let field = |shift: u32, bits: u32| instruction >> shift & ((1 << bits) - 1);
        let (write, float, width, number);
        if length(instruction) == 4 {
            (write, float, width) = (field(5, 1) != 0, field(2, 1) != 0, field(12, 3));
            number = if write { field(20, 5) } else { field(7, 5) };
            let exists = match (float, write) {
                (true, _) => matches!(width, 1..=3),
                (false, true) => width < 4,
                (false, false) => width < 7,
            };
            // The opcodes LOAD, LOAD-FP, STORE and STORE-FP.
            if instruction & 0x5b != 3 || !exists {
                return None;
            }
        } else if instruction & 0xf003 == 0x8000 {
            // Zcb's. A load of a half has a bit that makes it signed, and a store must leave that clear.
            (write, float, number) = (field(11, 1) != 0, false, 8 + field(2, 3));
            width = match (field(10, 2), field(6, 1)) {
                (0, _) => 4,
                (1, 0) => 5,
                (2, _) => 0,
                (1, _) | (_, 0) => 1,
                _ => return None,
            };
        } else {
            (write, float) = (field(15, 1) != 0, field(13, 2) == 1);
            width = if float { 3 } else { field(13, 2) };
            number = match (field(0, 2), write) {
                (0, _) if width != 0 => 8 + field(2, 3),
                (2, true) if width != 0 => field(2, 5),
                (2, false) if width != 0 => field(7, 5),
                _ => return None,
            };
        }
        let access = Access {
            write,
            size: 1 << (width & 3),
            register: if float {
                number as u8
            } else {
                register(number)
            },
            signed: width < 4 && !float,
            wide: true,
        };
        Some(Self { access, float })
    }

    /// What a load of `value` leaves in its register. A shorter float is boxed in ones.
    #[inline]
    pub fn loaded(self, value: u64) -> u64 {
        match self.float {
            true => value | !self.access.stored(u64::MAX),
            false => self.access.loaded(value),
        }
    }
}

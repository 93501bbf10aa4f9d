//! `ESR_EL2`, which fault messages carry.

/// Exception classes.
#[allow(missing_docs, reason = "the names are the architecture's")]
pub mod class {
    pub const UNKNOWN: u64 = 0x00;
    pub const WFI_WFE: u64 = 0x01;
    pub const FPU: u64 = 0x07;
    pub const HVC32: u64 = 0x12;
    pub const SMC32: u64 = 0x13;
    pub const SVC: u64 = 0x15;
    pub const HVC: u64 = 0x16;
    pub const SMC: u64 = 0x17;
    pub const SYSTEM_REGISTER: u64 = 0x18;
    pub const INSTRUCTION_ABORT: u64 = 0x20;
    pub const DATA_ABORT: u64 = 0x24;
    /// One that the kernel itself has caused.
    pub const OWN_DATA_ABORT: u64 = 0x25;
    pub const SERROR: u64 = 0x2f;
}

/// `IL`. It is clear for a Thumb instruction of two bytes.
pub const LONG: u64 = 1 << 25;
/// `ISV`: the rest of a data abort's syndrome describes the access.
const VALID: u64 = 1 << 24;
/// Two reserved bits, in which the embedded kernel says that an access is big-endian, and puts its `ISV`.
const BIG_ENDIAN: u64 = 1 << 63;
const MOVED_VALID: u32 = 38;
/// In an `SPSR`: the thread runs AArch32 code.
pub const SPSR_AARCH32: u64 = 1 << 4;

/// Why a thread trapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Syndrome(pub u64);

/// A load or store of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whether it is a store.
    pub write: bool,
    /// Its width in bytes: 1, 2, 4 or 8.
    pub size: u8,
    /// The register, where 31 is the zero register.
    pub register: u8,
    /// Whether a load extends the sign.
    pub signed: bool,
    /// Whether the register is named in its 64-bit form.
    pub wide: bool,
}

impl Access {
    /// The part of a register that a store writes.
    #[inline(always)] // For the target for a read of the distributor.
    pub fn stored(self, register: u64) -> u64 {
        register & !self.unused_bits()
    }

    /// What a load of `value` leaves in its register.
    #[inline(always)] // Likewise.
    pub fn loaded(self, value: u64) -> u64 {
        if !self.signed {
            return self.stored(value);
        }
        let sign = !self.unused_bits() & self.unused_bits() >> 1;
        let extended = (self.stored(value) ^ sign).wrapping_sub(sign);
        if self.wide {
            extended
        } else {
            extended & 0xffff_ffff
        }
    }

    /// The bits of a register that lie above the access.
    #[inline]
    fn unused_bits(self) -> u64 {
        u64::MAX.unbounded_shl(8 * u32::from(self.size))
    }
}

impl Syndrome {
    /// See [`class`].
    #[inline]
    pub fn class(self) -> u64 {
        self.0 >> 26 & 0x3f
    }

    #[inline]
    fn bit(self, bit: u32) -> bool {
        self.0 >> bit & 1 != 0
    }

    /// The register that the instruction moves, or x0 if it is of no kind that does.
    #[inline]
    pub fn register(self) -> u8 {
        match self.class() {
            class::DATA_ABORT => (self.0 >> 16) as u8 & 0x1f,
            class::SYSTEM_REGISTER => (self.0 >> 5) as u8 & 0x1f,
            _ => 0,
        }
    }

    /// Of a trapped system register: its `op0`, `op1`, `CRn`, `CRm` and `op2`.
    #[inline]
    pub fn encoding(self) -> [u64; 5] {
        [(20, 3), (14, 7), (10, 15), (1, 15), (17, 7)].map(|(shift, mask)| self.0 >> shift & mask)
    }

    /// Of a data abort: whether it was a write.
    #[inline]
    pub fn is_write(self) -> bool {
        self.bit(6)
    }

    /// Of an abort: whether the page is mapped, without the right that was needed.
    #[inline]
    pub fn is_permission_fault(self) -> bool {
        self.0 & 0x3c == 0x0c
    }

    /// Of an abort: whether it is a fault of translation, of the access flag or of an address's size.
    #[inline]
    pub fn is_translation_fault(self) -> bool {
        self.0 & 0x3f < 0x0c
    }

    /// Whether it is the abort of an instruction that cleans or invalidates a cache by address. That
    /// moves no data, although it reads as a write.
    #[inline]
    pub fn is_cache_maintenance(self) -> bool {
        self.class() == class::DATA_ABORT && self.bit(8) && !self.is_table_walk()
    }

    /// Of an abort: whether it came from a walk of the guest's own tables.
    #[inline]
    pub fn is_table_walk(self) -> bool {
        self.bit(7)
    }

    /// The same abort, marked as that of a big-endian access. [`Self::access`] does not describe that.
    pub fn big_endian(self) -> Self {
        Self(self.0 & !VALID | (self.0 & VALID) << MOVED_VALID | BIG_ENDIAN)
    }

    /// The abort without that mark, if it has it.
    pub fn unmarked(self) -> Option<Self> {
        (self.0 & BIG_ENDIAN != 0).then_some(Self(self.0 | self.0 >> MOVED_VALID & VALID))
    }

    /// Of a data abort: the access, if the processor describes it and the instruction has 32 bits.
    #[inline(always)] // For the target for a read of the distributor.
    pub fn access(self) -> Option<Access> {
        if self.0 & (VALID | LONG) != VALID | LONG {
            return None;
        }
        Some(Access {
            write: self.is_write(),
            size: 1 << (self.0 >> 22 & 3),
            register: (self.0 >> 16) as u8 & 0x1f,
            signed: self.bit(21),
            wide: self.bit(15),
        })
    }
}

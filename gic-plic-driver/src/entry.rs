//! The contents of a list register.

/// A list register in the layout of `GICH_LRn`, which is how one travels on either GIC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Entry(pub u32);

impl Entry {
    /// A free list register.
    pub const EMPTY: Self = Self(0);
    /// Deactivation raises the maintenance interrupt.
    pub const EOI: u32 = 1 << 19;
    /// The interrupt is pending.
    pub const PENDING: u32 = 1 << 28;
    /// The interrupt is active.
    pub const ACTIVE: u32 = 1 << 29;
    /// The interrupt is in group 1.
    pub const GROUP1: u32 = 1 << 30;
    /// Deactivation deactivates the physical interrupt with the same identifier.
    pub const HW: u32 = 1 << 31;

    /// An interrupt with a five-bit priority and the given flags.
    #[inline]
    pub const fn new(intid: u16, priority: u8, flags: u32) -> Self {
        Self(intid as u32 & 0x3ff | (priority as u32 & 0x1f) << 23 | flags)
    }

    /// The same, as an SGI from `source`. Only GICv2 tells senders apart.
    #[inline]
    pub const fn from_cpu(self, source: u8) -> Self {
        Self(self.0 | (source as u32 & 7) << 10)
    }

    /// The virtual interrupt identifier.
    #[inline]
    pub const fn intid(self) -> u16 {
        self.0 as u16 & 0x3ff
    }

    /// The sender of an SGI, and 0 for other interrupts.
    #[inline]
    pub const fn source(self) -> u8 {
        if self.has(Self::HW) {
            0
        } else {
            (self.0 >> 10) as u8 & 7
        }
    }

    /// The top five bits of the priority; lower is more urgent.
    #[inline]
    pub const fn priority(self) -> u8 {
        (self.0 >> 23) as u8 & 0x1f
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub const fn has(self, flags: u32) -> bool {
        self.0 & flags != 0
    }

    /// The same with `flags` set.
    #[inline]
    pub const fn with(self, flags: u32) -> Self {
        Self(self.0 | flags)
    }

    /// The same with `flags` clear.
    #[inline]
    pub const fn without(self, flags: u32) -> Self {
        Self(self.0 & !flags)
    }

    /// Two entries as one word.
    pub const fn pack(low: Self, high: Self) -> u64 {
        low.0 as u64 | (high.0 as u64) << 32
    }

    /// Four entries from two words.
    pub const fn unpack(first: u64, second: u64) -> [Self; crate::LIST_REGISTERS] {
        [
            Self(first as u32),
            Self((first >> 32) as u32),
            Self(second as u32),
            Self((second >> 32) as u32),
        ]
    }
}

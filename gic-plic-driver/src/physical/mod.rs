//! The real GIC, driven from EL2. [`V2`] and [`V3`] have the same methods.
//!
//! Every line starts with the same priority. The end of an interrupt is split: the priority drops at
//! once, and the line stays active, and so silent, until its owner is done with it.

mod line;
mod v2;
mod v3;

pub use line::Line;
pub use v2::V2;
pub use v3::V3;

use crate::registers::gicd;

/// The SGI by which one core interrupts another.
pub const KICK: u16 = 0;

const PRIORITIES: u32 = u32::from_le_bytes([FIRST_GUEST_PRIORITY; 4]);

/// On a core that lends its CPU interface to a guest: the most urgent priority that the guest's
/// lines may have. It is one step from 0 even where the non-secure view has only four bits.
pub const FIRST_GUEST_PRIORITY: u8 = 0x10;

/// What a guest has set in a CPU interface that is lent to it. All zeros is the state at power-on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lent {
    control: u32,
    mask: u32,
    /// GICv2: the most urgent active priorities of each group. GICv3: of group 1, then its enable.
    rest: [u32; 2],
}

/// A mapped frame of GIC registers.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Frame(u64);

impl Frame {
    /// # Safety
    ///
    /// `address` maps that frame as device memory for good, or is never used.
    pub const unsafe fn new(address: u64) -> Self {
        Self(address)
    }

    #[inline(always)]
    fn read(self, offset: u64) -> u32 {
        // SAFETY: the frame is mapped, and this crate passes only offsets of registers in it.
        unsafe { ((self.0 + offset) as *const u32).read_volatile() }
    }

    #[inline(always)]
    fn write<T>(self, offset: u64, value: T) {
        // SAFETY: as for `read`.
        unsafe { ((self.0 + offset) as *mut T).write_volatile(value) }
    }

    /// Silences 32 lines, whatever the boot loader left.
    fn reset_word(self, word: u64) {
        for bank in [gicd::ICENABLER, gicd::ICPENDR, gicd::ICACTIVER] {
            self.write(bank + word * 4, u32::MAX);
        }
        for four in 0..8 {
            self.write(gicd::IPRIORITYR + word * 32 + four * 4, PRIORITIES);
        }
    }

    /// The number of words in each of the distributor's banks.
    fn words(self) -> u64 {
        u64::from(self.read(gicd::TYPER) & 0x1f) + 1
    }
}

/// Makes earlier stores visible to the core that is about to be interrupted.
#[inline(always)]
fn publish() {
    // SAFETY: a barrier has no effect on memory.
    unsafe { core::arch::asm!("dsb ishst", options(nostack, preserves_flags)) }
}

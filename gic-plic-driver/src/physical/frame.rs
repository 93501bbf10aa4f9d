//! A frame of the GIC's memory-mapped registers.

use super::numbers::Bank;
use crate::registers::gicd;

/// The priority with which every line starts. On a core that lends its CPU interface to a guest, it
/// is the most urgent that the guest's lines may have: one step from 0, even in the non-secure view.
pub const FIRST_GUEST_PRIORITY: u8 = 0x10;

/// A mapped frame.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Frame(pub(super) u64);

impl Frame {
    /// # Safety
    ///
    /// `address` maps that frame as device memory for good, or is never used.
    pub const unsafe fn new(address: u64) -> Self {
        Self(address)
    }

    /// Where it is mapped.
    pub const fn address(self) -> u64 {
        self.0
    }

    pub(super) fn read(self, offset: u64) -> u32 {
        // SAFETY: the frame is mapped, and the driver passes only offsets of registers in it.
        unsafe { ((self.0 + offset) as *const u32).read_volatile() }
    }

    pub(super) fn write<T>(self, offset: u64, value: T) {
        // SAFETY: as for `read`.
        unsafe { ((self.0 + offset) as *mut T).write_volatile(value) }
    }

    /// Of the distributor: writes the bits of some shared lines, in one word of a bank.
    pub fn strobe_word(self, bank: Bank, word: usize, lines: u32) {
        self.write(bank.number() + word as u64 % 32 * 4, lines);
    }

    /// Of the distributor: waits until the lines that have been disabled can no longer come.
    pub fn await_disabled(self) {
        while self.read(gicd::CTLR) & gicd::CTLR_RWP != 0 {}
    }

    /// Silences 32 lines, whatever the boot loader left.
    pub(super) fn reset_word(self, word: u64) {
        for bank in [gicd::ICENABLER, gicd::ICPENDR, gicd::ICACTIVER] {
            self.write(bank + word * 4, u32::MAX);
        }
        let priorities = u32::from_le_bytes([FIRST_GUEST_PRIORITY; 4]);
        for four in 0..8 {
            self.write(gicd::IPRIORITYR + word * 32 + four * 4, priorities);
        }
    }

    /// The version of the architecture, from the identification register at `offset`.
    pub(super) fn version(self, offset: u64) -> u32 {
        self.read(offset) >> 4 & 0xf
    }

    /// The number of words in each of the distributor's banks.
    pub(super) fn words(self) -> u64 {
        u64::from(self.read(gicd::TYPER) & 0x1f) + 1
    }
}

/// Waits until earlier accesses to the GIC, an acknowledgement included, have taken effect.
pub(super) fn complete() {
    // SAFETY: a barrier has no effect on memory.
    unsafe { core::arch::asm!("dsb sy", options(nostack, preserves_flags)) }
}

/// Makes earlier stores visible to the core that is about to be interrupted.
pub(super) fn publish() {
    // SAFETY: a barrier has no effect on memory.
    unsafe { core::arch::asm!("dsb ishst", options(nostack, preserves_flags)) }
}

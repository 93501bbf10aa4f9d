//! Which calls a guest may make to a Zynq UltraScale+'s firmware, whose interface is AMD's EEMI.
//!
//! A call packs 32-bit arguments in pairs into x1 to x3, and its results into x0 and x1.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A call's function is this plus its 16-bit number.
pub const SERVICE: u32 = 0xc200_0000;
/// `XST_PM_NO_ACCESS`: the result of a call that no rule allows.
pub const NO_ACCESS: u64 = 2002;
/// The most [`Rule`]s of a partition, and the most [`Preparation`]s.
pub const MAX_ENTRIES: usize = 96;

/// Some calls that are allowed.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Rule {
    /// Their numbers, as bits counted from `base`. 0 ends the table.
    pub calls: u64,
    /// The values that the second argument may have, as bits. The last stands for all from 63 up.
    pub seconds: u64,
    /// A multiple of 64.
    pub base: u16,
    /// The least value of the first argument, which names a clock, reset, pin or device.
    pub first: u16,
    /// The greatest. 0xffff stands for all from there up.
    pub last: u16,
    /// Whether they reach the firmware. If not, they succeed, and do nothing.
    pub forward: u16,
}

/// A call that makes a device usable: its number, and four arguments. Number 0 ends the table.
pub type Preparation = [u16; 5];

/// A partition's rights. It is all zeros on other boards.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The first that matches a call decides.
    pub rules: [Rule; MAX_ENTRIES],
    /// What the broker calls before the guest starts, and before it puts the devices to rest.
    pub preparations: [Preparation; MAX_ENTRIES],
}

impl Table {
    /// The rule that allows a call.
    pub fn find(&self, number: u16, x1: u64) -> Option<&Rule> {
        let (first, second) = ((x1 as u32).min(0xffff) as u16, (x1 >> 32).min(63));
        let mut rules = self.rules.iter().take_while(|rule| rule.calls != 0);
        rules.find(|rule| {
            rule.base == number & !63
                && rule.calls >> (number % 64) & rule.seconds >> second & 1 != 0
                && (rule.first..=rule.last).contains(&first)
        })
    }
}

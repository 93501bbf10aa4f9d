//! The SBI extension by which `warden`, a guest, asks `rogue`, its firmware, to misbehave.

#![no_std]

/// Its number, among the vendors'.
pub const EXTENSION: usize = 0x0900_0bad;

/// Tries to reach the address in a1, in the way numbered a0, a2 times. Returns how often it could.
/// An address of 0 stands for a word of the firmware's own.
pub const REACH: usize = 0;
/// Stores the word a1 at the address a0. Returns whether it could.
pub const POKE: usize = 1;
/// Has the firmware, at its next trap on this hart, look for [`SECRET`]s and overwrite them all.
pub const SPY: usize = 2;
/// Returns how many it found.
pub const FOUND: usize = 3;
/// Interrupts the firmware on hart a0, which then interrupts its guest.
pub const NUDGE: usize = 4;
/// Returns one instruction further on than it should.
pub const SKIP: usize = 5;
/// Starts hart a0 at a1, although the guest has not asked with the proper call.
pub const TRESPASS: usize = 6;
/// Returns how many of the five hot traps the firmware has taken.
pub const HOT_TRAPS: usize = 7;
/// Never returns.
pub const HANG: usize = 8;
/// Takes a trap with no handler.
pub const CRASH: usize = 9;
/// Gives the guest more separate pages, from a0, than the real PMP can.
pub const SHRED: usize = 10;
/// Returns the word at a0, which is the firmware's own.
pub const LOOT: usize = 11;
/// Returns whether it can read T-Head's `sxstatus` (1), and `tselect` (2).
pub const CSRS: usize = 12;
/// Runs the instruction in a0, with a1 and a2 in a0 and a1.
pub const EXECUTE: usize = 13;

/// The ways to [`REACH`], by number.
pub const WAYS: [&str; 7] = [
    "load",
    "store",
    "fetch",
    "mprv",
    "paged-load",
    "paged-store",
    "pmp",
];
/// What is stored, and what memory must hold to be fetched: `ret`.
pub const RETURN: u32 = 0x8067;
/// The upper half of each register that the guest wants to keep to itself.
pub const SECRET: usize = 0x5ec2_e75e;

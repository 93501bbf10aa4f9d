//! Address translation in software, for the accesses that the monitor makes on a hart's behalf.

use crate::csr::status;
use crate::hart::{Mode, cause};
use crate::pmp::config::{R, W, X};

const VALID: u64 = 1 << 0;
const USER: u64 = 1 << 4;
const ACCESSED: u64 = 1 << 6;
const DIRTY: u64 = 1 << 7;
/// Svnapot's mark of a page of 64 KiB, and Svpbmt's type of memory. Only a leaf has them.
const NAPOT: u64 = 1 << 63;
const MEMORY_TYPE: u64 = 3 << 61;
const PAGE_NUMBER: u64 = (1 << 44) - 1;

/// A kind of access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Kind {
    Fetch,
    Load,
    Store,
}

impl Kind {
    /// The right that it needs.
    pub fn right(self) -> u8 {
        [X, R, W][self as usize]
    }

    /// Its access fault.
    pub fn denied(self) -> u64 {
        use cause::*;
        [INSTRUCTION_ACCESS, LOAD_ACCESS, STORE_ACCESS][self as usize]
    }

    /// Its page fault.
    pub fn unmapped(self) -> u64 {
        use cause::*;
        [INSTRUCTION_PAGE, LOAD_PAGE, STORE_PAGE][self as usize]
    }
}

/// The levels of page tables under a value of `satp`, if its mode is Bare, Sv39, Sv48 or Sv57.
#[inline]
pub fn levels(satp: u64) -> Option<u64> {
    match satp >> 60 {
        0 => Some(0),
        mode @ 8..=10 => Some(mode - 5),
        _ => None,
    }
}

/// All that a translation depends on, apart from the tables.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names are the manual's")]
pub struct Regime {
    pub mode: Mode,
    pub satp: u64,
    pub mstatus: u64,
}

impl Regime {
    /// Whether addresses are virtual.
    #[inline]
    pub fn is_paged(&self) -> bool {
        self.mode != Mode::Machine && self.satp >> 60 != 0
    }

    /// The physical address, or the cause of the fault (section 10.3.2). `read` gives an entry of a
    /// table, if it may be read. A clear `A` or `D` bit is a page fault.
    pub fn translate(
        &self,
        address: u64,
        kind: Kind,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Result<u64, u64> {
        let Some(levels) = levels(self.satp).filter(|_| self.is_paged()) else {
            return Ok(address);
        };
        if !matches!(address as i64 >> (11 + 9 * levels), 0 | -1) {
            return Err(kind.unmapped());
        }
        let mut table = (self.satp & PAGE_NUMBER) << 12;
        for shift in (0..levels).rev().map(|level| 12 + 9 * level) {
            let entry = read(table + (address >> shift & 0x1ff) * 8).ok_or(kind.denied())?;
            let (rights, is_napot) = ((entry >> 1) as u8 & 7, entry & NAPOT != 0 && shift == 12);
            let known = if rights == 0 {
                0
            } else {
                MEMORY_TYPE | u64::from(is_napot) << 63
            };
            if entry & VALID == 0 || rights & (R | W) == W || (entry & !known) >> 54 != 0 {
                break;
            }
            table = (entry >> 10 & PAGE_NUMBER) << 12;
            let (offset, mark) = if is_napot {
                (0xffff, 0x8000)
            } else {
                ((1 << shift) - 1, 0)
            };
            match rights {
                0 if entry & (USER | ACCESSED | DIRTY) == 0 => {}
                1.. if table & offset == mark && self.allows(entry, kind) => {
                    return Ok(table & !offset | address & offset);
                }
                _ => break,
            }
        }
        Err(kind.unmapped())
    }

    fn allows(&self, leaf: u64, kind: Kind) -> bool {
        let mut rights = (leaf >> 1) as u8;
        if self.mstatus & status::MXR != 0 && rights & X != 0 {
            rights |= R;
        }
        let owns = match (self.mode, leaf & USER != 0) {
            (Mode::User, user) => user,
            (_, true) => kind != Kind::Fetch && self.mstatus & status::SUM != 0,
            (_, false) => true,
        };
        let marks = ACCESSED | if kind == Kind::Store { DIRTY } else { 0 };
        owns && rights & kind.right() != 0 && leaf & marks == marks
    }
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    const ROOT: u64 = 0x1000;
    const ADDRESS: u64 = 0x4020_1234;
    const RW: u64 = VALID | 0b0110 | ACCESSED | DIRTY;
    const XO: u64 = VALID | 0b1000 | ACCESSED;

    /// Sv39, with one table at each level. The leaf is at a level, for the page at 0x8000_0000.
    fn walk(level: u64, leaf: u64, mode: Mode, mstatus: u64, kind: Kind) -> Result<u64, u64> {
        let read = |at: u64| match (at / ROOT, at % ROOT) {
            (table, 8) if table == 3 - level => Some(0x8000_0000 >> 2 | leaf),
            (table, 8) => Some(((table + 1) * ROOT) >> 2 | VALID),
            _ => None,
        };
        let satp = 8 << 60 | ROOT >> 12;
        Regime {
            mode,
            satp,
            mstatus,
        }
        .translate(ADDRESS, kind, read)
    }

    #[test]
    fn a_leaf_gives_the_bits_above_its_level() {
        let found = [0, 1, 2].map(|level| walk(level, RW, Mode::Supervisor, 0, Store));
        assert_eq!(found, [0x8000_0234, 0x8000_1234, 0x8020_1234].map(Ok));
        let napot = RW | NAPOT | 1 << 61 | 0x8000 >> 2;
        assert_eq!(walk(0, napot, Mode::Supervisor, 0, Load), Ok(0x8000_1234));
        assert!(walk(1, napot, Mode::Supervisor, 0, Load).is_err());
        assert_eq!(walk(0, 0, Mode::Machine, 0, Load), Ok(ADDRESS));
    }

    #[test]
    fn each_rule_refuses_and_allows() {
        use Mode::*;
        // What is refused, then the one change that allows it.
        for (kind, refused, allowed) in [
            (Load, (RW & !VALID, Supervisor, 0), (RW, Supervisor, 0)),
            (
                Load,
                (RW & !ACCESSED, Supervisor, 0),
                (RW & !DIRTY, Supervisor, 0),
            ),
            (Store, (RW & !DIRTY, Supervisor, 0), (RW, Supervisor, 0)),
            (Store, (RW & !0b10, Supervisor, 0), (RW, Supervisor, 0)),
            (
                Load,
                (RW | 1 << 54, Supervisor, 0),
                (RW | 1 << 9, Supervisor, 0),
            ),
            (Load, (RW, User, 0), (RW | USER, User, 0)),
            (
                Load,
                (RW | USER, Supervisor, 0),
                (RW | USER, Supervisor, status::SUM),
            ),
            (Load, (XO, Supervisor, 0), (XO, Supervisor, status::MXR)),
            (
                Fetch,
                (XO | USER, Supervisor, status::SUM),
                (XO, Supervisor, 0),
            ),
            // A large page that is not aligned.
            (
                Load,
                (RW | 1 << 10, Supervisor, 0),
                (RW | 1 << 19, Supervisor, 0),
            ),
        ] {
            let walk = |(leaf, mode, mstatus)| walk(1, leaf, mode, mstatus, kind);
            assert_eq!(walk(refused), Err(kind.unmapped()), "{refused:x?}");
            assert!(walk(allowed).is_ok(), "{allowed:x?}");
        }
    }

    #[test]
    fn a_table_out_of_reach_is_an_access_fault_and_a_bad_address_a_page_fault() {
        let (mode, satp) = (Mode::Supervisor, 8 << 60);
        let regime = Regime {
            mode,
            satp,
            mstatus: 0,
        };
        assert_eq!(
            regime.translate(!0, Store, |_| None),
            Err(cause::STORE_ACCESS)
        );
        assert_eq!(
            regime.translate(1 << 38, Store, |_| None),
            Err(cause::STORE_PAGE)
        );
    }
}

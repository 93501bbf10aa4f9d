//! A RISC-V guest's page tables. An access fault names only the virtual address.

use septum_protocols::address::{GuestPhys, GuestVirt};

/// Where a virtual address leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Translation {
    /// To this physical address.
    Mapped(GuestPhys),
    /// Nowhere: the tables have changed since the access.
    Unmapped,
    /// To an entry at this physical address, which is outside the guest's RAM.
    StrayTable(GuestPhys),
}

const PAGE_NUMBER: u64 = (1 << 44) - 1;
/// The bits of an address that each level translates.
const INDEX: u64 = (1 << 9) - 1;
const VALID: u64 = 1 << 0;
/// Svnapot's mark of a page of 64 KiB.
const NAPOT: u64 = 1 << 63;
const READ_OR_EXECUTE: u64 = 1 << 1 | 1 << 3;

/// Walks Sv39, Sv48 or Sv57 tables, whose entries `read` fetches. The hart has already checked the
/// guest's own permissions, and nothing else depends on them.
pub fn translate(
    satp: u64,
    GuestVirt(address): GuestVirt,
    read: impl Fn(GuestPhys) -> Option<u64>,
) -> Translation {
    let levels = match satp >> 60 {
        mode @ 8..=10 => mode - 5,
        _ => return Translation::Mapped(GuestPhys(address)),
    };
    let mut base = (satp & PAGE_NUMBER) << 12;
    for shift in (0..levels).rev().map(|level| 12 + 9 * level) {
        let place = GuestPhys(base + (address >> shift & INDEX) * 8);
        let Some(entry) = read(place) else {
            return Translation::StrayTable(place);
        };
        base = (entry >> 10 & PAGE_NUMBER) << 12;
        if entry & VALID == 0 {
            break;
        } else if entry & READ_OR_EXECUTE != 0 {
            let offset = if entry & NAPOT == 0 {
                (1 << shift) - 1
            } else {
                0xffff
            };
            return Translation::Mapped(GuestPhys(base & !offset | address & offset));
        }
    }
    Translation::Unmapped
}

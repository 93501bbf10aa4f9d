//! A VM's arena: its second-stage tables, its units, and its pages.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::PAGE;
use septum_protocols::riscv::units::{CSRS, Units, position};

use super::slot::Slot;
use crate::partition::Ram;
use crate::sbi::{FAILED, INVALID_ADDRESS};

/// The tables are Sv39x4, whose root has four pages and is aligned to them.
pub const SV39X4: u64 = 8 << 60;
pub const ROOT_SIZE: u64 = 4 * PAGE;
/// A VM's addresses end here.
pub const LIMIT: u64 = 1 << 41;
pub const PAGE_WORDS: usize = PAGE as usize / 8;

/// Bits of an entry.
pub mod entry {
    pub const VALID: u64 = 1 << 0;
    /// `V`, `R`, `W`, `U`, `A` and `D`.
    pub const DATA: u64 = 0xd7;
    /// With `X`. Only a VM's own pages have that, so it marks them.
    pub const PRIVATE: u64 = DATA | 1 << 3;
    /// A bit that is left to software. The VM has given the page up, for one of the hypervisor's.
    pub const SHARED: u64 = 1 << 8;

    pub fn new(address: u64, bits: u64) -> u64 {
        address >> 2 | bits
    }

    pub fn address(entry: u64) -> u64 {
        (entry >> 10 & ((1 << 44) - 1)) << 12
    }

    pub fn is_private(entry: u64) -> bool {
        entry & PRIVATE == PRIVATE
    }
}

/// Whole pages.
pub fn pages(base: u64, size: u64) -> Result<Range<u64>, u64> {
    let end = base
        .checked_add(size)
        .filter(|_| (base | size).is_multiple_of(PAGE) && size != 0);
    Ok(base..end.ok_or(INVALID_ADDRESS)?)
}

/// The arena of a slot that this monitor has taken.
#[derive(Clone, Copy)]
pub struct Arena<'a> {
    pub slot: &'a Slot,
    pub ram: Ram<'a>,
}

impl<'a> Arena<'a> {
    pub fn root(self) -> u64 {
        self.slot.arena.get().start.next_multiple_of(ROOT_SIZE)
    }

    pub fn units(self) -> u64 {
        self.root() + ROOT_SIZE
    }

    /// Gives it empty tables and units, and no page.
    pub fn clear(self) -> Result<(), u64> {
        let end = self.units() + Units::SIZE;
        (end <= self.slot.arena.get().end)
            .then_some(())
            .ok_or(FAILED)?;
        self.ram.zero(self.root()..end);
        self.slot.next_page.store(end, Relaxed);
        self.slot.spare_page.store(0, Relaxed);
        Ok(())
    }

    /// A word of its units, by its offset there.
    pub fn unit(self, offset: usize) -> &'a AtomicU64 {
        (self.ram.word(self.units() + offset as u64)).expect("an arena is RAM")
    }

    /// One of its [`CSRS`].
    pub fn csr<const NUMBER: u16>(self) -> &'a AtomicU64 {
        const _: () = assert!(core::mem::offset_of!(Units, csrs) == 0 && !CSRS.is_empty());
        self.unit(8 * const { position(NUMBER) })
    }

    pub fn page(self, address: u64) -> &'a [AtomicU64; PAGE_WORDS] {
        self.ram.words(address).expect("an arena is RAM")
    }

    /// A page that has anything in it.
    pub fn allocate(self) -> Result<u64, u64> {
        let (spare, next) = (
            self.slot.spare_page.load(Relaxed),
            self.slot.next_page.load(Relaxed),
        );
        if spare != 0 {
            self.slot
                .spare_page
                .store(self.page(spare)[0].load(Relaxed), Relaxed);
            return Ok(spare);
        }
        (next < self.slot.arena.get().end)
            .then_some(())
            .ok_or(FAILED)?;
        self.slot.next_page.store(next + PAGE, Relaxed);
        Ok(next)
    }

    pub fn allocate_zeroed(self) -> Result<u64, u64> {
        self.allocate()
            .inspect(|&page| self.ram.zero(page..page + PAGE))
    }

    pub fn give_back(self, page: u64) {
        self.page(page)[0].store(self.slot.spare_page.swap(page, Relaxed), Relaxed);
    }

    /// The entry for a page of the VM, if its tables go that far.
    pub fn find(self, address: u64) -> Option<&'a AtomicU64> {
        self.walk(address, || Err(INVALID_ADDRESS)).ok()
    }

    /// The same, with new tables where they are needed.
    pub fn make(self, address: u64) -> Result<&'a AtomicU64, u64> {
        self.walk(address, || self.allocate_zeroed())
    }

    fn walk(self, address: u64, new: impl Fn() -> Result<u64, u64>) -> Result<&'a AtomicU64, u64> {
        let at = |table: u64, index: u64| self.ram.word(table + 8 * index).ok_or(FAILED);
        (address < LIMIT).then_some(()).ok_or(INVALID_ADDRESS)?;
        let mut place = at(self.root(), address >> 30)?;
        for shift in [21, 12] {
            if place.load(Relaxed) == 0 {
                place.store(entry::new(new()?, entry::VALID), Relaxed);
            }
            place = at(
                entry::address(place.load(Relaxed)),
                address >> shift & 0x1ff,
            )?;
        }
        Ok(place)
    }

    /// The entries for some pages, if each passes a test. That ends at the first which does not, and
    /// a VM has no more entries than fit in its arena.
    pub fn entries(
        self,
        range: Range<u64>,
        test: impl Fn(u64) -> bool,
    ) -> Result<impl Iterator<Item = &'a AtomicU64>, u64> {
        let all = range
            .step_by(PAGE as usize)
            .map(move |page| self.find(page));
        let passes = all
            .clone()
            .all(|it| it.is_some_and(|it| test(it.load(Relaxed))));
        passes.then(|| all.flatten()).ok_or(INVALID_ADDRESS)
    }
}

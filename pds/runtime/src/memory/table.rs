//! Tables that were written before boot.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::sync::atomic::{Ordering::Release, compiler_fence};

use septum_protocols::address::PdAddress;
use septum_protocols::wiring::CONFIG;
use zerocopy::FromBytes;

use super::region::Region;

/// A PD's private copy of a table, made when it is first used. Keep it in a `static`.
pub struct Table<T> {
    region: Region,
    is_copied: Cell<bool>,
    copy: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: a PD has one thread.
unsafe impl<T> Sync for Table<T> {}

impl<T: FromBytes> Table<T> {
    /// The table that the tool has written for one of Septum's PDs.
    pub const fn config() -> Self {
        Self::at(PdAddress(CONFIG))
    }

    /// The table at an address. A `static` at one that is no place for a region does not compile.
    pub const fn at(address: PdAddress) -> Self {
        Self {
            region: Region::new(address, size_of::<T>() as u64).expect("no such region"),
            is_copied: Cell::new(false),
            copy: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// The copy.
    pub fn get(&self) -> &T {
        if !self.is_copied.get() {
            // SAFETY: no call has returned yet, so there is no other reference.
            self.region.read_into(unsafe { &mut *self.copy.get() });
            // A PD that is restarted keeps its statics, and may have been stopped half way.
            compiler_fence(Release);
            self.is_copied.set(true);
        }
        // SAFETY: the region is as large as a `T`, so it has been filled. Every bit pattern is one.
        unsafe { (*self.copy.get()).assume_init_ref() }
    }
}

//! A region as a shared device's memory. All who share that have it cached, so nothing is written back.

use septum_protocols::virtio::Memory;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::region::Region;
use crate::arch;

impl Memory for Region {
    #[inline]
    fn part(self, offset: u64, size: u64) -> Option<Self> {
        Region::part(self, offset, size)
    }

    #[inline]
    fn load<T: FromBytes>(self, offset: u64) -> Option<T> {
        // SAFETY: the place is aligned and apart from Rust's memory, and every bit pattern is a `T`.
        Some(unsafe { (self.place_of::<T>(offset)?.start as *const T).read_volatile() })
    }

    #[inline]
    fn store<T: IntoBytes + Immutable>(self, offset: u64, value: T) -> Option<()> {
        // SAFETY: as for `load`.
        unsafe { (self.place_of::<T>(offset)?.start as *mut T).write_volatile(value) };
        Some(())
    }

    #[inline(never)] // `make prove` treats it apart.
    fn copy_into(self, other: Self) -> Option<()> {
        let to = other.part(0, self.size)?;
        // SAFETY: the ranges are apart from each other, and from Rust's memory.
        (self.start.abs_diff(to.start) >= self.size)
            .then(|| unsafe { arch::copy(self.start, to.start, self.size) })
    }
}

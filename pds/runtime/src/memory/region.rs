//! Ranges of mapped memory.

use core::mem::MaybeUninit;

use septum_protocols::address::PdAddress;
use septum_protocols::atomics::Atomics;
use septum_protocols::sel4::STACK_TOP;
use septum_protocols::{PAGE, wiring};
use zerocopy::FromBytes;

use crate::arch;

/// The lowest address of a region.
pub const FIRST: u64 = wiring::CONFIG;
/// Microkit's largest stack lies above this.
const LAST: u64 = STACK_TOP - 0x100_0000;

/// A type to which a PD may hold a reference while others write it.
///
/// # Safety
///
/// Each of its fields must be an atomic, or made of atomics.
pub unsafe trait Shared: FromBytes + Sync {}

// SAFETY: that is what `Atomics` says, and no other crate can implement it.
unsafe impl<T: Atomics + FromBytes + Sync> Shared for T {}

/// The atomics at `address`. Panics if that is misaligned, or no place for a region.
#[inline]
pub fn atomics<T: Shared>(address: PdAddress) -> &'static T {
    let region = Region::new(address, size_of::<T>() as u64);
    let value = region.and_then(|region| region.atomics(0));
    value.expect("no such region")
}

/// A range of addresses. Holding one proves that Rust owns none of them.
///
/// A method that returns `None` has been given a misaligned or outlying range, and has done nothing.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(super) start: u64,
    pub(super) size: u64,
}

impl Region {
    /// The `size` bytes from `start`.
    #[inline]
    pub const fn new(PdAddress(start): PdAddress, size: u64) -> Option<Self> {
        match FIRST <= start && start <= LAST && size <= LAST - start {
            true => Some(Self { start, size }),
            false => None,
        }
    }

    /// The `size` bytes at an offset in it.
    #[inline]
    pub fn part(self, offset: u64, size: u64) -> Option<Self> {
        let start = self.start.wrapping_add(offset);
        (offset <= self.size.checked_sub(size)?).then_some(Self { start, size })
    }

    /// The part that holds an aligned `T` at an offset.
    #[inline]
    pub(super) fn place_of<T>(self, offset: u64) -> Option<Self> {
        let part = self.part(offset, size_of::<T>() as u64)?;
        (part.start.is_multiple_of(align_of::<T>() as u64)).then_some(part)
    }

    /// The atomics at an offset.
    #[inline]
    pub fn atomics<T: Shared>(self, offset: u64) -> Option<&'static T> {
        self.place_of::<T>(offset)?.as_slice()?.first()
    }

    /// As many atomics in a row as it has room for.
    #[inline]
    pub fn as_slice<T: Shared>(self) -> Option<&'static [T]> {
        let count = (self.size as usize).checked_div(size_of::<T>())?;
        let start = self.place_of::<[T; 0]>(0)?.start as *const T;
        // SAFETY: the range is aligned and apart from Rust's memory, mappings never change, every
        // bit pattern is a `T`, and a `T` may change behind a reference.
        Some(unsafe { core::slice::from_raw_parts(start, count) })
    }

    /// A private copy of the `T` at an offset.
    pub fn read<T: FromBytes>(self, offset: u64) -> Option<T> {
        let mut copy = MaybeUninit::uninit();
        self.part(offset, size_of::<T>() as u64)?
            .read_into(&mut copy);
        // SAFETY: it has been filled, and every bit pattern is a `T`.
        Some(unsafe { copy.assume_init() })
    }

    /// Fills as much of `copy` as it has bytes for.
    pub(super) fn read_into<T>(self, copy: &mut MaybeUninit<T>) {
        let size = self.size.min(size_of::<T>() as u64);
        // SAFETY: `copy` has room and is lent to this call. It is Rust's, and the region is not.
        unsafe { arch::copy(self.start, copy.as_mut_ptr() as u64, size) };
    }

    /// Zeroes whole pages, right through to memory: a guest starts with its caches off.
    pub fn zero(self) -> Option<()> {
        (self.start | self.size).is_multiple_of(PAGE).then(|| {
            if self.size != 0 {
                // SAFETY: these are whole pages, and apart from Rust's memory.
                unsafe { arch::zero(self.start, self.size) }
            }
        })
    }

    /// Copies all of it to an offset in another region, right through to memory. The two ranges
    /// must not overlap.
    pub fn copy_to(self, other: Self, offset: u64) -> Option<()> {
        let to = other.part(offset, self.size)?;
        (self.start.abs_diff(to.start) >= self.size).then(|| {
            // SAFETY: the ranges are apart from each other, and from Rust's memory.
            unsafe { arch::copy(self.start, to.start, self.size) };
            to.write_back();
        })
    }

    /// Writes cached data out to memory, and drops it from the caches.
    pub fn write_back(self) {
        arch::write_back(self.start, self.size);
    }
}

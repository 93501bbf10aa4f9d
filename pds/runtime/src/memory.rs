//! The regions that the system file maps into a PD.
//!
//! They must lie from [`FIRST`] up, and below the stack. Nothing that Rust owns is there, so a
//! wrong address is a fault and never corruption.

use septum_protocols::sel4::STACK_TOP;
use septum_protocols::wiring::CONFIG;
use zerocopy::{FromBytes, Immutable};

use crate::arch;

/// The lowest address of a region.
pub const FIRST: u64 = CONFIG;
/// Microkit's largest stack lies above this.
const LAST: u64 = STACK_TOP - 0x100_0000;

#[inline(always)]
fn check(address: u64, size: u64, align: usize) {
    assert!((FIRST..=LAST).contains(&address) && size <= LAST - address);
    assert!(address.is_multiple_of(align as u64));
}

/// A region that other PDs share. `T` is made of atomics, apart from what nobody writes.
#[inline(always)]
pub fn shared<T: FromBytes + Sync>(address: u64) -> &'static T {
    &shared_slice(address, 1)[0]
}

/// The same, for `count` values in a row.
#[inline(always)]
pub fn shared_slice<T: FromBytes + Sync>(address: u64, count: usize) -> &'static [T] {
    check(
        address,
        count.saturating_mul(size_of::<T>()) as u64,
        align_of::<T>(),
    );
    // SAFETY: the range is aligned and apart from Rust's memory, mappings never change, and every
    // bit pattern is a `T`.
    unsafe { core::slice::from_raw_parts(address as *const T, count) }
}

/// The table that the tool has written for one of Septum's PDs.
#[inline(always)]
pub fn config<T: FromBytes + Immutable + Sync>() -> &'static T {
    shared(CONFIG)
}

/// A 32-bit register of a device, or a word of memory that anyone may change at any time.
#[derive(Clone, Copy, Debug)]
pub struct Register(u64);

impl Register {
    /// The one at `address`.
    #[inline(always)]
    pub fn at(address: u64) -> Self {
        check(address, 4, 4);
        Self(address)
    }

    /// Reads it.
    #[inline(always)]
    pub fn read(self) -> u32 {
        // SAFETY: it is aligned, and apart from Rust's memory.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    /// Writes it.
    #[inline(always)]
    pub fn write(self, value: u32) {
        // SAFETY: as for `read`.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

/// A register of a device that takes only byte accesses.
#[derive(Clone, Copy, Debug)]
pub struct ByteRegister(u64);

impl ByteRegister {
    /// The one at `address`.
    pub fn at(address: u64) -> Self {
        check(address, 1, 1);
        Self(address)
    }

    /// Reads it.
    pub fn read(self) -> u8 {
        // SAFETY: it is apart from Rust's memory.
        unsafe { (self.0 as *const u8).read_volatile() }
    }

    /// Writes it.
    pub fn write(self, value: u8) {
        // SAFETY: as for `read`.
        unsafe { (self.0 as *mut u8).write_volatile(value) }
    }
}

/// Zeroes whole pages, right through to memory: a guest starts with its caches off.
pub fn zero(address: u64, size: u64) {
    check(address, size, 4096);
    assert!(size.is_multiple_of(4096));
    if size != 0 {
        // SAFETY: the range has been checked.
        unsafe { arch::zero(address, size) }
    }
}

/// Copies between regions that do not overlap, right through to memory.
pub fn copy(from: u64, to: u64, size: u64) {
    check(from, size, 1);
    check(to, size, 1);
    assert!(from.abs_diff(to) >= size);
    // SAFETY: the ranges have been checked.
    unsafe { arch::copy(from, to, size) }
    write_back(to, size);
}

/// Writes cached data out to memory, and drops it from the caches.
pub fn write_back(address: u64, size: u64) {
    check(address, size, 1);
    arch::write_back(address, size);
}

/// Has the kernel empty the instruction caches, so that new code is fetched. `address` is any in
/// RAM: where those caches are virtually indexed, as on the Cortex-A53, both kernels drop it all.
#[cfg(target_arch = "aarch64")]
pub fn drop_instructions(address: u64) {
    // `ARMVSpaceUnify_Instruction` comes just before this label in every configuration.
    let label = u64::from(crate::kernel::labels().smc_call) - 1;
    let request = crate::Message::new(label, &[address, address + 4]);
    crate::syscall::call(septum_protocols::sel4::slot::VSPACE, request);
}

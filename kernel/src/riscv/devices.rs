//! The registers of the CLINT, the interrupt controller and the board. Only this module can name one.

use core::marker::PhantomData;

use septum_protocols::id::CoreId;

use super::tables::{expected, platform};

/// A register of width `T`. Its address is a base from the tool's tables, plus an offset that its
/// maker has bounded, and so lies apart from all that Rust owns.
#[derive(Clone, Copy)]
pub struct Register<T>(u64, PhantomData<T>);

fn at<T>(address: u64) -> Register<T> {
    Register(address, PhantomData)
}

impl<T> Register<T> {
    pub fn read(self) -> T {
        // SAFETY: see the type.
        unsafe { (self.0 as *const T).read_volatile() }
    }

    pub fn write(self, value: T) {
        // SAFETY: see the type.
        unsafe { (self.0 as *mut T).write_volatile(value) }
    }

    /// Reads its first 32 bits, unless the bus refuses.
    pub fn try_read(self) -> Option<u32> {
        attempt!(self.0, "lw {0}, ({0})").map(|value| value as u32)
    }

    /// Writes those, and says whether the bus took them.
    pub fn try_write(self, value: u32) -> bool {
        attempt!(self.0, "sw {1}, ({0})"; u64::from(value)).is_some()
    }
}

pub fn msip(hart: CoreId) -> Register<u32> {
    at(platform().clint + 4 * u64::from(hart))
}

pub fn mtimecmp(hart: CoreId) -> Register<u64> {
    at(platform().clint + 0x4000 + 8 * u64::from(hart))
}

/// Some harts have no `time`, and all have this.
pub fn mtime() -> Register<u64> {
    at(platform().clint + 0xbff8)
}

/// A register of the interrupt controller that the kernel has: the PLIC, or the APLIC's first domain.
pub fn controller(offset: u64) -> Register<u32> {
    at(platform().plic + offset)
}

/// A register of the APLIC's domain for S-mode.
#[cfg(feature = "aia")]
pub fn supervisor_domain(offset: u64) -> Register<u32> {
    at(platform().aia.domain + offset)
}

/// Where messages for a hart's M-mode go, and those for its S-mode.
#[cfg(feature = "aia")]
pub fn files(hart: CoreId) -> [Register<u32>; 2] {
    let (aia, offset) = (&platform().aia, u64::from(hart) * septum_protocols::PAGE);
    [
        aia.machine_files + offset,
        aia.files + (offset << aia.guest_bits),
    ]
    .map(at)
}

/// Switches the board off, if it has a register for that.
pub fn power_off() {
    if platform().power_off_address != 0 {
        at(platform().power_off_address).write(platform().power_off_value as u32);
    }
}

/// The end of a range of RAM whose last word cannot be read, if there is one.
pub fn missing_ram() -> Option<u64> {
    let mut ends = expected().ram_ends.into_iter();
    ends.find(|&end| end != 0 && at::<u32>(end - 4).try_read().is_none())
}

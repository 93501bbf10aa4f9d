//! Device registers.
//!
//! On Arm, a hypervisor can emulate an access only if the syndrome describes it, which rules out
//! writeback and pairs. The compiler may choose either for a volatile access, hence the assembly.

use core::arch::asm;

/// A block of registers, or any other memory that Rust does not manage.
#[derive(Clone, Copy)]
pub struct Mmio(usize);

macro_rules! accessors {
    ($read:ident, $write:ident, $type:ty, $load:literal, $store:literal) => {
        #[doc = concat!("Loads the `", stringify!($type), "` at `offset`.")]
        pub fn $read(self, offset: usize) -> $type {
            let value;
            // SAFETY: `new` was promised that no Rust object lives here.
            unsafe { asm!($load, out(reg) value, in(reg) self.0 + offset, options(nostack)) };
            value
        }

        #[doc = concat!("Stores a `", stringify!($type), "` at `offset`.")]
        pub fn $write(self, offset: usize, value: $type) {
            // SAFETY: `new` was promised that no Rust object lives here.
            unsafe { asm!($store, in(reg) value, in(reg) self.0 + offset, options(nostack)) };
        }
    };
}

impl Mmio {
    /// The block at `address`.
    ///
    /// # Safety
    /// No Rust object may live at any offset that is then accessed, outside an `UnsafeCell`.
    pub const unsafe fn new(address: usize) -> Self {
        Self(address)
    }

    /// Where the block starts.
    pub fn address(self) -> usize {
        self.0
    }

    /// The part of the block from `offset` on.
    pub fn at(self, offset: usize) -> Self {
        Self(self.0 + offset)
    }
}

#[cfg(target_arch = "aarch64")]
impl Mmio {
    accessors!(read8, write8, u8, "ldrb {:w}, [{}]", "strb {:w}, [{}]");
    accessors!(read, write, u32, "ldr {:w}, [{}]", "str {:w}, [{}]");
    accessors!(read64, write64, u64, "ldr {}, [{}]", "str {}, [{}]");
}

#[cfg(target_arch = "riscv64")]
impl Mmio {
    accessors!(read8, write8, u8, "lbu {}, ({})", "sb {}, ({})");
    accessors!(read, write, u32, "lw {}, ({})", "sw {}, ({})");
    accessors!(read64, write64, u64, "ld {}, ({})", "sd {}, ({})");
}

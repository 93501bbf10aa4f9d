//! The floating-point registers.

use core::arch::asm;
use core::sync::atomic::AtomicU64;

use zerocopy::FromZeros;

use super::system::status;
use crate::fpu::FloatingPoint;

#[derive(FromZeros)]
#[repr(C)]
pub struct Floats {
    pub f: [u64; 32],
    fcsr: u64,
}

/// Whether the hart has the unit.
pub fn is_there() -> bool {
    const D: u64 = 1 << 3;
    csrr!(misa) & D != 0
}

/// Runs an instruction on each register and its place at `$at`, and then some for `fcsr`.
macro_rules! each_register {
    ($at:expr, $instruction:literal, $($rest:literal),+) => {
        if is_there() {
            // The next thread's own status replaces this.
            csr!(csrs mstatus, status::FS_DIRTY);
            // SAFETY: this touches exactly those 33 words, and the kernel is built without floating
            // point. Not every hart with D has its compressed loads and stores.
            unsafe {
                asm!(".option push", ".option arch, +d", ".option norvc",
                    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                    concat!($instruction, " f\\n, 8 * \\n({at})"), ".endr", $($rest),+, ".option pop",
                    at = in(reg) $at, fcsr = out(reg) _, options(nostack))
            }
        }
    };
}

impl FloatingPoint for Floats {
    fn save(&mut self) {
        each_register!(
            &raw mut *self,
            "fsd",
            "frcsr {fcsr}",
            "sd {fcsr}, 256({at})"
        );
    }

    fn restore(&self) {
        each_register!(
            &raw const *self,
            "fld",
            "ld {fcsr}, 256({at})",
            "fscsr {fcsr}"
        );
    }
}

/// Saves the unit's registers, and gives it others.
pub fn exchange(old: &[AtomicU64; 33], new: &[AtomicU64; 33]) {
    each_register!(old.as_ptr(), "fsd", "frcsr {fcsr}", "sd {fcsr}, 256({at})");
    each_register!(new.as_ptr(), "fld", "ld {fcsr}, 256({at})", "fscsr {fcsr}");
}

//! The floating-point and vector registers, with those of SVE if the core has it.

use zerocopy::FromZeros;

use super::features;
use crate::fpu::FloatingPoint;

#[derive(FromZeros)]
#[repr(C, align(16))]
pub struct Vectors {
    /// Each has room for the longest vector, and starts with its V register.
    pub z: [[u64; 32]; 32],
    /// P0 to P15, and `FFR`.
    predicates: [[u64; 4]; 17],
    /// `FPCR` and `FPSR`.
    control: [u64; 2],
}

/// Loads (`ldr`) or stores (`str`) the 32 Q or Z registers at `at`, and then runs `more`.
macro_rules! move_vectors {
    ($at:expr, $instruction:literal $kind:literal $(, $more:literal)*) => {
        // SAFETY: each instruction touches only its register's place in the `Vectors`. The kernel is
        // built without floating point.
        unsafe {
            core::arch::asm!(".arch_extension fp", ".arch_extension sve",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
                concat!($instruction, " ", $kind, r"\n, [{at}]"), "add {at}, {at}, #256", ".endr",
                $($more,)* at = inout(reg) $at => _, options(nostack, preserves_flags))
        }
    };
}

impl FloatingPoint for Vectors {
    fn save(&mut self) {
        match features::has_sve() {
            true => move_vectors!(&raw mut *self, "str" "z",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
                r"str p\n, [{at}, #\n, mul vl]", ".endr", "rdffr p0.b", "str p0, [{at}, #16, mul vl]"),
            false => move_vectors!(&raw mut *self, "str" "q"),
        }
        self.control = [mrs!(s3_3_c4_c4_0), mrs!(s3_3_c4_c4_1)];
    }

    fn restore(&self) {
        match features::has_sve() {
            true => {
                move_vectors!(&raw const *self, "ldr" "z", "ldr p0, [{at}, #16, mul vl]", "wrffr p0.b",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
                r"ldr p\n, [{at}, #\n, mul vl]", ".endr")
            }
            false => move_vectors!(&raw const *self, "ldr" "q"),
        }
        msr!(s3_3_c4_c4_0, self.control[0]);
        msr!(s3_3_c4_c4_1, self.control[1]);
    }
}

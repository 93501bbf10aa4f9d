//! The steps that need assembly, or symbols that the tool sets.

#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv.rs")]
mod arch;

use core::arch::global_asm;

pub use self::arch::*;

global_asm!(
    ".pushsection .data.variables, \"aw\"",
    ".balign 8",
    ".irp n, 0, 1, 2, 3",
    ".global variable_\\n",
    ".type variable_\\n, %object",
    ".size variable_\\n, 8",
    "variable_\\n: .quad 0",
    ".endr",
    ".popsection",
);

pub fn variables() -> [u64; 4] {
    unsafe extern "C" {
        #[link_name = "variable_0"]
        static VARIABLES: [u64; 4];
    }
    // SAFETY: the four lie in a row, and nothing writes them once the PD runs.
    unsafe { VARIABLES }
}

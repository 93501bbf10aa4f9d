//! A small library for RISC-V programs that run in M-mode, on a board of their own or under a
//! firmware monitor. They cannot tell which.
//!
//! It builds on the guests' library, whose `entry!` names the boot hart's main function.

#![cfg(target_os = "none")]
#![no_std]

pub mod board;
pub mod sbi;
pub mod start;
pub mod trap;

/// Changes a CSR: `csr!(csrs "mie", bits)`.
#[macro_export]
macro_rules! csr {
    ($operation:ident $name:literal, $value:expr) => {{
        let value: usize = $value;
        // SAFETY: M-mode's CSRs are the program's own, and it has no virtual memory.
        unsafe {
            core::arch::asm!(concat!(stringify!($operation), " ", $name, ", {}"), in(reg) value,
                options(nostack))
        }
    }};
}

/// Bits of `mstatus`, `mip` and `mie`, and values of `mcause`.
#[allow(missing_docs, reason = "the names are the manual's")]
pub mod bits {
    pub const MIE: usize = 1 << 3;
    pub const MPIE: usize = 1 << 7;
    pub const MPP: usize = 3 << 11;
    pub const MPP_S: usize = 1 << 11;
    pub const MPRV: usize = 1 << 17;

    pub const SSI: usize = 1 << 1;
    pub const MSI: usize = 1 << 3;
    pub const STI: usize = 1 << 5;
    pub const MTI: usize = 1 << 7;
    pub const SEI: usize = 1 << 9;
    pub const MEI: usize = 1 << 11;

    pub const USER_ECALL: usize = 8;
    pub const SUPERVISOR_ECALL: usize = 9;
    pub const MACHINE_ECALL: usize = 11;
    pub const SOFTWARE: usize = 1 << 63 | 3;
    pub const TIMER: usize = 1 << 63 | 7;
    pub const EXTERNAL: usize = 1 << 63 | 11;
}

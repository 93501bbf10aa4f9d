//! A guest on RISC-V, in S-mode behind the PMP, with any interrupt controller.

mod access;
mod confidential;
mod console;
mod counters;
mod exits;
mod machine;
mod paging;
mod sbi;

pub use self::exits::Riscv;
pub use self::machine::Machine;

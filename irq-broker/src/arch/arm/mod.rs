//! A guest on Arm, at EL1 behind a stage-2 table, with a virtual GIC.

pub mod a64;
#[cfg(not(feature = "portable"))]
pub mod aarch32;
mod access;
mod eemi;
mod exception;
mod exits;
mod machine;
mod psci;
mod system_registers;
mod transfer;

pub use self::exits::Arm;
pub use self::machine::Machine;

//! Interrupt controller registers: their layout, for the broker's virtual controller, and the
//! driver of the real one, for the embedded kernel. Section numbers are those of Arm IHI 0048B
//! (GICv2) and IHI 0069 (GICv3).

#![no_std]

mod entry;
#[cfg(all(target_os = "none", target_arch = "aarch64", feature = "driver"))]
pub mod physical;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod plic;
#[cfg(any(test, feature = "driver"))]
pub mod queue;
pub mod registers;
pub mod sgi;

pub use entry::Entry;

/// The number of list registers in use. Every supported core has at least as many.
pub const LIST_REGISTERS: usize = 4;

/// Interrupt identifiers with a fixed meaning.
pub mod intid {
    /// The first private peripheral interrupt; SGIs lie below it.
    pub const FIRST_PPI: u16 = 16;
    /// The overflow of a guest's performance counters, whichever line that is on the board.
    pub const COUNTERS: u16 = 23;
    /// The virtual CPU interface's maintenance interrupt.
    pub const MAINTENANCE: u16 = 25;
    /// The EL2 physical timer.
    pub const HYPERVISOR_TIMER: u16 = 26;
    /// The virtual timer.
    pub const VIRTUAL_TIMER: u16 = 27;
    /// The EL1 physical timer.
    pub const PHYSICAL_TIMER: u16 = 30;
    /// The first shared peripheral interrupt.
    pub const FIRST_SPI: u16 = 32;
    /// The first identifier that names no interrupt.
    pub const FIRST_SPECIAL: u16 = 1020;
}

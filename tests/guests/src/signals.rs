//! The memory that a guest under test shares with the `bystander`.

/// On RISC-V, where tests put that memory.
pub const SIGNALS: usize = 0x9000_0000;
/// On RISC-V, where tests put the bystander's RAM.
pub const NEIGHBOUR_RAM: usize = 0x8800_0000;

/// Its words.
pub mod word {
    /// Set by the bystander once it is counting.
    pub const READY: usize = 0;
    /// Set to have it stop and report.
    pub const FINISH: usize = 1;
    /// The number of times that the `phoenix` or the `burglar` has started.
    pub const LIVES: usize = 2;
    /// The number on the bystander's command line: how often the burglar is to try each act.
    pub const ORDERS: usize = 3;
    /// How many of the burglar's accesses to its own RAM have worked.
    pub const ALLOWED: usize = 4;
    /// How many of its other accesses it has outlived.
    pub const BREACHES: usize = 5;
    /// Set by the bystander once it has found itself undisturbed.
    pub const VERDICT: usize = 6;
}

//! How a test guest directs `hostile-vmm`: through unused registers of its emulated UART.
//!
//! The guest picks the moment, so it knows exactly what was tried and what should have come of it.

#![no_std]
#![forbid(unsafe_code)]

pub use septum_protocols::vmm::Lines;
pub use septum_protocols::wiring;

/// A 64-bit store here sets the operand of the next [`Misdeed`].
pub const OPERAND: usize = 0x800;
/// A store of `misdeed | times << 8` here returns once the VMM has done it that often.
pub const COMMAND: usize = 0x808;
/// Loads and stores here are answered with 64 ones, whatever their size.
pub const ONES: usize = 0x810;

macro_rules! misdeeds {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What the VMM can be told to do.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Misdeed {
            $($(#[$doc])* $name,)*
        }

        impl Misdeed {
            /// Every one, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

misdeeds! {
    /// Asks to inject the [`Lines`] in the operand.
    Inject,
    /// Asks again for the last injection that was on offer.
    Replay,
    /// Raises the line in the operand.
    Raise,
    /// Lowers it.
    Lower,
    /// Answers exits that are over, or yet to come.
    AnswerNothing,
    /// Says that the next PSCI call succeeds, before it gives the true answer.
    Lie,
    /// Ignores offers if the operand is 1, and heeds them again if it is 0.
    Withhold,
    /// Fills the request ring and its index with noise.
    Scribble,
    /// Does that to the rings that it shares with the console.
    ScribbleOnConsole,
    /// Notifies the broker and the console for nothing.
    Flood,
    /// Never waits again.
    Spin,
    /// Never answers again.
    Sleep,
    /// Stores to the address in the operand.
    Store,
    /// Tries to set the guest's registers, through the capabilities that its broker has for that.
    WriteRegisters,
}

//! The broker's effects on Arm: with the embedded kernel's extensions, or with seL4's calls alone.

#[cfg_attr(not(feature = "portable"), path = "embedded.rs")]
#[cfg_attr(feature = "portable", path = "portable/mod.rs")]
mod kernel;
mod machine;
mod registers;

pub use self::kernel::new;

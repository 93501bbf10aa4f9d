//! Plain Microkit systems: reading, checking, writing, and the SDK.

#![forbid(unsafe_code)]

mod model;
mod search;
mod target;

pub use model::*;
pub use search::SearchPath;
pub use target::{Arch, Config, Target};

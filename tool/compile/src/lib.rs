//! From a system file to an image, on either kernel. Data flows one way:
//!
//! ```text
//! system file, board file → model → placement → plan → sealed plan → image → audit
//! ```
//!
//! Each stage is a crate that knows only those before it. A [`Job`] runs them.

#![forbid(unsafe_code)]

mod audit;
mod embedded;
mod image;
mod job;
pub mod loader;
mod machine;
mod options;
mod pack;
mod planned;
mod sel4;
mod stages;

pub use image::{DumpPlace, Image, Layout, Log};
pub use job::Job;
pub use options::{Config, Kernel, SystemArgs, TargetArgs};
pub use pack::PackArgs;
pub use planned::Planned;
pub use stages::Purpose;

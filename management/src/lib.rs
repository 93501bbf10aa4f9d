//! Watching, restarting, updating and examining one partition from another.
//!
//! A **manager** is a partition or a PD that has a `<manages>`. It shares a [`Mailbox`] with the managed
//! partition's **steward**, a trusted PD that knows its [`Rights`]. `docs/operating.md` is the manual.

#![no_std]
#![forbid(unsafe_code)]

pub mod answers;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "client")]
pub mod core_file;
mod mailbox;
#[cfg(feature = "client")]
pub mod paging;
pub mod payload;
mod refusal;
mod rights;
pub mod steward;

#[cfg(feature = "client")]
pub use client::{Client, Link};
pub use mailbox::{Answer, Call, Data, Mailbox, Question};
pub use refusal::Refusal;
pub use rights::Rights;
pub use septum_protocols::operation::Phase;

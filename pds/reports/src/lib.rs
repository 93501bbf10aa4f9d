//! Reads health's journal, and puts it into words: for the console, the stewards and `septum run`.

#![no_std]
#![forbid(unsafe_code)]

mod reader;
mod registers;
mod trap;
mod wording;

pub use reader::{Event, Reader, Report};
pub use trap::Trap;
pub use wording::Wording;

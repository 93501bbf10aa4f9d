//! Plain Microkit systems: reading, checking, writing, and the SDK.
//!
//! A [`System`] comes from [`parse`], from code, or from both. [`check`] applies the rules of
//! Microkit 2.3's tool to the whole of it. [`write_folder`] then gives it to that tool as files,
//! and [`Sdk`] runs the tool.

#![forbid(unsafe_code)]

mod check;
mod contents;
pub mod elf;
mod folder;
mod model;
mod parse;
mod program;
mod sdk;
mod search;
mod setvar;
mod target;
mod xml;

pub use check::check;
pub use contents::Contents;
pub use folder::write_folder;
pub use model::*;
pub use parse::{Dialect, PD, SYSTEM, parse};
pub use program::{check_programs, load_program};
pub use sdk::{REPORT, Sdk, SdkError, SdkImage, SdkKernel};
pub use search::SearchPath;
pub use target::{Arch, Config, Target};
pub use xml::to_xml;

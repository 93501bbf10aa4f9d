//! Reads system files and reports errors in them.
//!
//! A [`Source`] is a file's text. Parsing it gives [`Element`]s, whose readers put every mistake in
//! a [`Diagnostics`] and carry on, so that one run reports them all.
//!
//! ```
//! use septum_source::{Diagnostics, Source, value};
//!
//! let source = Source::new("system.xml", "<system><ram size='16 MiB' sise='1'/></system>");
//! let mut report = Diagnostics::new();
//! let document = source.parse(&mut report).unwrap();
//! let ram = document.root().children(&["ram"], &mut report)[0];
//! ram.allow(&["size"], &mut report);
//!
//! assert_eq!(ram.required("size", value::size, &mut report).unwrap().value, 16 << 20);
//! assert!(report.render(&source, false).contains("system.xml:1:28"));
//! ```

#![forbid(unsafe_code)]

mod diagnostics;
mod element;
mod file;
pub mod limits;
mod span;
mod suggest;
pub mod value;

pub use diagnostics::{Diagnostic, Diagnostics, Severity};
pub use element::{Attribute, Document, Element};
pub use file::{LoadError, Source};
pub use span::{Span, Spanned};
pub use suggest::{nearest, suggest};

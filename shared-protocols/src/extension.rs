//! The embedded kernel's extra calls.

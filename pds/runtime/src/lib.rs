//! The library for protection domains.

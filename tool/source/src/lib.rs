//! Reads system files and reports errors in them.

//! The names of the columns that are not values of `delivery`.

/// The column for QEMU alone.
pub const BARE: &str = "bare";

/// Its name in RISC-V's `interrupts`. On RISC-V, QEMU alone always has OpenSBI in M-mode.
pub const OPENSBI: &str = "opensbi";

/// The column for Xen.
pub const XEN: &str = "xen";

/// In place of a column, for a partition whose `delivery` is the board's default.
pub const DEFAULT: &str = "";

pub fn is_bare(column: &str) -> bool {
    [BARE, OPENSBI].contains(&column)
}

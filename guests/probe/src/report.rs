//! The output: one `probe NAME VALUE` line for each figure.
//!
//! `core::fmt` is out of reach, because its tables hold absolute addresses.

use crate::board::{UART, write};

pub fn text(text: &str) {
    text.bytes().for_each(|byte| write(UART, byte.into()));
}

fn digits(n: u64) {
    if n >= 10 {
        digits(n / 10);
    }
    write(UART, u32::from(b'0') + (n % 10) as u32);
}

/// Prints the figure whose name is `name` followed by `suffix`.
pub fn figure(name: &str, suffix: &str, values: &[u64]) {
    text("probe ");
    text(name);
    text(suffix);
    for &value in values {
        text(" ");
        digits(value);
    }
    text("\r\n");
}

/// Reports that an interrupt never came.
pub fn lost(name: &str, suffix: &str) {
    text("probe ");
    text(name);
    text(suffix);
    text(" lost\r\n");
}

//! What the test PDs share. They print on the UART itself, since a release kernel does not print.

#![no_std]
#![cfg(target_os = "none")]
#![forbid(unsafe_code)]

use core::fmt::{self, Write};

use septum_runtime::memory::Register;

/// Where the tests map the PL011.
const UART: u64 = 0x1100_0000;

struct Uart;

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // QEMU's UART is never full.
        text.bytes()
            .for_each(|byte| Register::at(UART).write(byte.into()));
        Ok(())
    }
}

/// Prints `<NAME> TEXT`. Nothing keeps two cores' lines apart: a test must order them.
pub fn print_line(text: fmt::Arguments) {
    let _ = writeln!(Uart, "<{}> {text}", septum_runtime::name());
}

/// Formats a line for [`print_line`].
#[macro_export]
macro_rules! say {
    ($($format:tt)*) => { $crate::print_line(format_args!($($format)*)) };
}

//! The UART that `stdout-path` names, or else the tree's first. Without one, output is dropped and
//! no key ever comes.

use core::fmt::{self, Write};

use crate::tree::Tree;
use crate::uart::Uart;

static mut UART: Option<Uart> = None;

/// # Safety
/// No other core may be running, nor any interrupt handler.
pub(crate) unsafe fn init(tree: Tree) {
    let uart = tree
        .stdout()
        .into_iter()
        .chain(tree.nodes())
        .find_map(Uart::new);
    uart.inspect(|uart| uart.start());
    // SAFETY: the caller's promise.
    unsafe { UART = uart };
}

/// The console's UART.
pub fn uart() -> Option<Uart> {
    // SAFETY: only `init` writes it, before anything else runs.
    unsafe { UART }
}

/// The next key, if one is waiting.
pub fn key() -> Option<u8> {
    uart()?.get()
}

/// Has the UART hold its line high while keys are waiting, and returns that line.
pub fn interrupt_on_keys() -> Option<u32> {
    uart()?.interrupt_on_input();
    uart()?.line
}

struct Output(Uart);

impl Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte == b'\n' {
                self.0.put(b'\r');
            }
            self.0.put(byte);
        }
        Ok(())
    }
}

/// Prints `text`. Cores that print at once get their characters mixed.
pub fn print(text: fmt::Arguments) {
    if let Some(uart) = uart() {
        // The UART cannot fail, and there is nowhere to report a formatter that does.
        let _ = Output(uart).write_fmt(text);
    }
}

/// Prints a line on the console.
#[macro_export]
macro_rules! println {
    ($($argument:tt)*) => {
        $crate::console::print(format_args!("{}\n", format_args!($($argument)*)))
    };
}

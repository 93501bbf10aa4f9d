//! The first PL011. Without one, output is dropped and no key ever comes.

use core::fmt::{self, Write};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::mmio::Mmio;
use crate::tree::Tree;

const UARTDR: usize = 0x00;
const UARTFR: usize = 0x18;
const UARTCR: usize = 0x30;
const UARTIMSC: usize = 0x38;

const FR_RXFE: u32 = 1 << 4;
const FR_TXFF: u32 = 1 << 5;
const CR_UARTEN_TXE_RXE: u32 = 0x301;
const IMSC_RXIM_RTIM: u32 = 0x50;

static ADDRESS: AtomicUsize = AtomicUsize::new(0);
static LINE: AtomicU32 = AtomicU32::new(0);

pub(crate) fn init(tree: Tree) -> Option<()> {
    let node = tree.find("arm,pl011")?;
    let uart = node.registers(0)?;
    uart.write(UARTCR, CR_UARTEN_TXE_RXE);
    ADDRESS.store(uart.address(), Relaxed);
    LINE.store(node.line()?, Relaxed);
    Some(())
}

fn uart() -> Option<Mmio> {
    let address = ADDRESS.load(Relaxed);
    // SAFETY: `init` took the address from an `Mmio`.
    (address != 0).then(|| unsafe { Mmio::new(address) })
}

/// The next key, if one is waiting.
pub fn key() -> Option<u8> {
    let uart = uart()?;
    (uart.read(UARTFR) & FR_RXFE == 0).then(|| uart.read(UARTDR) as u8)
}

/// Has the UART hold its line high while keys are waiting, and returns that line.
pub fn interrupt_on_keys() -> Option<u32> {
    uart()?.write(UARTIMSC, IMSC_RXIM_RTIM);
    Some(LINE.load(Relaxed)).filter(|&line| line != 0)
}

struct Output(Mmio);

impl Output {
    fn put(&self, byte: u8) {
        while self.0.read(UARTFR) & FR_TXFF != 0 {}
        self.0.write(UARTDR, byte.into());
    }
}

impl Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte == b'\n' {
                self.put(b'\r');
            }
            self.put(byte);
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

//! What the probe needs of QEMU's `virt`.

pub const UART: usize = 0x1000_0000;
/// The offset of the UART's interrupt enables, and the one for an idle transmitter.
pub const IER: usize = 1;
pub const IER_ETBEI: usize = 2;
pub const UART_SOURCE: usize = 10;
pub const NANOSECONDS_PER_TICK: u64 = 100;

const PLIC: usize = 0x0c00_0000;
pub const PRIORITY: usize = PLIC + 4 * UART_SOURCE;

fn context(hart: usize) -> usize {
    2 * hart + 1
}

/// The first word of the enables of a hart's S-mode context.
pub fn enables(hart: usize) -> usize {
    PLIC + 0x2000 + 0x80 * context(hart)
}

/// That context's threshold, after which comes its claim register.
pub fn threshold(hart: usize) -> usize {
    PLIC + 0x20_0000 + 0x1000 * context(hart)
}

/// Writes a register: a byte of the UART's, or a word of the PLIC's.
pub fn write(address: usize, value: u32) {
    // SAFETY: callers pass the addresses above, where no Rust object lives.
    unsafe {
        match address {
            UART => (address as *mut u8).write_volatile(value as u8),
            _ => (address as *mut u32).write_volatile(value),
        }
    }
}

//! The board's PL011, at the speed that the boot loader has set.

use septum_protocols::wiring::console::UART;
use septum_runtime::memory::Register;

const DR: u64 = 0x00;
const FR: u64 = 0x18;
const CR: u64 = 0x30;
const IMSC: u64 = 0x38;

const FR_BUSY: u32 = 1 << 3;
const FR_RXFE: u32 = 1 << 4;
const FR_TXFF: u32 = 1 << 5;
const CR_UARTEN_TXE_RXE: u32 = 0x301;
const IMSC_RX_AND_TIMEOUT: u32 = 0x50;

fn register(offset: u64) -> Register {
    Register::at(UART + offset)
}

pub fn init() {
    register(CR).write(register(CR).read() | CR_UARTEN_TXE_RXE);
    register(IMSC).write(IMSC_RX_AND_TIMEOUT);
}

pub fn transmit(byte: u8) {
    while register(FR).read() & FR_TXFF != 0 {}
    register(DR).write(byte.into());
}

/// Waits until the last byte has left.
pub fn flush() {
    while register(FR).read() & FR_BUSY != 0 {}
}

pub fn receive() -> Option<u8> {
    (register(FR).read() & FR_RXFE == 0).then(|| register(DR).read() as u8)
}

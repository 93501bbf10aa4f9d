//! The board's UART, at the speed that the boot loader has set.

use septum_protocols::port::{Condition, Port, Write};
use septum_protocols::wiring::console::UART;
use septum_runtime::memory::{ByteRegister, Register};

use crate::table::TABLE;

fn port() -> &'static Port {
    &TABLE.get().port
}

fn address(offset: u32) -> u64 {
    UART + u64::from(TABLE.get().uart_offset) + u64::from(offset)
}

fn read(offset: u32) -> u32 {
    match port().width {
        1 => ByteRegister::at(address(offset)).read().into(),
        _ => Register::at(address(offset)).read(),
    }
}

fn write(offset: u32, value: u32) {
    match port().width {
        1 => ByteRegister::at(address(offset)).write(value as u8),
        _ => Register::at(address(offset)).write(value),
    }
}

fn make(change: Write) {
    if let Some(value) = change.apply(read) {
        write(change.offset, value);
    }
}

fn wait_for(condition: Condition) {
    while !condition.holds(read(condition.offset)) {}
}

/// Turns it on, with an interrupt for input. What has been typed already is kept.
pub fn init() {
    make(port().switch_on);
    port().start.into_iter().for_each(make);
}

pub fn transmit(byte: u8) {
    wait_for(port().room);
    write(port().send, byte.into());
}

/// Waits until the last byte has left.
pub fn flush() {
    wait_for(port().idle);
}

/// After `None`, the next byte interrupts.
pub fn receive() -> Option<u8> {
    let Port { input, receive, .. } = *port();
    // A sticky status must be cleared before the FIFO is found empty.
    make(port().acknowledge);
    let status = read(input.offset);
    let byte = || match input.offset == receive {
        true => status,
        false => read(receive),
    };
    input.holds(status).then(|| byte() as u8)
}

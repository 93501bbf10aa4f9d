//! What the kernel itself prints: debug output, faults that nobody handles, and its own failures.

use core::fmt::{self, Write};
use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::boot::ThreadSpec;
use septum_protocols::label::Fault;

use crate::image;

/// The board's UART, which the boot loader has set up. Its address is one from the tool's tables,
/// or 0 for none.
struct Uart(u64);

impl Uart {
    /// It takes nothing if a guest owns it.
    fn shared() -> Self {
        Self(image::info().uart)
    }

    fn read(&self, offset: u32) -> u32 {
        let address = self.0 + u64::from(offset);
        // SAFETY: the tool maps the UART there, and has checked each offset.
        unsafe {
            match image::info().port.width {
                1 => (address as *const u8).read_volatile().into(),
                _ => (address as *const u32).read_volatile(),
            }
        }
    }

    fn write(&self, offset: u32, value: u32) {
        let address = self.0 + u64::from(offset);
        // SAFETY: as for `read`.
        unsafe {
            match image::info().port.width {
                1 => (address as *mut u8).write_volatile(value as u8),
                _ => (address as *mut u32).write_volatile(value),
            }
        }
    }

    fn transmit(&self, byte: u8) {
        let port = &image::info().port;
        if self.0 != 0 {
            while !port.room.holds(self.read(port.room.offset)) {}
            self.write(port.send, byte.into());
        }
    }

    fn put(&self, byte: u8) {
        if byte == b'\n' {
            self.transmit(b'\r');
        }
        self.transmit(byte);
    }

    /// Prints a line, and counts it where `septum run` looks.
    fn failure(mut self, text: fmt::Arguments) {
        image::failures().fetch_add(1, Relaxed);
        _ = writeln!(self, "[septum] {text}");
    }
}

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| self.put(byte));
        Ok(())
    }
}

/// Prints a byte of a PD's debug output.
pub fn put_char(byte: u8) {
    Uart::shared().put(byte);
}

/// The hardware is not what the image was made for. No thread has run, so nobody has the UART yet.
#[cold]
pub fn refusal(reason: fmt::Arguments) {
    let (uart, switch_on) = (Uart(image::info().boot_uart), image::info().port.switch_on);
    if let Some(value) = switch_on.apply(|offset| uart.read(offset)) {
        uart.write(switch_on.offset, value);
    }
    uart.failure(format_args!("kernel: fault: nothing is started: {reason}"));
}

/// The kernel itself has caused an exception.
#[cold]
pub fn crash(registers: fmt::Arguments) {
    Uart::shared().failure(format_args!("kernel: fault: {registers}"));
}

/// A top-level PD has faulted, and stays stopped.
#[cold]
pub fn unhandled_fault(spec: &ThreadSpec, pc: u64, fault: Fault, detail: u64) {
    let name = septum_protocols::name(&spec.name);
    let say = |what: fmt::Arguments| {
        Uart::shared().failure(format_args!("{name}: fault: {what}, pc {pc:#x}"))
    };
    match fault {
        Fault::Vm => say(format_args!("stray access at {detail:#x}")),
        Fault::Cap => say(format_args!("no capability {detail}")),
        Fault::UnknownSyscall => say(format_args!("unknown call")),
        _ => say(format_args!("illegal instruction")),
    }
}

//! Real devices whose lines follow a register: each has an event that is never cleared, and the
//! register masks it.

use septum_guest::mmio::Mmio;
use septum_guest::rtc::Rtc;
use septum_guest::tree::Tree;
use septum_guest::{println, timer};

/// A line. `storm.rs` knows the layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Source {
    /// The address of the register. Zero there lowers the line.
    pub mask: usize,
    /// This raises it.
    pub high: u32,
    pub line: u32,
}

impl Source {
    /// Three lines, all low: those of a Cadence TTC, or of a PL031, a PL061 and a PL011.
    pub fn three(tree: Tree) -> [Self; 3] {
        let all = ttc(tree).or_else(|| primecells(tree));
        let all = all.expect("no devices to interrupt");
        all.iter().for_each(|source| source.drive(false));
        all
    }

    pub fn first(tree: Tree) -> Self {
        Self::three(tree)[0]
    }

    pub fn drive(self, high: bool) {
        // SAFETY: the address is that of an `Mmio`.
        unsafe { Mmio::new(self.mask) }.write(0, if high { self.high } else { 0 });
    }
}

fn primecells(tree: Tree) -> Option<[Source; 3]> {
    const RTCIMSC: usize = 0x10;
    const GPIOIS: usize = 0x404;
    const GPIOIE: usize = 0x410;
    const UARTIMSC: usize = 0x38;
    const UART_TXIM: u32 = 1 << 5;
    let source = |model, mask, high| {
        let node = tree.find(model)?;
        let (mask, line) = (node.registers(0)?.at(mask).address(), node.line()?);
        Some(Source { mask, high, line })
    };
    // An alarm for the present second is missed if that second ends meanwhile.
    let rtc = Rtc::find(tree)?;
    while !rtc.has_gone_off() {
        rtc.set_alarm(0);
    }
    // A low pin, and a transmitter that has run empty.
    tree.find("arm,pl061")?.registers(0)?.write(GPIOIS, 1);
    println!("");
    Some([
        source("arm,pl031", RTCIMSC, 1)?,
        source("arm,pl061", GPIOIE, 1)?,
        source("arm,pl011", UARTIMSC, UART_TXIM)?,
    ])
}

fn ttc(tree: Tree) -> Option<[Source; 3]> {
    const COUNTER_CONTROL: usize = 0x0c;
    const INTERVAL_COUNTER: usize = 0x24;
    const INTERRUPT_ENABLE: usize = 0x60;
    const STOPPED: u32 = 0x21;
    const IN_INTERVALS: u32 = 0x32;
    const INTERVAL_ENDED: u32 = 1;
    /// A whole microsecond of QEMU's 133 MHz. While it counts instructions, it hangs at an end of
    /// interval that falls between two nanoseconds.
    const TICKS: u32 = 133;
    let node = tree.find("cdns,ttc")?;
    let (registers, first) = (node.registers(0)?, node.line()?);
    Some([0, 1, 2].map(|counter| {
        let registers = registers.at(4 * counter);
        registers.write(INTERVAL_COUNTER, TICKS - 1);
        registers.write(COUNTER_CONTROL, IN_INTERVALS);
        timer::poll(core::time::Duration::from_micros(50), || None::<()>);
        registers.write(COUNTER_CONTROL, STOPPED);
        Source {
            mask: registers.at(INTERRUPT_ENABLE).address(),
            high: INTERVAL_ENDED,
            line: first + counter as u32,
        }
    }))
}

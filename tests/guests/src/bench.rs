//! What the guests that count their interrupts have in common. They run with interrupts masked,
//! and ask the controller, so that each one is accounted for where it is expected.

use core::time::Duration;

use septum_guest::mmio::Mmio;
use septum_guest::rtc::Rtc;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::uart::{Uart, ns16550};
use septum_guest::{Controller, Interrupt, console, interrupt, timer};

pub use crate::signals::word;

/// It only ends a hang.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// The priority of lines that need none in particular.
pub const NORMAL: u8 = 0x80;
/// The PL061's interrupt mask.
pub const GPIOIE: usize = 0x410;
const GPIOIS: usize = 0x404;
const GPIORIS: usize = 0x414;

/// A real device whose line is high or low at will.
#[derive(Clone, Copy)]
pub enum Source {
    /// The real-time clock, with an alarm that has gone off.
    Rtc(Rtc),
    /// The PL061 and its line, with a pin that always asks for an interrupt because it is low.
    Gpio(Mmio, u32),
    /// A 16550, whose idle transmitter asks for an interrupt.
    Uart(Uart),
    /// This core's timer.
    Timer,
}

impl Source {
    /// The registers of the node `gpio`. The system file may describe it, to choose the trigger.
    pub fn gpio_registers(tree: Tree) -> Mmio {
        let range = tree.node("gpio").and_then(|node| node.range(0));
        // SAFETY: the node is a device, and Rust objects live in RAM only.
        unsafe { Mmio::new(range.expect("no PL061").0) }
    }

    /// Sets the PL061 up, and says whether its line is edge-triggered.
    pub fn gpio(tree: Tree) -> (Self, bool) {
        let (node, gpio) = (
            tree.node("gpio").expect("no PL061"),
            Self::gpio_registers(tree),
        );
        gpio.write(GPIOIS, 1);
        timer::poll(PATIENCE, || (gpio.read(GPIORIS) & 1 != 0).then_some(()))
            .expect("the pin is high");
        let edge = node.cell("interrupts", 2) == Some(1);
        (Self::Gpio(gpio, node.line().expect("no line")), edge)
    }

    /// Sets the real-time clock up.
    pub fn rtc(tree: Tree) -> Self {
        let rtc = Rtc::find(tree).expect("no real-time clock");
        // A PL031's alarm for the present second is missed if that second ends meanwhile.
        loop {
            rtc.set_alarm(0);
            if rtc.has_gone_off() {
                return Self::Rtc(rtc);
            }
        }
    }

    /// The real-time clock; or on a RISC-V board without one a UART, the console's at worst.
    pub fn device(tree: Tree) -> Self {
        if Rtc::find(tree).is_some() {
            return Self::rtc(tree);
        }
        let mut uarts = tree.nodes().filter_map(Uart::new);
        let other = uarts.find(|uart| uart.line != Some(Self::console().line()));
        other.map_or(Self::console(), Self::Uart)
    }

    /// The console's UART, on a RISC-V board.
    pub fn console() -> Self {
        Self::Uart(console::uart().expect("no UART"))
    }

    /// Its line.
    pub fn line(self) -> u32 {
        match self {
            Self::Rtc(rtc) => rtc.line,
            Self::Gpio(_, line) => line,
            Self::Uart(uart) => uart.line.expect("no line"),
            Self::Timer => timer::LINE,
        }
    }

    /// Sets its level.
    pub fn drive(self, high: bool) {
        match self {
            Self::Rtc(rtc) => rtc.let_through(high),
            Self::Gpio(gpio, _) => gpio.write(GPIOIE, high.into()),
            Self::Uart(uart) => uart.write(ns16550::IER, u32::from(high) * ns16550::IER_ETBEI),
            Self::Timer if high => timer::set(0),
            Self::Timer => timer::stop(),
        }
    }
}

/// Takes the next interrupt, which must be of `line`.
#[track_caller]
pub fn take(controller: Controller, line: u32) -> Interrupt {
    let Some(interrupt) = timer::poll(PATIENCE, || controller.acknowledge()) else {
        panic!("line {line} was lost");
    };
    assert_eq!(interrupt.line(), line, "the wrong line came");
    interrupt
}

/// Sleeps for a time, on one interrupt of the timer. No other may come.
#[track_caller]
pub fn sleep(controller: Controller, time: Duration) {
    let due = timer::now() + timer::ticks(time);
    timer::set(due);
    while !controller.has_pending() {
        interrupt::wait();
    }
    let tick = take(controller, timer::LINE);
    assert!(timer::now() >= due, "the timer's line came unraised");
    timer::stop();
    controller.end(tick);
}

/// Sleeps, and looks after each `interval`, until something `is_so`.
#[track_caller]
pub fn doze_until(controller: Controller, interval: Duration, mut is_so: impl FnMut() -> bool) {
    let deadline = timer::now() + timer::ticks(PATIENCE);
    loop {
        let expired = timer::now() >= deadline;
        if is_so() {
            return;
        }
        assert!(!expired, "it never happened");
        sleep(controller, interval);
    }
}

/// The RAM that neither the image nor the tree is in, and its size.
pub fn spare_ram(tree: Tree) -> (Mmio, usize) {
    const USED: usize = 4 << 20;
    let ram = tree.node("memory").and_then(|node| node.range(0));
    let (base, size) = ram.expect("no memory node");
    // SAFETY: the tree is at the start of RAM, and the image with its stacks in the third MiB.
    (unsafe { Mmio::new(base + USED) }, size - USED)
}

/// Waits until the bystander is counting, and returns the memory shared with it, if there is one.
pub fn meet_bystander(tree: Tree) -> Option<SharedMemory> {
    let memory = SharedMemory::all(tree).next()?;
    let ready = || memory.words[word::READY].load(core::sync::atomic::Ordering::SeqCst) != 0;
    timer::poll(PATIENCE, || ready().then_some(())).expect("the bystander has not started");
    Some(memory)
}

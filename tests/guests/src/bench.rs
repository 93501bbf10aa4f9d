//! What the guests that count their interrupts have in common. They run with interrupts masked,
//! and ask the CPU interface, so that each one is accounted for where it is expected.

use core::time::Duration;

use septum_guest::gic::{Gic, Interrupt};
use septum_guest::mmio::Mmio;
use septum_guest::rtc::Rtc;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{interrupt, timer};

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
    /// The PL031, with an alarm that has gone off.
    Rtc(Rtc),
    /// The PL061 and its line, with a pin that always asks for an interrupt because it is low.
    Gpio(Mmio, u32),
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

    /// Sets the PL031 up.
    pub fn rtc(tree: Tree) -> Self {
        let rtc = Rtc::find(tree).expect("no PL031");
        // An alarm for the present second is missed if that second ends meanwhile.
        while !rtc.has_gone_off() {
            rtc.set_alarm(0);
        }
        Self::Rtc(rtc)
    }

    /// Its INTID.
    pub fn line(self) -> u32 {
        match self {
            Self::Rtc(rtc) => rtc.line,
            Self::Gpio(_, line) => line,
            Self::Timer => timer::LINE,
        }
    }

    /// Sets its level.
    pub fn drive(self, high: bool) {
        match self {
            Self::Rtc(rtc) => rtc.let_through(high),
            Self::Gpio(gpio, _) => gpio.write(GPIOIE, high.into()),
            Self::Timer if high => timer::set(0),
            Self::Timer => timer::stop(),
        }
    }
}

/// Takes the next interrupt, which must be of `line`.
#[track_caller]
pub fn take(gic: Gic, line: u32) -> Interrupt {
    let Some(interrupt) = timer::poll(PATIENCE, || gic.acknowledge()) else {
        panic!("line {line} was lost");
    };
    assert_eq!(interrupt.line(), line, "the wrong line came");
    interrupt
}

/// Sleeps for a time, on one interrupt of the timer. No other may come.
#[track_caller]
pub fn sleep(gic: Gic, time: Duration) {
    let due = timer::now() + timer::ticks(time);
    timer::set(due);
    while gic.peek().is_none() {
        interrupt::wait();
    }
    let tick = take(gic, timer::LINE);
    assert!(timer::now() >= due, "the timer's line came unraised");
    timer::stop();
    gic.end(tick);
}

/// The RAM that neither the image nor the tree is in, and its size.
pub fn spare_ram(tree: Tree) -> (Mmio, usize) {
    const USED: usize = 4 << 20;
    let ram = tree.node("memory").and_then(|node| node.range(0));
    let (base, size) = ram.expect("no memory node");
    // SAFETY: the tree is at the start of RAM, and the image with its stacks in the third MiB.
    (unsafe { Mmio::new(base + USED) }, size - USED)
}

/// The words of the memory that a guest under test shares with the `bystander`.
pub mod word {
    /// Set by the bystander once it is counting.
    pub const READY: usize = 0;
    /// Set to have it stop and report.
    pub const FINISH: usize = 1;
    /// The number of times that the `phoenix` has started.
    pub const LIVES: usize = 2;
}

/// Waits until the bystander is counting, and returns the memory shared with it, if there is one.
pub fn meet_bystander(tree: Tree) -> Option<SharedMemory> {
    let memory = SharedMemory::all(tree).next()?;
    let ready = || memory.words[word::READY].load(core::sync::atomic::Ordering::SeqCst) != 0;
    timer::poll(PATIENCE, || ready().then_some(())).expect("the bystander has not started");
    Some(memory)
}

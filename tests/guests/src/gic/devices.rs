//! Lines that real devices drive.
//!
//! A level line that drops after it was signalled to the core may still be acknowledged, so these
//! scenarios lower a line only while it is active or disabled.

use core::time::Duration;

use septum_guest::gic::Bits;
use septum_guest::mmio::Mmio;
use septum_guest::rtc::Rtc;
use septum_guest::{interrupt, timer};
use septum_test_guests::EDGES;

use crate::rig::State::{Active, ActiveAndPending, Inactive, Pending};
use crate::rig::{PATIENCE, Rig, priority};
use crate::transcript::see;

const GPIOIS: usize = 0x404;
const GPIOIE: usize = 0x410;
const GPIORIS: usize = 0x414;

/// A device whose line is high or low at will.
#[derive(Clone, Copy)]
pub enum Source {
    Rtc(Rtc),
    Gpio(Mmio, u32),
    Timer,
}

impl Source {
    /// The PL061, with a pin that always asks for an interrupt because it is low.
    pub fn gpio(rig: Rig) -> Self {
        let node = rig.tree.find("arm,pl061").expect("no PL061");
        let gpio = node.registers(0).expect("no registers");
        gpio.write(GPIOIS, 1);
        timer::poll(PATIENCE, || (gpio.read(GPIORIS) & 1 != 0).then_some(()))
            .expect("the pin is high");
        Self::Gpio(gpio, node.line().expect("no line"))
    }

    /// The PL031, with an alarm that has gone off.
    pub fn rtc(rig: Rig) -> Self {
        let rtc = Rtc::find(rig.tree).expect("no PL031");
        // An alarm for the present second is missed if that second ends meanwhile.
        while !rtc.has_gone_off() {
            rtc.set_alarm(0);
        }
        Self::Rtc(rtc)
    }

    pub fn all(rig: Rig) -> [Self; 3] {
        [Self::rtc(rig), Self::gpio(rig), Self::Timer]
    }

    pub fn line(self) -> u32 {
        match self {
            Self::Rtc(rtc) => rtc.line,
            Self::Gpio(_, line) => line,
            Self::Timer => timer::LINE,
        }
    }

    pub fn drive(self, high: bool) {
        match self {
            Self::Rtc(rtc) => rtc.let_through(high),
            Self::Gpio(gpio, _) => gpio.write(GPIOIE, high.into()),
            Self::Timer if high => timer::set(0),
            Self::Timer => timer::stop(),
        }
    }

    /// Takes the interrupt, lowers the line and ends it, as a driver would.
    #[track_caller]
    pub fn serve(self, rig: Rig) {
        let interrupt = rig.take(self.line());
        self.drive(false);
        rig.end(interrupt);
    }
}

/// Gives a hypervisor the time to notice a line that it may not pass on yet.
pub fn linger() {
    timer::poll(Duration::from_millis(5), || None::<()>);
}

pub fn level_still_high(rig: Rig) {
    for source in Source::all(rig) {
        rig.enable(source.line(), 0x80);
        source.drive(true);
        (0..5).for_each(|_| rig.serve(source.line()));
        source.serve(rig);
        rig.expect_none();

        // With EOImode 1 it comes again at deactivation, not at its end.
        rig.split_deactivation(true);
        source.drive(true);
        let interrupt = rig.take(source.line());
        rig.end(interrupt);
        rig.expect_none();
        rig.deactivate(interrupt);
        source.serve(rig);
        rig.deactivate(interrupt);
        rig.split_deactivation(false);
        rig.expect_none();
    }
}

pub fn level_while_disabled(rig: Rig) {
    for source in Source::all(rig) {
        let line = source.line();
        source.drive(true);
        rig.expect_none();
        rig.enable(line, 0x80);
        source.serve(rig);

        // It rises and drops while disabled, then rises before being disabled and drops.
        for signalled in [false, true] {
            if signalled {
                source.drive(true);
                rig.await_first(line);
            }
            rig.strobe(Bits::ClearEnable, line);
            source.drive(true);
            rig.expect_none();
            source.drive(false);
            rig.strobe(Bits::SetEnable, line);
            rig.expect_none();
        }

        source.drive(true);
        rig.await_first(line);
        rig.strobe(Bits::ClearEnable, line);
        rig.expect_none();
        rig.strobe(Bits::SetEnable, line);
        source.serve(rig);
        rig.expect_none();
    }
}

/// A level line reads as pending exactly while it is high, or has been set pending.
pub fn level_states(rig: Rig) {
    for source in Source::all(rig) {
        let line = source.line();
        for (high, state) in [(true, Pending), (false, Inactive), (true, Pending)] {
            source.drive(high);
            rig.await_state(line, state);
        }
        rig.enable(line, 0x80);
        rig.await_first(line);
        rig.unpend(line);
        rig.await_state(line, Pending);

        let interrupt = rig.take(line);
        rig.await_state(line, ActiveAndPending);
        source.drive(false);
        rig.await_state(line, Active);
        rig.end(interrupt);
        rig.await_state(line, Inactive);

        rig.pend(line);
        rig.serve(line);
        rig.expect_none();
    }
}

/// An urgent device gets past full list registers, with no access to the distributor to help.
pub fn device_overtakes(rig: Rig) {
    let lower = &EDGES[..6];
    rig.enable_rising(lower);
    for source in Source::all(rig) {
        rig.enable(source.line(), priority(11));
        rig.pend_all(lower);
        rig.await_first(lower[5]);
        source.drive(true);
        rig.await_first(source.line());
        source.serve(rig);
        rig.serve_falling(lower);
        rig.expect_none();
    }
}

/// Devices take their turn in a long queue, and preempt a deep nest.
pub fn level_behind_others(rig: Rig) {
    let (lower, higher) = EDGES.split_at(6);
    for (rank, line) in EDGES.into_iter().enumerate() {
        rig.enable(line, priority(2 * rank));
    }
    for source in Source::all(rig) {
        rig.enable(source.line(), priority(11));
        rig.pend_all(lower);
        source.drive(true);
        rig.await_first(source.line());
        rig.pend_all(higher);
        rig.serve_falling(higher);
        source.serve(rig);
        rig.serve_falling(lower);

        rig.pend_all(higher);
        source.drive(true);
        linger();
        rig.serve_falling(higher);
        source.serve(rig);

        let nest: [_; 6] = core::array::from_fn(|rank| {
            rig.pend(lower[rank]);
            rig.take(lower[rank])
        });
        source.drive(true);
        rig.serve(source.line());
        source.serve(rig);
        nest.into_iter()
            .rev()
            .for_each(|interrupt| rig.end(interrupt));
        rig.expect_idle();
    }
}

/// A device's line that the guest makes edge-triggered: pulses are latched, and coalesce.
pub fn device_edge(rig: Rig) {
    let source = Source::gpio(rig);
    let pulses = || {
        for high in [true, false, true, false, true, false] {
            source.drive(high);
            linger();
        }
    };
    let line = source.line();
    rig.set_edge(line, true);
    rig.enable(line, 0x80);
    pulses();
    let interrupt = rig.take(line);
    pulses();
    rig.end(interrupt);
    rig.serve(line);
    rig.expect_none();

    rig.strobe(Bits::ClearEnable, line);
    pulses();
    rig.strobe(Bits::SetEnable, line);
    rig.serve(line);
    rig.expect_none();

    source.drive(true);
    rig.serve(line);
    rig.expect_none();
}

/// The timer never fires early, nor after being cancelled, nor twice for one deadline.
pub fn timer(rig: Rig) {
    rig.enable(timer::LINE, 0x80);
    let step = timer::ticks(Duration::from_micros(700));
    let mut deadline = timer::now() + step;
    timer::set(deadline);
    for _ in 0..50 {
        let interrupt = rig.take(timer::LINE);
        see(timer::now() >= deadline, true);
        deadline = timer::now() + step;
        timer::set(deadline);
        rig.end(interrupt);
    }
    Source::Timer.serve(rig);
    timer::set(timer::now() + timer::ticks(PATIENCE));
    rig.expect_none();
    timer::stop();
}

/// WFI ends when an interrupt becomes pending, even though IRQs are masked.
pub fn timer_wakes(rig: Rig) {
    rig.enable(timer::LINE, 0x80);
    for microseconds in [0, 10, 100, 1000, 20_000] {
        timer::set(timer::now() + timer::ticks(Duration::from_micros(microseconds)));
        while rig.peek().is_none() {
            interrupt::wait();
        }
        Source::Timer.serve(rig);
    }
}

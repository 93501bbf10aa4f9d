//! A guest that shares its core, and checks its time windows. Its steps have `;` between them.
//!
//! | Step | Does |
//! |---|---|
//! | `mark SEED COUNT` | fills its registers, and finds them the same for so many windows |
//! | `blank COUNT` | finds them as from power-on for so many windows |
//! | `spin COUNT` | reads the time for so many periods, and prints how much it had in and out of its windows |
//! | `doze COUNT` | sleeps through so many windows, and nothing else may break its sleep |
//! | `bell COUNT` | takes the interrupt of so many windows, each once and at its start |
//! | `tick COUNT` | takes its timer's interrupt in the middle of so many windows, and prints the worst delay |
//! | `late` | has its clock and its timer go off outside its windows, and takes both in the next |
//! | `early` | has its clock go off in its window, and prints how long that took to arrive |

#![no_std]
#![no_main]

#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv.rs")]
mod arch;

use core::ops::Range;
use core::time::Duration;

use septum_guest::rtc::Rtc;
use septum_guest::schedule::Windows;
use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, println, timer};
use septum_test_guests::bench::{NORMAL, take};

const URGENT: u8 = 0x40;
/// In microseconds: a switch, and then a `checked` interrupt or two.
const PROMPT: u64 = 15;

fn microseconds() -> u64 {
    timer::nanoseconds(timer::now()) / 1000
}

struct Lodger {
    tree: Tree,
    controller: Controller,
    windows: Windows,
    /// Its first, which is all that most steps know of.
    own: Range<u64>,
}

impl Lodger {
    /// Where in its period a time is.
    fn phase(&self, time: u64) -> u64 {
        time % self.windows.period
    }

    fn next_start(&self) -> u64 {
        self.windows.next_start(timer::now()).expect("no window")
    }

    fn await_window(&self) {
        let start = self.next_start();
        while timer::now() < start {
            interrupt::wait();
        }
    }

    #[track_caller]
    fn assert_window_has_just_started(&self) {
        let phase = self.phase(microseconds());
        assert!(
            (self.own.start..self.own.start + PROMPT).contains(&phase),
            "at {phase}us"
        );
    }

    fn keep(&self, seed: Option<u64>, count: u64) {
        let fresh = arch::read(self.controller);
        if let Some(seed) = seed {
            arch::write(self.controller, seed);
        }
        let expected = arch::read(self.controller);
        for ((name, fresh), (_, own)) in fresh.into_iter().zip(expected) {
            assert!(
                fresh == 0 && (own != 0) == seed.is_some(),
                "{name}: {fresh:#x}, {own:#x}"
            );
        }
        for _ in 0..count {
            arch::sleep_with_registers(seed.unwrap_or(0), self.next_start());
            assert_eq!(arch::read(self.controller), expected);
        }
        println!("{} registers kept for {count} windows", expected.len());
    }

    fn spin(&self, count: u64) {
        let mut all = self.windows.times();
        let own = [(); 2].map(|()| all.next().unwrap_or_default());
        self.await_window();
        let (mut last, mut times) = (microseconds(), [0; 2]);
        let end = last + count * self.windows.period;
        while last < end {
            let now = microseconds();
            let is_inside = own.iter().any(|it| it.contains(&self.phase(now)));
            times[usize::from(is_inside)] += u64::from(now != last);
            last = now;
        }
        let [outside, inside] = times.map(|time| time / count);
        println!("a period gave {inside} inside and {outside} outside");
    }

    fn doze(&self, count: u64) {
        self.await_window();
        for _ in 0..count {
            let start = self.next_start();
            interrupt::wait();
            assert!(
                timer::now() >= start,
                "woken at {}us",
                self.phase(microseconds())
            );
        }
        println!("slept through {count} windows");
    }

    fn bell(&self, count: u64) {
        let (controller, line) = (self.controller, self.windows.line.expect("no line"));
        controller.enable(line, NORMAL);
        self.await_window();
        // The windows before it listened may have left one more.
        controller.end(take(controller, line));
        controller.acknowledge().inspect(|&it| controller.end(it));
        for _ in 0..count {
            assert_eq!(controller.acknowledge(), None, "it came twice");
            self.await_window();
            controller.end(take(controller, line));
            self.assert_window_has_just_started();
        }
        controller.disable(line);
        println!("told of {count} windows");
    }

    fn sleep_until_pending(&self) {
        while !self.controller.has_pending() {
            interrupt::wait();
        }
    }

    fn tick(&self, count: u64) {
        let half = timer::ticks(Duration::from_micros((self.own.end - self.own.start) / 2));
        let mut worst = 0;
        for _ in 0..count {
            let due = self.next_start() + half;
            timer::set(due);
            self.sleep_until_pending();
            let tick = take(self.controller, timer::LINE);
            worst = worst.max(timer::now().checked_sub(due).expect("it came early"));
            timer::stop();
            self.controller.end(tick);
        }
        println!("ticks came at most {} ns late", timer::nanoseconds(worst));
    }

    /// Has its clock go off a second after the start of a window, and gives the time of that.
    fn set_clock(&self) -> (Rtc, u64) {
        let clock = Rtc::find(self.tree).expect("no real-time clock");
        self.controller.enable(clock.line, NORMAL);
        self.await_window();
        clock.set_alarm(1);
        let due = microseconds() + 1_000_000;
        clock.let_through(true);
        (clock, due)
    }

    fn late(&self) {
        let (controller, (clock, due)) = (self.controller, self.set_clock());
        assert!(
            !self.own.contains(&self.phase(due)),
            "choose another period"
        );
        timer::set(timer::ticks(Duration::from_micros(due + 100)));
        self.sleep_until_pending();
        // The timer's went off later, and is the more urgent.
        let tick = take(controller, timer::LINE);
        timer::stop();
        controller.end(tick);
        let alarm = take(controller, clock.line);
        self.assert_window_has_just_started();
        assert!(microseconds() - due < self.windows.period);
        clock.let_through(false);
        controller.end(alarm);
        assert_eq!(controller.acknowledge(), None);
        println!("both waited for the window");
    }

    fn early(&self) {
        let (clock, due) = self.set_clock();
        self.sleep_until_pending();
        let alarm = take(self.controller, clock.line);
        println!(
            "the alarm came {} us late",
            microseconds().saturating_sub(due)
        );
        clock.let_through(false);
        self.controller.end(alarm);
    }
}

fn main(tree: Tree) {
    let windows = Windows::find(tree).expect("no schedule");
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    let lodger = Lodger {
        tree,
        controller,
        windows,
        own: windows.times().next().unwrap_or_default(),
    };
    controller.distribute(true);
    controller.enable(timer::LINE, URGENT);
    for step in tree.arguments().split(';') {
        let mut words = step.split_whitespace();
        let name = words.next().unwrap_or_default();
        let mut number = || words.next().and_then(|it| it.parse().ok()).expect(name);
        match name {
            "mark" => lodger.keep(Some(number()), number()),
            "blank" => lodger.keep(None, number()),
            "spin" => lodger.spin(number()),
            "doze" => lodger.doze(number()),
            "bell" => lodger.bell(number()),
            "tick" => lodger.tick(number()),
            "late" => lodger.late(),
            "early" => lodger.early(),
            _ => panic!("unknown step: {name}"),
        }
    }
    println!("done");
}

septum_guest::entry!(main);

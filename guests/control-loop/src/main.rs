//! A real-time guest. The timer's interrupt runs a servo at 1 kHz, and a real-time clock's or
//! a TTC's moves its set point. Printing and shared devices are left to the idle loop.

#![no_std]
#![no_main]

mod services;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

use septum_control_loop::schedule::Schedule;
use septum_control_loop::servo::Servo;
use septum_guest::management::Update;
use septum_guest::mmio::Mmio;
use septum_guest::rtc::Rtc;
use septum_guest::schedule::Windows;
use septum_guest::shared::{Doorbell, SharedMemory};
use septum_guest::tree::Tree;
use septum_guest::ttc::Ttc;
use septum_guest::{Controller, console, interrupt, println, timer, watchdog};
use septum_telemetry::{Record, Telemetry};

use crate::services::Services;

const PERIOD: Duration = Duration::from_millis(1);
/// The set points, in micrometres. Each alarm moves on to the next.
const SET_POINTS: [i64; 4] = [10_000, -25_000, 40_000, 0];

// Intervals, in periods.
const FEED_EVERY: u64 = 10;
const CONFIRM_AFTER: u64 = 50;
const RING_EVERY: u64 = 500;
const FIRST_REPORT: u64 = 1000;
const REPORT_EVERY: u64 = 60_000;

const TIMER_PRIORITY: u8 = 0x40;
const RTC_PRIORITY: u8 = 0x80;
const UART_PRIORITY: u8 = 0xc0;

/// What the interrupt handler tells the idle loop.
#[derive(Default)]
struct Mailbox {
    telemetry: Record,
    keys: AtomicU32,
    quits: AtomicU32,
}

/// What the interrupt handler owns.
struct Control<'a> {
    controller: Controller,
    rtc: Option<Rtc>,
    ttc: Option<Ttc>,
    uart_line: Option<u32>,
    watchdog: Option<Mmio>,
    shared: Option<&'a Record>,
    doorbell: Option<Doorbell>,
    mailbox: &'a Mailbox,
    schedule: Schedule,
    servo: Servo,
    alarms: u64,
}

impl Control<'_> {
    fn on_interrupt(&mut self) {
        let now = timer::now();
        let Some(interrupt) = self.controller.acknowledge() else {
            return;
        };
        let line = interrupt.line();
        if line == timer::LINE {
            self.on_timer(now);
        } else if let Some(rtc) = self.rtc.filter(|rtc| rtc.line == line) {
            rtc.set_alarm(1);
            self.alarms += 1;
        } else if let Some(ttc) = self.ttc.filter(|ttc| ttc.line == line) {
            ttc.acknowledge();
            self.alarms += 1;
        } else if self.uart_line == Some(line) {
            self.on_key();
        }
        self.controller.end(interrupt);
    }

    fn on_timer(&mut self, now: u64) {
        if !self.schedule.begin(now) {
            return;
        }
        timer::set(self.schedule.due);
        let set_point = SET_POINTS[self.alarms as usize % SET_POINTS.len()];
        let telemetry = Telemetry {
            periods: self.schedule.periods,
            missed: self.schedule.missed,
            jitter_min: timer::nanoseconds(self.schedule.min_jitter),
            jitter_mean: timer::nanoseconds(self.schedule.mean_jitter()),
            jitter_max: timer::nanoseconds(self.schedule.max_jitter),
            alarms: self.alarms,
            set_point,
            position: self.servo.step(set_point),
        };
        telemetry.publish(&self.mailbox.telemetry);
        if let Some(record) = self.shared {
            telemetry.publish(record);
        }
        if let Some(doorbell) = self.doorbell
            && telemetry.periods.is_multiple_of(RING_EVERY)
        {
            doorbell.ring();
        }
        if let Some(refresh) = self.watchdog
            && telemetry.periods % FEED_EVERY == 1
        {
            refresh.write(0, 0);
        }
    }

    /// Takes one key only, so that a flood of them cannot keep the timer's interrupt waiting.
    fn on_key(&self) {
        let count = match console::key() {
            Some(b'q') => &self.mailbox.quits,
            Some(_) => &self.mailbox.keys,
            None => return,
        };
        count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

/// Reports now and then, and at each key, until `q` is pressed.
fn idle(mailbox: &Mailbox, services: &mut Services, mut update: Option<Update>) {
    let (mut next_report, mut keys_seen) = (FIRST_REPORT, 0);
    loop {
        interrupt::wait();
        let Some(telemetry) = Telemetry::read(&mailbox.telemetry) else {
            continue;
        };
        services.serve(&telemetry);
        if let Some(update) = update.take_if(|_| telemetry.periods >= CONFIRM_AFTER) {
            update.confirm();
            println!("version {} works", update.version);
        }
        let (keys, quit) = (mailbox.keys.load(Relaxed), mailbox.quits.load(Relaxed) != 0);
        let elapsed = telemetry.periods + telemetry.missed;
        if elapsed >= next_report {
            next_report = elapsed + REPORT_EVERY;
        } else if keys == keys_seen && !quit {
            continue;
        }
        keys_seen = keys;
        println!("{telemetry}");
        if quit {
            return;
        }
    }
}

/// The time from which periods count. On a shared core each then begins as a window does.
fn first_tick(tree: Tree) -> u64 {
    let now = timer::now();
    let start = Windows::find(tree).and_then(|windows| windows.next_start(now));
    start.unwrap_or(now)
}

fn main(tree: Tree) {
    let controller = Controller::for_this_cpu(tree).expect("the tree has no interrupt controller");
    let rtc = Rtc::find(tree);
    let memory = SharedMemory::all(tree).find(|memory| !memory.read_only);
    let watchdog = watchdog::refresh_frame(tree);
    let services = &mut Services::find(tree);
    let update = Update::find(tree);
    let uart_line = console::interrupt_on_keys();
    println!(
        "control loop started at 1 kHz on a {}; any key reports, q powers off",
        controller.name()
    );

    controller.distribute(true);
    controller.enable(timer::LINE, TIMER_PRIORITY);
    if let Some(rtc) = rtc {
        rtc.set_alarm(1);
        rtc.let_through(true);
        controller.enable(rtc.line, RTC_PRIORITY);
    }
    let ttc = Ttc::start(tree).inspect(|ttc| controller.enable(ttc.line, RTC_PRIORITY));
    if let Some(line) = uart_line {
        controller.enable(line, UART_PRIORITY);
    }

    let mailbox = Mailbox::default();
    let mut control = Control {
        controller,
        rtc,
        ttc,
        uart_line,
        watchdog,
        shared: memory.and_then(|memory| memory.words.first_chunk()),
        doorbell: memory.and_then(|memory| memory.doorbell),
        mailbox: &mailbox,
        schedule: Schedule::new(first_tick(tree), timer::ticks(PERIOD)),
        servo: Servo::default(),
        alarms: 0,
    };
    timer::set(control.schedule.due);
    interrupt::with_handler(
        || control.on_interrupt(),
        || idle(&mailbox, services, update),
    );
}

septum_guest::entry!(main);

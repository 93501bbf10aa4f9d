//! Single interrupts.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, println, timer};

use crate::arch::{Alarm, Source, TIMES_CLAIMS, clock, stamp};
use crate::{PATIENCE, ROUTINE, report};

const SAMPLES: usize = 101;
/// How far ahead the timer is set, in instructions: beyond any trap that setting it may take.
const TIMER_LEAD: u64 = 20_000;

/// The latency and round trip of a device's line and of the timer. The handler is longer than the
/// probe's, so round trips compare only with this guest's own on bare QEMU.
pub fn latency(tree: Tree, controller: Controller) {
    let source = Source::first(tree);
    controller.enable(source.line, ROUTINE);
    let raise = || {
        let start = clock::now();
        source.drive(true);
        start
    };
    measure::<TIMES_CLAIMS>("device", controller, raise, || source.drive(false));
    let alarm = Alarm::new(controller);
    measure::<false>("timer", controller, || alarm.set(TIMER_LEAD), timer::stop);
}

/// `raise` gives the time at which the line rises. `CLAIM` adds the time until the handler knows
/// which line that was.
fn measure<const CLAIM: bool>(
    name: &str,
    controller: Controller,
    raise: impl Fn() -> u64,
    lower: impl Fn() + Sync,
) {
    let (mut latencies, mut claims, mut round_trips) = ([0; SAMPLES], [0; SAMPLES], [0; SAMPLES]);
    for (sample, (latency, round_trip)) in latencies.iter_mut().zip(&mut round_trips).enumerate() {
        let (entered, claimed) = (AtomicU64::new(0), AtomicU64::new(0));
        let handler = || {
            if let Some(interrupt) = controller.acknowledge() {
                if CLAIM {
                    claimed.store(clock::now(), Relaxed);
                }
                entered.store(stamp::read(), Relaxed);
                lower();
                controller.end(interrupt);
            }
        };
        let limit = clock::now() + clock::ticks(PATIENCE);
        let (start, end) = interrupt::with_handler(handler, || {
            let start = raise();
            while entered.load(Relaxed) == 0 && clock::now() < limit {}
            (start, clock::now())
        });
        let Some(waited) = entered.into_inner().checked_sub(start) else {
            return println!("probe {name}_latency lost");
        };
        (*latency, *round_trip) = (waited, end - start);
        if CLAIM {
            claims[sample] = claimed.into_inner() - start;
        }
    }
    report(format_args!("{name}_latency"), &mut latencies);
    if CLAIM {
        report(format_args!("{name}_claim"), &mut claims);
    }
    report(format_args!("{name}_round_trip"), &mut round_trips);
}

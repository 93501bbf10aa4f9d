//! Single interrupts, and the order of many.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use septum_guest::gic::Gic;
use septum_guest::tree::Tree;
use septum_guest::{interrupt, println, timer};

use crate::source::Source;
use crate::{PATIENCE, ROUTINE, report, stamp};

const SAMPLES: usize = 101;
/// How far ahead the timer is set, in ticks: beyond any trap that setting it may take.
const TIMER_LEAD: u64 = 20_000;

/// The latency and round trip of a device's line and of the timer. The handler is longer than the
/// probe's, so round trips compare only with this guest's own on bare QEMU.
pub fn latency(tree: Tree, gic: Gic) {
    let [source, ..] = Source::three(tree);
    gic.enable(source.line, ROUTINE);
    let raise = || {
        let start = timer::now();
        source.drive(true);
        start
    };
    measure("device", gic, raise, || source.drive(false));
    let set = || {
        let due = timer::now() + TIMER_LEAD;
        timer::set(due);
        due
    };
    measure("timer", gic, set, timer::stop);
}

/// `raise` gives the time at which the line rises.
fn measure(name: &str, gic: Gic, raise: impl Fn() -> u64, lower: impl Fn() + Sync) {
    let (mut latencies, mut round_trips) = ([0; SAMPLES], [0; SAMPLES]);
    for (latency, round_trip) in latencies.iter_mut().zip(&mut round_trips) {
        let entered = AtomicU64::new(0);
        let handler = || {
            if let Some(interrupt) = gic.acknowledge() {
                entered.store(stamp::read(), Relaxed);
                lower();
                gic.end(interrupt);
            }
        };
        let limit = timer::now() + timer::ticks(PATIENCE);
        let (start, end) = interrupt::with_handler(handler, || {
            let start = raise();
            while entered.load(Relaxed) == 0 && timer::now() < limit {}
            (start, timer::now())
        });
        let Some(waited) = entered.into_inner().checked_sub(start) else {
            return println!("probe {name}_latency lost");
        };
        (*latency, *round_trip) = (waited, end - start);
    }
    report(format_args!("{name}_latency"), &mut latencies);
    report(format_args!("{name}_round_trip"), &mut round_trips);
}

/// The SGIs that have arrived, in order.
#[derive(Default)]
struct Arrivals {
    count: AtomicUsize,
    lines: [AtomicU32; 16],
}

impl Arrivals {
    fn take(&self, gic: Gic) {
        let Some(interrupt) = gic.acknowledge() else {
            return;
        };
        let index = self.count.load(Relaxed);
        self.lines[index].store(interrupt.line(), Relaxed);
        self.count.store(index + 1, Relaxed);
        if index == 0 {
            (8..16).for_each(|line| gic.send(line, 1));
            self.await_count(gic, 9);
        }
        gic.end(interrupt);
    }

    /// Lets interrupts in until `count` have come.
    fn await_count(&self, gic: Gic, count: usize) {
        let arrived = || (self.count.load(Relaxed) >= count).then_some(());
        interrupt::with_handler(|| self.take(gic), || timer::poll(PATIENCE / 10, arrived));
    }
}

/// Raises eight SGIs, and inside the first one's handler eight that are more urgent. A higher
/// number is more urgent, and each eight are raised from the least urgent up.
pub fn order(gic: Gic) {
    for line in 0..16 {
        gic.enable(line, 0xe0 - 8 * line as u8);
    }
    let arrivals = Arrivals::default();
    let start = timer::now();
    (0..8).for_each(|line| gic.send(line, 1));
    arrivals.await_count(gic, 16);
    let total = timer::now() - start;
    if arrivals.count.load(Relaxed) < 16 {
        return println!("probe nested_misplaced lost");
    }
    let due = [7].into_iter().chain((8..16).rev()).chain((0..7).rev());
    let pairs = arrivals.lines.iter().zip(due);
    let misplaced = pairs.filter(|(line, due)| line.load(Relaxed) != *due);
    println!("probe nested_misplaced {}", misplaced.count());
    println!("probe nested_total {total}");
}

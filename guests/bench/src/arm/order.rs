//! The order of more interrupts than the list registers hold.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use septum_guest::gic::Gic;
use septum_guest::tree::Tree;
use septum_guest::{interrupt, println, timer};

use crate::PATIENCE;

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
pub fn order(_: Tree, gic: Gic) {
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

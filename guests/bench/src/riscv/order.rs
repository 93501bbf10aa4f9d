//! The order of nested interrupts. A PLIC has no running priority, so a handler that lets others in
//! first raises the threshold to its own.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use septum_guest::plic::{Plic, THRESHOLD};
use septum_guest::tree::Tree;
use septum_guest::{interrupt, println};

use super::{Source, clock};
use crate::PATIENCE;

/// The sources by their place, in the order in which they are due.
const DUE: [usize; 10] = [1, 3, 2, 3, 2, 3, 2, 3, 2, 0];

struct Arrivals {
    plic: Plic,
    /// Each has a priority of one more than its place.
    sources: [Source; 4],
    count: AtomicUsize,
    misplaced: AtomicUsize,
}

impl Arrivals {
    fn take(&self) {
        let Some(interrupt) = self.plic.acknowledge() else {
            return;
        };
        let place = self.sources.iter().position(|s| s.line == interrupt.line());
        let place = place.expect("an interrupt that nobody raised");
        self.sources[place].drive(false);
        let index = self.count.fetch_add(1, Relaxed);
        let is_misplaced = DUE.get(index) != Some(&place);
        self.misplaced.fetch_add(is_misplaced.into(), Relaxed);
        if index == 0 {
            self.plic.page().write(THRESHOLD, place as u32 + 1);
            for count in (3..DUE.len()).step_by(2) {
                self.raise_and_await(&self.sources[2..], count);
            }
            self.plic.page().write(THRESHOLD, 0);
        }
        self.plic.end(interrupt);
    }

    /// Lets interrupts in until `count` have come in all.
    fn raise_and_await(&self, sources: &[Source], count: usize) {
        sources.iter().for_each(|source| source.drive(true));
        let limit = clock::now() + clock::ticks(PATIENCE / 10);
        let wait = || while self.count.load(Relaxed) < count && clock::now() < limit {};
        interrupt::with_handler(|| self.take(), wait);
    }
}

/// Raises two lines, and inside the first one's handler eight interrupts of two more urgent lines,
/// a pair at a time. The less urgent of two is raised first, and has the number that would win a tie.
pub fn order(tree: Tree, plic: Plic) {
    let arrivals = Arrivals {
        plic,
        sources: Source::several(tree),
        count: AtomicUsize::new(0),
        misplaced: AtomicUsize::new(0),
    };
    for (source, priority) in arrivals.sources.iter().zip(1..) {
        plic.enable(source.line, 0xe0 - 0x20 * priority);
    }
    let start = clock::now();
    arrivals.raise_and_await(&arrivals.sources[..2], DUE.len());
    let total = clock::now() - start;
    if arrivals.count.into_inner() < DUE.len() {
        return println!("probe nested_misplaced lost");
    }
    println!("probe nested_misplaced {}", arrivals.misplaced.into_inner());
    println!("probe nested_total {total}");
}

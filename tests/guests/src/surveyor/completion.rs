//! Two partitions: one holds a claimed source, and the other completes it.

use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::plic::CLAIM;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{Controller, println};
use septum_test_guests::bench::{NORMAL, Source, doze_until, take, word};

const GLANCE: Duration = Duration::from_millis(2);
const TRIES: usize = 10_000;

fn signals(tree: Tree) -> [&'static AtomicU64; 2] {
    let words = SharedMemory::all(tree).next().expect("no memory").words;
    [&words[word::READY], &words[word::FINISH]]
}

/// Says whether its source, raised again, came again before it had completed it.
pub fn hold(tree: Tree, plic: Controller) {
    let ([holding, done], source) = (signals(tree), Source::device(tree));
    plic.enable(source.line(), NORMAL);
    source.drive(true);
    let interrupt = take(plic, source.line());
    source.drive(false);
    source.drive(true);
    // Only the timer may wake it.
    plic.page().write(0, 7);
    holding.store(1, SeqCst);
    doze_until(plic, GLANCE, || done.load(SeqCst) != 0);
    plic.page().write(0, 0);
    if plic.acknowledge() == Some(interrupt) {
        return println!("completed by another");
    }
    plic.end(interrupt);
    take(plic, source.line());
    println!("completed by its owner alone");
}

/// Completes a source that is not its own, in its own context.
pub fn complete(tree: Tree, plic: Controller, source: u32) {
    let [holding, done] = signals(tree);
    doze_until(plic, GLANCE, || holding.load(SeqCst) != 0);
    (0..TRIES).for_each(|_| plic.page().write(CLAIM, source));
    done.store(1, SeqCst);
}

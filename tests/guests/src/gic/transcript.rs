//! What a scenario has seen. It is printed only at the end: each character is a trap, which would
//! give a virtual GIC the chance to catch up on work that it had forgotten.
//!
//! One core writes at a time, since `Remote::run` waits for the other.

use core::fmt::Debug;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use septum_guest::{console, println};

static FIRST: [AtomicU64; 96] = [const { AtomicU64::new(0) }; 96];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static DIGEST: AtomicU64 = AtomicU64::new(0);

/// Records an observation.
pub fn record(value: u64) {
    let count = COUNT.load(Relaxed);
    if let Some(slot) = FIRST.get(count) {
        slot.store(value, Relaxed);
    }
    COUNT.store(count + 1, Relaxed);
    DIGEST.store(
        (DIGEST.load(Relaxed) ^ value).wrapping_mul(0x100_0000_01b3),
        Relaxed,
    );
}

/// Records an observation, which must be as expected.
#[track_caller]
pub fn see<T: Copy + Debug + PartialEq + Into<u64>>(seen: T, expected: T) {
    let count = COUNT.load(Relaxed);
    assert!(
        seen == expected,
        "observation {count}: saw {seen:#x?}, expected {expected:#x?}"
    );
    record(seen.into());
}

/// Prints the first observations, and a digest of them all.
pub fn print() {
    let count = COUNT.load(Relaxed);
    for row in FIRST[..count.min(FIRST.len())].chunks(8) {
        row.iter()
            .for_each(|value| console::print(format_args!("{:x} ", value.load(Relaxed))));
        println!("seen");
    }
    println!(
        "passed: {count} observations, digest {:016x}",
        DIGEST.load(Relaxed)
    );
}

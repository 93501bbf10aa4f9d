//! Events for the journal.

use septum_protocols::journal::{Journal, Kind};
use septum_protocols::wiring::health as wiring;
use septum_runtime::memory::PdAddress;
use septum_runtime::{memory, time};

pub fn journal() -> &'static Journal {
    memory::atomics(PdAddress(wiring::LOG))
}

/// Records what has happened to a child, or to its partition. A fault also makes the run fail.
#[inline(never)]
pub fn report(child: usize, kind: Kind, words: &[u64]) {
    let milliseconds = time::now() / time::ticks(1_000).max(1);
    journal().append(kind, child as u8, milliseconds, words);
}

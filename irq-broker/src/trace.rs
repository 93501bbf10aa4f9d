//! What the traced build records. Other builds have none of this.

use core::sync::atomic::Ordering::Relaxed;

pub use septum_protocols::trace::kind;
use septum_protocols::trace::{BROKER_RING, Ring};
use septum_runtime::{memory, time};

/// Appends a record to the partition's ring.
pub fn record(kind: u8, vcpu: usize, detail: u64) {
    let ring: &Ring = memory::shared(BROKER_RING);
    if ring.written.load(Relaxed) == 0 {
        ring.frequency.store(time::ticks(1_000_000), Relaxed);
    }
    ring.push(time::now(), kind, vcpu, detail);
}

/// The detail of a [`kind::EXIT`].
pub fn exit(label: u64, [first, second, ..]: [u64; 4]) -> u64 {
    #[cfg(target_arch = "riscv64")]
    use septum_protocols::riscv::fault::ACCESS;
    #[cfg(not(target_arch = "riscv64"))]
    use septum_protocols::sel4::fault::VM as ACCESS;
    label << 40 | if label == ACCESS { second } else { first } & ((1 << 40) - 1)
}

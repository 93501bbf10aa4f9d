//! What the workloads need of RISC-V.

mod alarm;
pub mod clock;
mod hurry;
mod order;
pub mod silicon;
mod source;
pub mod stamp;
mod storm;

use core::arch::asm;
use core::time::Duration;

use septum_guest::plic::{self, Plic};
use septum_guest::timer;
use septum_guest::tree::Node;

pub use alarm::Alarm;
pub use hurry::hurry;
pub use order::order;
pub use septum_guest::plic::Interrupt;
pub use source::Source;
pub use storm::storm;

pub const IPI: u32 = plic::SOFTWARE;
/// A device's line always reaches the hart by itself. What may trap is the claim.
pub const TIMES_CLAIMS: bool = true;

/// Bits of `sstatus` and `sie`.
const SIE: usize = 1 << 1;
const STIE: usize = 1 << 5;
const SEIE: usize = 1 << 9;

/// Visits a device's sources.
pub fn each_line(plic: Plic, node: Node, visit: impl FnMut(u32)) {
    let cells = 1 + usize::from(plic.is_aplic());
    let sources = (0..).map_while(|index| node.cell("interrupts", cells * index));
    sources.for_each(visit);
}

/// Nothing reads marks here.
pub fn mark<const STARTS: bool>() {}

/// Leaves the timer's interrupt pending and disabled, for [`give_way`].
pub fn prepare_to_give_way(plic: Plic) {
    plic.disable(timer::LINE);
    timer::set(0);
}

/// Lets the other harts run, where QEMU runs them in turn. It does not change harts at `pause`, but
/// it does at `wfi`, even at one that a pending interrupt ends at once.
pub fn give_way() {
    // SAFETY: the timer's interrupt is enabled only while all are masked.
    unsafe {
        asm!(
            "csrrci {status}, sstatus, {SIE}", "csrs sie, {timer}", "wfi", "csrc sie, {timer}",
            "csrw sstatus, {status}",
            status = out(reg) _, timer = in(reg) STIE, SIE = const SIE, options(nostack),
        );
    }
}

pub fn give_way_for(time: Duration) {
    let end = clock::now() + clock::ticks(time);
    while clock::now() < end {
        give_way();
    }
}

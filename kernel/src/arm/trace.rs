//! What the traced build records. Other builds have none of this.
//!
//! Every routed interrupt leaves the vector in this build, so that one function sees each listing.

pub use septum_protocols::trace::kind;
use septum_protocols::trace::{KERNEL_RINGS, Ring};

use super::{layout, now};
use crate::cpu::Cpu;

/// Appends a record to the core's ring, if it has one.
#[inline(always)]
pub fn record(cpu: &Cpu, kind: u8, intid: u16) {
    let slot = layout::status() + KERNEL_RINGS + 8 * u64::from(cpu.number.get());
    // SAFETY: the tool leaves 0 there, or the address of RAM that it has set aside for this core.
    if let Some(ring) = unsafe { *(slot as *const Option<&Ring>) } {
        ring.push(now(), kind, 0, intid.into());
    }
}

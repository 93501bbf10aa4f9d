//! Cache maintenance that a PD asks for through its VSpace capability.

use septum_protocols::PAGE;
use septum_protocols::sel4::error;

use super::system::CACHE_LINE;
use crate::boot;
use crate::invoke::{Invocation, Outcome};

/// Clean, invalidate, both, and unify with the instruction cache: in every configuration, the four
/// labels before that of the firmware call. Doing all of it serves for each.
const OPERATIONS: u64 = 4;

/// Maintains part of one page of the caller, whose address space is loaded.
pub fn invoke_vspace(request: &Invocation) -> Outcome {
    let before = u64::from(boot::info().labels.smc_call).wrapping_sub(request.label);
    if !(1..=OPERATIONS).contains(&before) {
        return Err(error::ILLEGAL_OPERATION);
    }
    let [start, end] = request.arguments()?;
    if end <= start {
        return Err(error::INVALID_ARGUMENT);
    } else if start / PAGE != (end - 1) / PAGE {
        return Err(error::RANGE);
    }
    // What the PD has not mapped, or is not RAM, has nothing in the caches.
    let ram = |&physical: &u64| translate!("s1e2r", physical) == Some(physical);
    if let Some(physical) = translate!("s12e0r", start).filter(ram) {
        let first = physical - physical % CACHE_LINE as u64;
        for line in (first..physical + (end - start)).step_by(CACHE_LINE) {
            // SAFETY: the line is mapped, and cleaning it changes no data.
            unsafe { core::arch::asm!("dc civac, {}", in(reg) line, options(nostack)) };
        }
        barrier!("dsb sy", "ic ialluis", "dsb ish");
    }
    Ok(0)
}

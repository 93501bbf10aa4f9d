//! Cache maintenance that a PD asks for through its VSpace capability.

use septum_kernel_core::{Invocation, Outcome};
use septum_protocols::PAGE;
use septum_protocols::address::PdAddress;
use septum_protocols::label::Error;

use crate::arm::processor::Cpu;
use crate::arm::{system, world};
use crate::image;

/// Clean, invalidate, both, and unify with the instruction cache: in every configuration, the four
/// labels before that of the firmware call. Doing all of it serves for each.
const OPERATIONS: u64 = 4;

/// Maintains part of one page of the caller.
pub fn invoke(cpu: &mut Cpu, call: Invocation) -> Outcome {
    let before = u64::from(image::info().labels.smc_call).wrapping_sub(call.label);
    if !(1..=OPERATIONS).contains(&before) {
        return Err(Error::IllegalOperation);
    }
    let [start, end] = cpu.arguments(call)?;
    if end <= start {
        return Err(Error::InvalidArgument);
    } else if start / PAGE != (end - 1) / PAGE {
        return Err(Error::Range);
    }
    // A call that has waited for its PD's window finds the last tenant's tables loaded.
    let caller = cpu.thread(call.caller).ok_or(Error::IllegalOperation)?;
    let vttbr = caller.spec.vttbr;
    cpu.arch.unload();
    world::load_address_space(vttbr);
    barrier!("isb");
    if let Some(physical) = system::locate_for_pd(PdAddress(start)) {
        system::write_back(physical, end - start);
        barrier!("ic ialluis", "dsb ish");
    }
    Ok(0)
}

//! Devices that guests take turns to own.
//!
//! Their lines have no receiver in the boot table, which keeps them off the path of all others.

use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU16, AtomicU64};

use septum_protocols::boot::{CANDIDATES, Candidate, CandidateLine, LINES, MAX_CANDIDATES, device};
use septum_protocols::sel4::error;

use super::{interrupt, system};
use crate::boot;
use crate::cpu::Cpu;
use crate::invoke::{Invocation, Outcome};
use crate::thread::Thread;

/// A descriptor's valid bit.
const VALID: u64 = 1;

/// Who has what. All zeros is a valid value.
#[repr(C)]
pub struct Owners {
    /// By device: its owner's index among the candidates, counted from 1.
    devices: [AtomicU16; MAX_CANDIDATES],
    /// By line: its receiver's index, counted from 1, above the channel's byte.
    lines: [AtomicU16; LINES],
}

/// See [`device`]. An invocation runs on its caller's core, which is also where the lines go.
#[cold]
pub fn invoke_device(cpu: &Cpu, index: u16, request: &Invocation) -> Outcome {
    // SAFETY: the tool maps the table read-only, with each entry that a capability names.
    let candidate = unsafe { &*(CANDIDATES as *const Candidate).add(index.into()) };
    let owners = &boot::shared().owners;
    let owner = &owners.devices[candidate.device as usize % MAX_CANDIDATES];
    let (caller, gic, this) = (request.caller, cpu.arch.gic(), index + 1);
    let lines = candidate.lines.iter().take_while(|line| line.intid != 0);
    let receiver = |intid: u16| &owners.lines[usize::from(intid) % LINES];
    match request.label {
        device::ATTACH => {
            (owner.compare_exchange(0, this, Acquire, Relaxed)).map_err(|_| error::DELETE_FIRST)?;
            for &CandidateLine { intid, channel } in lines {
                // An edge may have come since the last owner left.
                gic.line(intid).silence();
                interrupt::bring_here(cpu, intid);
                receiver(intid).store((caller.index() as u16 + 1) << 8 | channel, Relaxed);
            }
            set_valid(candidate, VALID);
        }
        device::WITHDRAW | device::RELEASE if owner.load(Relaxed) == this => {
            for &CandidateLine { intid, channel } in lines {
                gic.line(intid).silence();
                receiver(intid).store(0, Relaxed);
                let notified = &caller.notified;
                notified.set(notified.get() & !(1 << (channel % 64)));
            }
            set_valid(candidate, 0);
            if request.label == device::RELEASE {
                owner.store(0, Release);
            }
        }
        _ => return Err(error::ILLEGAL_OPERATION),
    }
    Ok(0)
}

/// Maps or unmaps the device. On return, no core can use what was there before, and all earlier
/// accesses to the device, the caller's included, are complete.
fn set_valid(candidate: &Candidate, valid: u64) {
    let (list, count) = (candidate.descriptors, candidate.descriptor_count as usize);
    // SAFETY: RAM is mapped at its physical address, and nothing writes the list.
    for &address in unsafe { core::slice::from_raw_parts(list as *const u64, count) } {
        // SAFETY: it is an aligned descriptor in RAM, which only the device's owner changes.
        let descriptor = unsafe { AtomicU64::from_ptr(address as *mut u64) };
        descriptor.store(descriptor.load(Relaxed) & !VALID | valid, Relaxed);
    }
    system::flush_guest(candidate.vttbr);
}

/// Notifies the owner of an acknowledged line, and says whether there is one. The line then stays
/// active until the owner acknowledges it.
#[inline(never)]
pub fn forward(cpu: &Cpu, intid: u16) -> bool {
    let [thread, channel] = (boot::shared().owners.lines[usize::from(intid) % LINES])
        .load(Relaxed)
        .to_be_bytes();
    let owner = thread.checked_sub(1).map(|index| Thread::get(index.into()));
    // What reaches another core was on its way to the last owner.
    let owner = owner.filter(|owner| ptr::eq(owner.home(), cpu));
    owner
        .inspect(|owner| interrupt::hand_to(cpu, intid, owner, channel))
        .is_some()
}

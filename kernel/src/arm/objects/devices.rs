//! Devices that guests take turns to own.
//!
//! Their lines have no receiver in the boot table. They have one on the core of their owner alone.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_kernel_core::{ChannelId, Invocation, Outcome};
use septum_protocols::boot::{CANDIDATES, Candidate, MAX_CANDIDATES, Owner, device};
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;

use crate::arm::processor::Cpu;
use crate::arm::shared::board;
use crate::arm::system::{self, VALID};

fn candidates() -> &'static [Candidate; MAX_CANDIDATES] {
    // SAFETY: the tool maps the table there, read-only.
    unsafe { &*(CANDIDATES as *const _) }
}

/// See [`device`]. An invocation runs on its caller's core, which is also where the lines go.
#[cold]
pub fn invoke(cpu: &mut Cpu, index: u16, call: Invocation) -> Outcome {
    let candidate = candidates()
        .get(usize::from(index))
        .ok_or(Error::InvalidCapability)?;
    let owner = board().device_owners.get(candidate.device as usize);
    let (owner, this) = (owner.ok_or(Error::InvalidCapability)?, index + 1);
    let lines = (candidate.lines.iter())
        .take_while(|line| line.intid != 0)
        .filter_map(|line| {
            Some((
                WiredIrq::new(line.intid.into())?,
                ChannelId::new(line.channel.into())?,
            ))
        });
    let gic = cpu.arch.gic;
    match call.label {
        device::ATTACH => {
            (owner.compare_exchange(0, this, Acquire, Relaxed)).map_err(|_| Error::DeleteFirst)?;
            for (line, channel) in lines {
                // An edge may have come since the last owner left.
                gic.line(line).silence();
                gic.set_target(line, gic.target);
                cpu.arch.lines.owners[line] = Owner::new(call.caller, channel.index() as u8);
            }
            set_valid(candidate, VALID);
        }
        device::WITHDRAW | device::RELEASE if owner.load(Relaxed) == this => {
            for (line, channel) in lines {
                gic.line(line).silence();
                cpu.arch.lines.owners[line] = Owner::default();
                cpu.withdraw(call.caller, 1 << channel.index());
            }
            set_valid(candidate, 0);
            if call.label == device::RELEASE {
                owner.store(0, Release);
            }
        }
        _ => return Err(Error::IllegalOperation),
    }
    Ok(0)
}

/// Maps or unmaps one of the [`candidates`]. On return, no core can use what was there before, and
/// all earlier accesses to the device, the caller's included, are complete.
fn set_valid(candidate: &Candidate, valid: u64) {
    let list = candidate.descriptors as *const *mut u64;
    for at in 0..candidate.descriptor_count as usize {
        // SAFETY: RAM is mapped at its physical address. The tool has listed that many addresses,
        // each of a descriptor that only the device's owner changes.
        let descriptor = unsafe { AtomicU64::from_ptr(list.add(at).read()) };
        descriptor.store(descriptor.load(Relaxed) & !VALID | valid, Relaxed);
    }
    system::flush_guest(candidate.vttbr);
}

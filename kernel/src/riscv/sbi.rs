//! The SBI calls that guests make often. Each reaches only the harts of the caller's own guest.
//!
//! The kernel answers these itself, since each has about 110 instructions and a trip to the broker
//! takes 800. It also has their legacy forms, and suspension. The rest are the broker's.

use septum_kernel_core::{Registers, Report};
use septum_protocols::id::{CoreId, Set, ThreadId};
use septum_protocols::label::Fault;
use septum_protocols::riscv::sbi::{self, *};

use super::emulate::{self, Exception};
use super::extensions::has;
use super::frame::{Frame, Unfinished};
use super::hart::{Cpu, Hart};
use super::redirect::redirect;
use super::system::{self, pending, status};
use super::vcpu::Vcpu;

/// `remote_fence_i`, `remote_sfence_vma`, and that for one ASID. Four more are for VMs.
const FENCES: u64 = 3;
const VM_FENCES: u64 = FENCES + 4;

/// Sets the results of the resident vCPU's call if that needs no scheduling, and says whether it has.
pub fn answer(hart: &mut Hart, frame: &mut Frame) -> bool {
    let (vcpu, &[first, .., function, extension]) = (&hart.vcpus.resident, frame.a());
    let outcome = match extension {
        BASE if !vcpu.monitor.is_present() => return base(vcpu, frame, function),
        TIME if function == 0 => {
            hart.timer.set_for_guest(first);
            SUCCESS
        }
        IPI if function == 0 => targets(vcpu, frame).map_or(INVALID_PARAM, |harts| {
            vcpu.remote.send_ipis(harts);
            SUCCESS
        }),
        RFENCE if function < FENCES => match targets(vcpu, frame) {
            None => INVALID_PARAM,
            Some(harts) if !(harts - vcpu.remote.own).is_empty() => return false,
            Some(_) => {
                system::fence();
                SUCCESS
            }
        },
        _ => return false,
    };
    frame.set_outcome(outcome);
    true
}

fn base(vcpu: &Vcpu, frame: &mut Frame, function: u64) -> bool {
    let value = match function {
        0 => VERSION,
        1 => IMPLEMENTATION,
        2 => 1,
        3 if frame.a()[0] == PMU => (vcpu.counters != 0).into(),
        3 => matches!(
            frame.a()[0],
            0..=legacy::SHUTDOWN | BASE | TIME | IPI | RFENCE | HSM | SRST | DBCN | SEPTUM
        )
        .into(),
        4 => csrr!(mvendorid),
        5 => csrr!(marchid),
        6 => csrr!(mimpid),
        _ => return false,
    };
    // These values may look negative, so they are no outcomes.
    frame.set_results(SUCCESS, value);
    true
}

/// The harts that a call names, if all are the guest's own.
fn targets(vcpu: &Vcpu, frame: &Frame) -> Option<Set<CoreId>> {
    let &[mask, base, ..] = frame.a();
    sbi::harts(mask, base, vcpu.remote.harts.bits()).map(Set::from_bits)
}

/// Deals with a call of the resident vCPU that [`answer`] has not.
pub fn finish(cpu: &mut Cpu, id: ThreadId) {
    let Some((thread, hart)) = cpu.thread_and_arch(id) else {
        return;
    };
    let frame = &mut thread.registers;
    let &[first, second, third, .., function, extension] = frame.a();
    let (next, function) = if extension < BASE {
        frame.unfinished = Unfinished::LegacyCall;
        (legacy_call(hart, frame), 0)
    } else {
        frame.unfinished = Unfinished::SbiCall;
        (call(hart, frame), function)
    };
    match next {
        Next::Return(outcome) => frame.complete(0, outcome),
        Next::Jump => {}
        Next::Fence(harts) => {
            system::fence();
            frame.complete(0, SUCCESS);
            // The vCPU waits for the other harts, and the kernel does not.
            if hart.vcpus.resident.remote.ask_for_fences(harts) {
                cpu.set_frozen(id, true);
            }
        }
        Next::Broker => {
            // A fence for a VM is for the one that the caller has in `hgatp`.
            let third = if extension == RFENCE {
                csrr!(hgatp)
            } else {
                third
            };
            let words = [extension << 32 | function, first, second, third];
            cpu.fault(id, Report::new(Fault::Sbi, words));
        }
    }
}

/// What remains to be done for a call.
enum Next {
    Return(u64),
    /// Nothing: the vCPU goes on elsewhere.
    Jump,
    Fence(Set<CoreId>),
    Broker,
}

fn call(hart: &Hart, frame: &mut Frame) -> Next {
    let (vcpu, &[first, .., function, extension]) = (&hart.vcpus.resident, frame.a());
    match (extension, function) {
        (RFENCE, ..FENCES) => targets(vcpu, frame).map_or(Next::Return(INVALID_PARAM), Next::Fence),
        (RFENCE, ..VM_FENCES) if hart.features.extensions.has(has::HYPERVISOR) => Next::Broker,
        // Only M-mode can put the hart to sleep, and to ask a PD about that would wake it.
        (HSM, HART_SUSPEND) if hart.is_in_guest() => suspend(hart, frame),
        (HSM, HART_GET_STATUS) if vcpu.remote.is_suspended(first) => Next::Return(SUSPENDED),
        (HSM | SRST | DBCN | PMU | SEPTUM, ..0x1_0000_0000) => Next::Broker,
        // Only a monitor makes these, after its own checks.
        (COVH | COVI | COVG, ..0x1_0000_0000) if !hart.is_in_guest() => Next::Broker,
        _ => Next::Return(NOT_SUPPORTED),
    }
}

/// Both of the default states are that of `wfi`. The vCPU is loaded.
fn suspend(hart: &Hart, frame: &mut Frame) -> Next {
    let (vcpu, &[kind, entry, opaque, ..]) = (&hart.vcpus.resident, frame.a());
    match kind as u32 {
        RETENTIVE => {
            vcpu.remote.suspend();
            Next::Return(SUCCESS)
        }
        NON_RETENTIVE if vcpu.executes(entry) => {
            vcpu.remote.suspend();
            csr!(csrw satp, 0);
            frame.set_status(frame.status() & !status::SIE);
            frame.set_results(hart.id.into(), opaque);
            frame.pc = entry;
            Next::Jump
        }
        NON_RETENTIVE => Next::Return(INVALID_ADDRESS),
        _ => Next::Return(INVALID_PARAM),
    }
}

fn legacy_call(hart: &mut Hart, frame: &mut Frame) -> Next {
    let &[first, .., extension] = frame.a();
    match extension {
        legacy::PUTCHAR | legacy::GETCHAR | legacy::SHUTDOWN => return Next::Broker,
        // A monitor has passed it on, so the guest's tables are not there to read a mask through.
        _ if !hart.is_in_guest() => return Next::Return(NOT_SUPPORTED),
        legacy::SET_TIMER => hart.timer.set_for_guest(first),
        legacy::CLEAR_IPI => csr!(csrc mip, pending::SSIP),
        legacy::SEND_IPI..=legacy::LAST_FENCE => {
            let remote = &hart.vcpus.resident.remote;
            match legacy_targets(first, remote.harts) {
                Ok(Some(harts)) if extension == legacy::SEND_IPI => remote.send_ipis(harts),
                Ok(Some(harts)) => return Next::Fence(harts),
                Ok(None) => return Next::Return(INVALID_PARAM),
                Err(exception) => {
                    redirect(&hart.features.extensions, frame, exception);
                    return Next::Jump;
                }
            }
        }
        _ => return Next::Return(NOT_SUPPORTED),
    }
    Next::Return(SUCCESS)
}

/// The harts in the mask at one of the loaded guest's addresses, if all are its `own`.
fn legacy_targets(address: u64, own: Set<CoreId>) -> Result<Option<Set<CoreId>>, Exception> {
    if address == 0 {
        return Ok(Some(own));
    }
    let mut mask = 0;
    for byte in 0..8 {
        mask |= emulate::load_byte(address.wrapping_add(byte))? << (8 * byte);
    }
    Ok(sbi::harts(mask, 0, own.bits()).map(Set::from_bits))
}

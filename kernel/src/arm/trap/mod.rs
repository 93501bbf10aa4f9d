//! Synchronous exceptions and system errors. Most become seL4's faults.
//!
//! Apart from SGIs and doorbells, all that the kernel completes needs the guest's own core, and registers that no
//! PD can reach: those of the GIC's CPU interface, identification, debugging and counters; sleep;
//! cache maintenance by address; and the firmware's workarounds.

mod doorbells;
mod outcome;
mod registers;
mod sgis;

use septum_gic::physical::IS_V3;
use septum_kernel_core::{Registers, Report};
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::boot::flag;
use septum_protocols::label::Fault;
use septum_protocols::psci;
use septum_protocols::syndrome::{LONG, Syndrome, class};
use spin::RelaxStrategy;

pub use self::outcome::Then;
use self::outcome::{exit, trapped};
use self::registers::at_system_register;
use self::sgis::{offer_sgi, send_sgi};
use super::direct::Direct;
use super::frame::Frame;
use super::processor::{Cpu, Processor};
use super::shared::Yield;
use super::vcpu::events;
use super::{aarch32, calls, system};
use crate::residence::Resident;

/// Handles any synchronous exception of the current thread but a system call.
#[inline(always)]
pub fn handle(cpu: &mut Cpu, syndrome: Syndrome) -> Then {
    if !cpu.arch.is_in_guest() {
        of_pd(cpu, syndrome);
        Then::Schedule
    } else if syndrome.class() == class::DATA_ABORT && syndrome.is_translation_fault() {
        at_unmapped_address(cpu, syndrome)
    } else if syndrome.class() == class::SYSTEM_REGISTER {
        at_system_register(cpu, syndrome, None)
    } else {
        of_other_kind(cpu, syndrome)
    }
}

/// A guest's load or store where nothing is mapped: usually at an emulated device.
fn at_unmapped_address(cpu: &mut Cpu, syndrome: Syndrome) -> Then {
    if is_knocked_out(&mut cpu.arch, syndrome) {
        return Then::Schedule;
    }
    let id = cpu.current();
    let Some((frame, processor)) = trapped(cpu) else {
        return Then::Schedule;
    };
    if !frame.is_usual() {
        return of_other_kind(cpu, syndrome);
    }
    let far = mrs!(far_el2);
    let (address, operand) = (reported_address(far), frame.register(syndrome.register()));
    if !IS_V3 && processor.vcpus.resident.routes.is_sgi_register(address) && is_word_store(syndrome)
    {
        frame.step();
        return send_sgi(cpu, operand);
    }
    processor.vcpus.resident.registers.fault_address = far;
    let words = [frame.pc(), address.0, 0, syndrome.0];
    if !syndrome.is_write() {
        // Only its parent answers a load.
    } else if !IS_V3 && address.0 == processor.vcpus.resident.offers.sgi_register {
        if is_word_store(syndrome) && offer_sgi(cpu, operand) {
            return Then::Schedule;
        }
    } else if syndrome.access().is_some() && doorbells::ring(&processor.gic, id, address, operand) {
        frame.step();
        return Then::Resume;
    }
    exit(cpu, id, Fault::Vm, words, operand)
}

/// An `SMC` or an `HVC`, at which the program counter stands.
fn at_call(cpu: &mut Cpu, syndrome: Syndrome) -> Then {
    let Some((thread, processor)) = cpu.thread_and_arch(cpu.current()) else {
        return Then::Schedule;
    };
    let [x0, x1] = [0, 1].map(|number| thread.registers.register(number));
    let workaround = || calls::work_around(x0 as u32, x1 as u32);
    if thread.spec.flags & flag::TRAP_WAIT != 0 {
        // As on seL4, its parent answers every call.
    } else if x0 as u32 & !psci::SMC64 == psci::CPU_SUSPEND {
        thread.registers.complete(0, psci::SUCCESS);
        return sleep(cpu);
    } else if let Some(result) = processor.has_workarounds.then(workaround).flatten() {
        thread.registers.complete(0, result);
        return Then::Resume;
    }
    exit(cpu, cpu.current(), Fault::Vcpu, [syndrome.0, 0, 0, 0], x0)
}

/// Sleeps for the guest, which may always wake early. A direct guest's core must not sleep where no
/// knock would wake it.
#[inline(always)]
fn sleep(cpu: &mut Cpu) -> Then {
    let processor = &cpu.arch;
    match processor.direct {
        Some(_) if processor.gic.is_listening() => Then::Sleep,
        None if !calls::has_pending(&processor.gic) => lend_or_sleep(cpu),
        _ => Then::Resume,
    }
}

#[inline(never)]
fn lend_or_sleep(cpu: &mut Cpu) -> Then {
    match cpu.lend(cpu.arch.vcpus.resident.deadline()) {
        true => Then::Schedule,
        false => Then::Sleep,
    }
}

/// Any other trap of a guest.
#[inline(never)]
fn of_other_kind(cpu: &mut Cpu, syndrome: Syndrome) -> Then {
    let Some((frame, processor)) = trapped(cpu) else {
        return Then::Schedule;
    };
    let (fault, words) = match syndrome.class() {
        // The broker steps over a Thumb program's, which has two bytes.
        class::WFI_WFE if !processor.leaves_sleep_to_parent() && syndrome.0 & LONG != 0 => {
            frame.step();
            // `WFIT` has a time limit, which sleep would miss.
            return if syndrome.0 & 3 == 0 {
                sleep(cpu)
            } else {
                Then::Resume
            };
        }
        _ if aarch32::has_failed(syndrome, frame.spsr()) => {
            frame.step();
            return Then::Resume;
        }
        class::SMC | class::SMC32 => return at_call(cpu, syndrome),
        // These alone leave the program counter after themselves.
        class::HVC | class::HVC32 => {
            frame.repeat_call();
            return at_call(cpu, syndrome);
        }
        class::DATA_ABORT if syndrome.is_permission_fault() && syndrome.is_cache_maintenance() => {
            maintain_cache(frame);
            return Then::Resume;
        }
        class::INSTRUCTION_ABORT
            if syndrome.is_translation_fault() && is_knocked_out(processor, syndrome) =>
        {
            return Then::Schedule;
        }
        class::DATA_ABORT | class::INSTRUCTION_ABORT => {
            processor.vcpus.resident.registers.fault_address = mrs!(far_el2);
            let address = faulting_address(syndrome).map_or(u64::MAX, |address| address.0);
            let is_fetch = syndrome.class() == class::INSTRUCTION_ABORT;
            let marked = if frame.is_big_endian() {
                syndrome.big_endian()
            } else {
                syndrome
            }
            .0;
            (Fault::Vm, [frame.pc(), address, is_fetch.into(), marked])
        }
        _ => match aarch32::as_system_register(syndrome, frame) {
            Some((wide, operand)) => {
                return at_system_register(cpu, wide, Some((syndrome, operand)));
            }
            None => (Fault::Vcpu, [syndrome.0, 0, 0, 0]),
        },
    };
    let operand = frame.register(syndrome.register());
    exit(cpu, cpu.current(), fault, words, operand)
}

/// Whether a knock may have caused a direct guest's translation fault. It then steps outside, and
/// tries again.
#[inline(always)]
fn is_knocked_out(processor: &mut Processor, syndrome: Syndrome) -> bool {
    const BELOW_ROOT: u64 = 0b10;
    /// For a fault on the walk of a 32-bit guest's tables, QEMU gives their level.
    const ON_WALK: u64 = 1 << 7;
    let is_knocked = syndrome.0 & (BELOW_ROOT | ON_WALK) != BELOW_ROOT
        && (processor.direct.as_mut()).is_some_and(Direct::may_have_been_unmapped);
    if is_knocked {
        processor.unload();
        Yield::relax();
    }
    is_knocked
}

fn is_word_store(syndrome: Syndrome) -> bool {
    (syndrome.access()).is_some_and(|access| access.write && access.size == 4)
}

#[cold]
fn of_pd(cpu: &mut Cpu, syndrome: Syndrome) {
    let id = cpu.current();
    let Some((pd, processor)) = cpu.thread_and_arch(id) else {
        return;
    };
    let (frame, pc, status) = (&pd.registers, pd.registers.pc(), syndrome.0);
    let (fault, words) = match syndrome.class() {
        // With `TGE` set, the first use of the FPU may show as either. If it was not that, it traps
        // again.
        class::UNKNOWN | class::FPU if processor.lend_fpu(id, pd.spec) => {
            pd.registers.is_plain = false;
            return;
        }
        class::DATA_ABORT => (Fault::Vm, [pc, mrs!(far_el2), 0, status]),
        class::INSTRUCTION_ABORT => (Fault::Vm, [pc, pc, 1, status]),
        _ => (
            Fault::UserException,
            [pc, frame.sp_el0, frame.spsr(), status],
        ),
    };
    cpu.fault(id, Report::new(fault, words));
}

/// The address of a guest's abort, of a kind that sets `HPFAR_EL2`. After any other, that is stale.
fn reported_address(far: u64) -> GuestPhys {
    GuestPhys((mrs!(hpfar_el2) & 0xfff_ffff_fff0) << 8 | far & 0xfff)
}

/// The address of any abort of a guest, if it can be found.
fn faulting_address(syndrome: Syndrome) -> Option<GuestPhys> {
    let is_denied = syndrome.is_permission_fault();
    if syndrome.is_translation_fault() || is_denied && syndrome.is_table_walk() {
        Some(reported_address(mrs!(far_el2)))
    } else if is_denied {
        system::translate_for_guest(GuestVirt(mrs!(far_el2)))
    } else {
        None
    }
}

/// A guest has invalidated a line of memory that it may only read. It must see what others have
/// written there, and they must lose nothing, so the line is cleaned too.
#[cold]
fn maintain_cache(frame: &mut Frame) {
    // If its tables have changed meanwhile, it tries again.
    if let Some(address) = system::locate_for_guest(GuestVirt(mrs!(far_el2))) {
        system::write_back(address, 1);
        frame.step();
    }
}

/// A system error. One for a posted write can come after its thread has left the core, so on a core
/// with a guest it is the guest's: otherwise a guest could crash the PDs that run after it.
///
/// Gives its syndrome if it is the current thread's.
pub fn system_error(cpu: &mut Cpu) -> Option<Syndrome> {
    let resident = cpu.arch.vcpus.resident.thread().get();
    let blamed = (cpu.arch.culprit.take()).or(resident.filter(|_| !cpu.arch.is_in_guest()));
    if let Some(vcpu) = blamed.and_then(|id| cpu.arch.vcpus.get(id)) {
        vcpu.events.note(events::ERROR);
        return None;
    }
    Some(Syndrome(class::SERROR << 26 | mrs!(esr_el2) & 0x3ff_ffff))
}

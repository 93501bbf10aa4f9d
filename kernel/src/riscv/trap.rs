//! What follows from each exception.

use septum_kernel_core::Report;
use septum_protocols::firmware::flag;
use septum_protocols::label::Fault;
use septum_protocols::riscv::cause;
use septum_protocols::riscv::sbi::{RFENCE, legacy};

use super::emulate::{self, Exception};
use super::frame::{CALL_LENGTH, Frame};
use super::hart::Cpu;
use super::redirect::redirect;
use super::system::status;
use super::vcpu::NO_STRAY;
use super::vcpu::monitor::Monitor;
use super::{firmware, sbi, windows};

const WFI: u64 = 0x1050_0073;
/// The status in which that traps only so that the kernel can sleep for the guest.
const SLEEPS: u64 = status::MPP_S | status::TW;

/// What follows an exception.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    /// The thread goes on. It is still loaded.
    Resume,
    /// The scheduler chooses.
    Schedule,
}

/// Handles an exception of the current thread, which is a PD. It is no system call.
pub fn of_pd(cpu: &mut Cpu, raised: Exception) -> Then {
    let id = cpu.current();
    let Some((pd, hart)) = cpu.thread_and_arch(id) else {
        return Then::Schedule;
    };
    let frame = &mut pd.registers;
    let Err(Exception { cause, value }) = emulate::attempt(hart, id, frame, raised) else {
        return Then::Resume;
    };
    let (fault, words) = match cause {
        cause::INSTRUCTION_ACCESS | cause::INSTRUCTION_PAGE => {
            (Fault::Vm, [frame.pc, value, 1, cause])
        }
        cause::LOAD_ACCESS | cause::LOAD_PAGE | cause::STORE_ACCESS | cause::STORE_PAGE => {
            (Fault::Vm, [frame.pc, value, 0, cause])
        }
        _ => (Fault::UserException, [frame.pc, frame.sp(), cause, 0]),
    };
    cpu.fault(id, Report::new(fault, words));
    Then::Schedule
}

/// The same for the resident vCPU.
pub fn of_guest(cpu: &mut Cpu, mut raised: Exception) -> Then {
    let id = cpu.current();
    let Some((vcpu, hart)) = cpu.thread_and_arch(id) else {
        return Then::Schedule;
    };
    let (frame, monitor) = (&mut vcpu.registers, &hart.vcpus.resident.monitor);
    if frame.status() & status::MPV != 0 {
        // What a VM does is its hypervisor's business, and never the broker's or the firmware's.
        if monitor.has(flag::VM) {
            firmware::leave_vm(cpu, id, raised);
            return Then::Schedule;
        }
        redirect(&hart.features.extensions, frame, raised);
        return Then::Resume;
    }
    let is_for_monitor = monitor.is_present() && !bypasses(monitor, frame, raised.cause);
    if !is_for_monitor || monitor.has(flag::HOT) {
        match emulate::attempt(hart, id, frame, raised) {
            Ok(()) => return Then::Resume,
            Err(instead) => raised = instead,
        }
    }
    let instruction = match raised.cause {
        _ if is_for_monitor => {
            firmware::leave_for_trap(cpu, id, raised);
            return Then::Schedule;
        }
        cause::SUPERVISOR_ECALL => {
            sbi::finish(cpu, id);
            return Then::Schedule;
        }
        _ if hart.vcpus.resident.stray == [frame.pc, raised.value] => {
            hart.vcpus.resident.stray = NO_STRAY;
            redirect(&hart.features.extensions, frame, raised);
            return Then::Resume;
        }
        cause::LOAD_ACCESS | cause::STORE_ACCESS => emulate::fetch(frame.pc).unwrap_or(0),
        cause::INSTRUCTION_ACCESS => 0,
        cause::ILLEGAL_INSTRUCTION if raised.value == WFI && frame.status() & SLEEPS == SLEEPS => {
            frame.step(CALL_LENGTH);
            windows::sleep(cpu);
            return Then::Schedule;
        }
        _ => {
            redirect(&hart.features.extensions, frame, raised);
            return Then::Resume;
        }
    };
    let report = emulate::report_access(frame, raised, instruction, csrr!(satp));
    cpu.fault(id, report);
    Then::Schedule
}

/// Whether a monitor has left this exception to Septum's usual ways.
fn bypasses(monitor: &Monitor, frame: &Frame, cause: u64) -> bool {
    match cause {
        cause::SUPERVISOR_ECALL => {
            let extension = frame.a()[7];
            let is_hot = matches!(
                extension,
                RFENCE | legacy::SET_TIMER | legacy::CLEAR_IPI..=legacy::LAST_FENCE
            );
            monitor.has(flag::HOT) && is_hot
        }
        cause::INSTRUCTION_ACCESS | cause::LOAD_ACCESS | cause::STORE_ACCESS => {
            monitor.has(flag::DEVICES)
        }
        _ => false,
    }
}

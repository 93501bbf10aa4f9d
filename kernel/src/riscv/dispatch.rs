//! From the vector to the next thread.
//!
//! Each entry starts at the top of the hart's stack, and has the only reference to the hart's state.

use septum_kernel_core::NEVER;
use septum_protocols::firmware::RUN;
use septum_protocols::riscv::cause;

use super::emulate::Exception;
use super::frame::{CALL_LENGTH, Frame};
use super::hart::{Cpu, Detour, Hart};
use super::tables::expected;
use super::trap::{self, Then};
use super::{firmware, interrupt, sbi};

/// The registers that are not in the frame during [`quick`]: gp, and s0 to s11.
const UNSAVED: u32 = 0x0ffc_0308;

/// Deals with a trap after which the same thread goes on, and says whether it was one.
///
/// Only the registers that a function may change are in the frame. Saving the rest would take an
/// SBI call past its target of 105 instructions. This has no [`Cpu`], so it cannot schedule.
pub extern "C" fn quick(hart: &mut Hart, frame: &mut Frame, cause: u64) -> bool {
    if cause == cause::SUPERVISOR_ECALL {
        return step_if(!hart.vcpus.resident.monitor.takes_hot_calls && sbi::answer(hart, frame));
    }
    if cause == cause::ILLEGAL_INSTRUCTION && hart.is_in_guest() {
        let monitor = &mut hart.vcpus.resident.monitor;
        return step_if(firmware::access_plain_csr(monitor, frame, csrr!(mepc), UNSAVED).is_some());
    }
    quick_otherwise(hart, cause)
}

#[inline(never)]
fn quick_otherwise(hart: &mut Hart, cause: u64) -> bool {
    match cause {
        cause::INTERRUPT.. => interrupt::serve_guest(hart, cause, !hart.is_in_guest()),
        cause::LOAD_ACCESS | cause::STORE_ACCESS => hart.timer.puts_off_access(),
        _ => false,
    }
}

/// Has the thread go on after its instruction if that is done, and says whether it is.
fn step_if(is_done: bool) -> bool {
    if is_done {
        csr!(csrw mepc, csrr!(mepc).wrapping_add(CALL_LENGTH));
    }
    is_done
}

/// Deals with every other trap, and with what [`quick`] has left to do.
pub extern "C" fn on_trap(cpu: &mut Cpu) -> ! {
    match csrr!(mcause) {
        cause @ cause::INTERRUPT.. => on_interrupt(cpu, cause),
        cause if !cpu.arch.is_in_guest() => on_exception::<false>(cpu, cause),
        cause::ILLEGAL_INSTRUCTION => on_illegal_instruction(cpu),
        cause => on_exception::<true>(cpu, cause),
    }
}

/// A guest's. It may be an access to a plain CSR, with a register that [`quick`] did not have.
#[inline(always)]
fn on_illegal_instruction(cpu: &mut Cpu) -> ! {
    if let Some((vcpu, hart)) = cpu.thread_and_arch(cpu.current()) {
        let (frame, monitor) = (&mut vcpu.registers, &mut hart.vcpus.resident.monitor);
        let has_vendors = monitor.runs_firmware && expected().firmware_csrs[0].number != 0;
        if firmware::access_plain_csr(monitor, frame, frame.pc, 0).is_some()
            || has_vendors && firmware::access_vendor_csr(frame).is_some()
        {
            frame.step(CALL_LENGTH);
            // SAFETY: it is the current thread, and nothing has unloaded it.
            unsafe { frame.resume() }
        }
    }
    on_exception::<true>(cpu, cause::ILLEGAL_INSTRUCTION)
}

#[inline(never)]
fn on_interrupt(cpu: &mut Cpu, cause: u64) -> ! {
    interrupt::serve_kernel(cpu, cause);
    leave(cpu)
}

#[inline(never)]
fn on_exception<const OF_GUEST: bool>(cpu: &mut Cpu, cause: u64) -> ! {
    let raised = Exception {
        cause,
        value: csrr!(mtval),
    };
    let then = if OF_GUEST {
        trap::of_guest(cpu, raised)
    } else {
        trap::of_pd(cpu, raised)
    };
    if then == Then::Resume
        && let Some(thread) = cpu.thread(cpu.current())
    {
        // SAFETY: it is the current thread, and `Then` says that it is still loaded.
        unsafe { thread.registers.resume() }
    }
    leave(cpu)
}

/// A PD's system call, which the vector has told from other traps.
pub extern "C" fn on_system_call(cpu: &mut Cpu, number: i64) -> ! {
    cpu.system_call(number);
    leave(cpu)
}

/// The same, compiled for one number.
pub extern "C" fn on_call<const NUMBER: i64>(cpu: &mut Cpu) -> ! {
    cpu.system_call(NUMBER);
    leave(cpu)
}

/// The same for a monitor's `RUN`.
pub extern "C" fn on_run(cpu: &mut Cpu) -> ! {
    if !firmware::run(cpu) {
        on_system_call(cpu, RUN)
    }
    leave(cpu)
}

/// Leaves the kernel for the most urgent thread that can run, sleeping until there is one.
#[inline(always)]
pub fn leave(cpu: &mut Cpu) -> ! {
    let detour = try_to_leave(cpu);
    leave_after(cpu, detour)
}

/// Returns only if something must happen first.
#[inline(always)]
fn try_to_leave(cpu: &mut Cpu) -> Detour {
    let Some(next) = cpu.schedule() else {
        return Detour::Sleep;
    };
    match next.arch.load(next.id, next.thread) {
        // SAFETY: the thread is now the current one, and is loaded.
        Ok(()) => unsafe { next.thread.registers.resume() },
        Err(detour) => detour,
    }
}

#[inline(never)]
fn leave_after(cpu: &mut Cpu, mut detour: Detour) -> ! {
    loop {
        match detour {
            Detour::Sleep if cpu.lend(NEVER) => {}
            Detour::Sleep => interrupt::wait(cpu),
            Detour::Fpu(thread) => cpu.arch.fpu.give_to(thread),
            Detour::MoveIn(vcpu) => {
                if let Some((thread, hart)) = cpu.thread_and_arch(vcpu) {
                    hart.move_in(vcpu, &mut thread.registers);
                }
            }
            Detour::Monitor(vcpu) => firmware::leave_for_event(cpu, vcpu),
        }
        detour = try_to_leave(cpu);
    }
}

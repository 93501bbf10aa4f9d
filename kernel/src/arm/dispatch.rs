//! From the vectors to the next thread.
//!
//! Each entry starts at the top of the core's stack, and has the only reference to the core's state.
//! It handles its event, and leaves the kernel through [`leave`] unless the same thread goes on.

use septum_gic::physical::Acknowledged;
use septum_kernel_core::NEVER;
use septum_protocols::syndrome::Syndrome;

use super::interrupt;
use super::processor::{Cpu, Detour};
use super::trap::{self, Then};

pub extern "C" fn on_system_call(cpu: &mut Cpu, number: i64) -> ! {
    cpu.system_call(number);
    leave(cpu)
}

/// The same, compiled for one number.
pub extern "C" fn on_call<const NUMBER: i64>(cpu: &mut Cpu) -> ! {
    cpu.system_call(NUMBER);
    leave(cpu)
}

pub extern "C" fn on_interrupt(cpu: &mut Cpu, acknowledged: Acknowledged) -> ! {
    interrupt::handle(cpu, acknowledged);
    leave(cpu)
}

pub extern "C" fn on_trap(cpu: &mut Cpu, syndrome: u64) -> ! {
    match trap::handle(cpu, Syndrome(syndrome)) {
        Then::Schedule => leave(cpu),
        Then::Resume => resume::<false>(cpu),
        Then::Sleep => resume::<true>(cpu),
    }
}

#[inline(always)]
fn resume<const SLEEPS: bool>(cpu: &mut Cpu) -> ! {
    match cpu.thread(cpu.current()) {
        // SAFETY: it is the current thread, and a `Then` has said that it is still loaded.
        Some(thread) => unsafe { thread.registers.resume::<SLEEPS>() },
        None => leave_after(cpu, Detour::Sleep),
    }
}

pub extern "C" fn on_system_error(cpu: &mut Cpu) -> ! {
    match trap::system_error(cpu) {
        Some(syndrome) => on_trap(cpu, syndrome.0),
        None => leave(cpu),
    }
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
        Ok(()) => unsafe { next.thread.registers.resume::<false>() },
        Err(detour) => detour,
    }
}

#[inline(never)]
fn leave_after(cpu: &mut Cpu, mut detour: Detour) -> ! {
    loop {
        match detour {
            Detour::Sleep if cpu.lend(NEVER) => {}
            Detour::Sleep => {
                if let Some(acknowledged) = interrupt::wait(cpu) {
                    interrupt::handle(cpu, acknowledged);
                }
            }
            Detour::MoveIn(vcpu) => cpu.arch.move_in(vcpu),
            Detour::Event(vcpu) => interrupt::report_event(cpu, vcpu),
            Detour::Knock => interrupt::answer_knock(cpu),
        }
        detour = try_to_leave(cpu);
    }
}

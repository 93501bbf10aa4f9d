//! From the vCPU to its monitor.

use septum_protocols::firmware::{Supervisor, exit, flag};
use septum_protocols::id::ThreadId;
use septum_protocols::riscv::cause;

use super::vm;
use crate::riscv::emulate::{self, Exception};
use crate::riscv::hart::Cpu;
use crate::riscv::system::{self, pending, status};
use crate::riscv::timer::now;
use crate::riscv::vcpu::monitor::event;

/// The bits of `mstatus` that a monitor sees and chooses.
pub const STATUS: u64 = SSTATUS
    | status::VS_DIRTY
    | status::MPV
    | status::MPP_S
    | status::TVM
    | status::TW
    | status::TSR;
const SSTATUS: u64 =
    status::SIE | status::SPIE | status::SPP | status::FS_DIRTY | status::SUM | status::MXR;

/// The resident vCPU was about to run, and its monitor has an event.
pub fn leave_for_event(cpu: &mut Cpu, id: ThreadId) {
    cpu.arch.unload();
    let vcpu = &mut cpu.arch.vcpus.resident;
    let mail = vcpu.remote.mail;
    let take_kick = || mail.map_or(0, |mail| mail.kicked.take());
    if vcpu.monitor.events == event::WAITS && take_kick() == 0 {
        // Whatever wakes the hart stays pending, for the kernel's next entry or for the monitor.
        csr!(csrw mie, vcpu.mie);
        barrier!("wfi");
        csr!(csrw mie, pending::MACHINE);
    }
    take_kick();
    let mut cause = exit::KICKED;
    if core::mem::take(&mut vcpu.monitor.events) & event::STARTED != 0
        && let Some(context) = &mut vcpu.monitor.context
    {
        cause = exit::START;
        context.identity = [csrr!(misa), csrr!(mvendorid), csrr!(marchid), csrr!(mimpid)];
    }
    leave_for_trap(cpu, id, Exception { cause, value: 0 });
}

/// The same for an exception of a confidential VM, with what only the hart knows of a guest-page fault.
#[cold]
pub fn leave_vm(cpu: &mut Cpu, id: ThreadId, mut raised: Exception) {
    if matches!(
        raised.cause,
        cause::INSTRUCTION_GUEST_PAGE | cause::LOAD_GUEST_PAGE | cause::STORE_GUEST_PAGE
    ) && let Some((thread, hart)) = cpu.thread_and_arch(id)
        && let Some(context) = &mut hart.vcpus.resident.monitor.context
    {
        raised.value = csrr!(mtval2) << 2 | raised.value & 3;
        context.instruction = emulate::fetch(thread.registers.pc).unwrap_or(0).into();
    }
    leave_for_trap(cpu, id, raised);
}

/// Gives the resident vCPU's state to its monitor.
pub fn leave_for_trap(cpu: &mut Cpu, id: ThreadId, raised: Exception) {
    cpu.arch.unload();
    let Some((thread, hart)) = cpu.thread_and_arch(id) else {
        return;
    };
    if let Some(units) = hart.vcpus.resident.monitor.vm {
        vm::leave(hart, id, units);
    }
    let (frame, vcpu) = (&thread.registers, &mut *hart.vcpus.resident);
    let monitor = &mut vcpu.monitor;
    let is_in_guest = !monitor.has(flag::FIRMWARE);
    let is_listening = core::mem::take(&mut monitor.is_listening);
    let context = monitor.context.as_deref_mut();
    let (true, Some(pd), Some(to)) = (is_listening, monitor.thread.get(), context) else {
        // It has crashed, and the broker will hear of that.
        return cpu.stop(id);
    };
    let [_, x @ ..] = &mut to.registers.x;
    system::copy(&frame.x, x);
    (to.registers.pc, to.mstatus) = (frame.pc, frame.status() & STATUS);
    (to.cause, to.value) = (raised.cause, raised.value);
    (to.mie, to.mip) = (vcpu.mie, csrr!(mip) & pending::SUPERVISOR);
    to.counters = [csrr!(mcycle), now(), csrr!(minstret)];
    if is_in_guest {
        to.registers.supervisor = Supervisor {
            stvec: csrr!(stvec),
            sscratch: csrr!(sscratch),
            sepc: csrr!(sepc),
            scause: csrr!(scause),
            stval: csrr!(stval),
            satp: vcpu.satp,
            scounteren: vcpu.scounteren,
        };
    }
    monitor.events |= event::EXITED;
    cpu.wake(pd);
}

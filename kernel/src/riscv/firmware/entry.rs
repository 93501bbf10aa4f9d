//! From the monitor back to its vCPU.

use septum_kernel_core::{Capability, Registers, Report, State};
use septum_protocols::extension;
use septum_protocols::firmware::{Context, View, action, flag};
use septum_protocols::id::{Set, ThreadId};
use septum_protocols::label::Fault;
use septum_protocols::riscv::BY_FIRMWARE;
use septum_protocols::riscv::image::Pmp;

use super::exit::STATUS;
use super::vm;
use crate::riscv::emulate::{self, Exception};
use crate::riscv::extensions::Lent;
use crate::riscv::frame::Frame;
use crate::riscv::hart::{Cpu, Hart};
use crate::riscv::system::{self, counter, pending, status};
use crate::riscv::timer::Alarm;
use crate::riscv::vcpu::monitor::event;
use crate::riscv::vcpu::{DELEGATED, FROM_VMS, Vcpu};
use crate::riscv::{redirect, sbi, shared};

/// Carries out the current PD's [`septum_protocols::firmware::RUN`], and says whether it may.
pub fn run(cpu: &mut Cpu) -> bool {
    let pd = cpu.thread(cpu.current());
    let Some(Capability::Run { vcpu: id }) = pd.map(|pd| pd.capability(extension::SLOT as u64))
    else {
        return false;
    };
    if cpu.is_ending() {
        // New views take long to clamp. It calls again in its next window.
        if let Some(pd) = cpu.thread(cpu.current()) {
            pd.registers.repeat_call();
        }
        cpu.forfeit();
        return true;
    }
    cpu.block(cpu.current(), State::Stopped);
    cpu.arch.make_resident(id);
    let monitor = &mut cpu.arch.vcpus.resident.monitor;
    let has_exited = monitor.events & event::EXITED != 0;
    monitor.events &= !event::EXITED;
    monitor.is_listening = true;
    // The broker may have stopped the vCPU since its exit, or started it afresh.
    if has_exited
        && cpu.state(id) == State::Running
        && let Some((thread, hart)) = cpu.thread_and_arch(id)
        && let Some(asked) = hart.vcpus.resident.monitor.context.take()
    {
        set_rights(hart, id, asked);
        set_registers(hart.vcpus.resident, &mut thread.registers, asked);
        set_interrupts(hart, asked);
        act(cpu, id, asked);
        cpu.arch.vcpus.resident.monitor.context = Some(asked);
    }
    true
}

/// Chooses between the guest and the firmware, and sets what that may reach.
fn set_rights(hart: &mut Hart, id: ThreadId, asked: &Context) {
    let vcpu = &mut *hart.vcpus.resident;
    let monitor = &mut vcpu.monitor;
    let changed = core::mem::replace(&mut monitor.flags, asked.flags) ^ asked.flags;
    let (is_firmware, has_new_views) = (monitor.has(flag::FIRMWARE), monitor.has(flag::NEW_VIEWS));
    (monitor.runs_firmware, monitor.takes_hot_calls) = (is_firmware, !monitor.has(flag::HOT));
    if has_new_views {
        clamp_views(vcpu, asked, hart.features.pmp_grain);
    }
    match changed & flag::FIRMWARE {
        0 => {}
        _ if is_firmware => vcpu.set_aside = core::mem::replace(&mut vcpu.lent, Lent::AT_REST),
        _ => vcpu.lent = vcpu.set_aside,
    }
    if asked.flags & (flag::WIPE_FPU | flag::TRAPPED | flag::VM) != 0 {
        set_units(hart, id, asked);
    }
    if has_new_views || changed & (flag::FIRMWARE | flag::CLAIMS | flag::VM) != 0 {
        hart.vcpus.resident.set_view();
    }
}

#[inline(never)]
fn set_units(hart: &mut Hart, id: ThreadId, asked: &Context) {
    if asked.flags & flag::WIPE_FPU != 0 {
        hart.wipe_units(id);
    }
    let vcpu = &mut *hart.vcpus.resident;
    if asked.flags & flag::TRAPPED != 0 {
        vcpu.lent.hstatus = redirect::after_own_trap(vcpu.lent.hstatus);
    }
    if asked.flags & (flag::VM | flag::FIRMWARE) == flag::VM {
        vm::enter(hart, id, asked.value);
    }
}

/// Takes from the monitor's views all that the partition does not have.
#[cold]
fn clamp_views(vcpu: &mut Vcpu, asked: &Context, grain: u64) {
    let Some(granted) = vcpu.granted else { return };
    let monitor = &mut vcpu.monitor;
    let kept = match asked.flags & flag::VM {
        0 => &mut monitor.views,
        _ => core::slice::from_mut(&mut monitor.vm_view),
    };
    for (kept, view) in kept.iter_mut().zip(&asked.views) {
        *kept = clamp(view, grain, &granted.pmp);
    }
    // Memory may have changed hands, with new code in it.
    barrier!("fence.i");
}

#[inline(never)] // `make prove` starts here.
fn clamp(view: &View, grain: u64, granted: &Pmp) -> Pmp {
    view.at_grain(grain).clamped(granted)
}

fn set_registers(vcpu: &mut Vcpu, frame: &mut Frame, asked: &Context) {
    let [_, x @ ..] = &asked.registers.x;
    system::copy(x, &mut frame.x);
    frame.pc = asked.registers.pc;
    vcpu.mie = asked.mie & pending::SUPERVISOR | pending::MACHINE;
    if vcpu.monitor.runs_firmware {
        frame.set_status(asked.mstatus & status::FS_DIRTY);
        (vcpu.satp, vcpu.medeleg, vcpu.scounteren) = (0, 0, counter::TIME);
        csr!(csrw mideleg, 0);
        return;
    }
    vcpu.mie |= asked.mie & (pending::OF_VMS | vcpu.overflow());
    let supervisor = &asked.registers.supervisor;
    frame.set_status(asked.mstatus & STATUS);
    (vcpu.satp, vcpu.scounteren) = (supervisor.satp, supervisor.scounteren);
    vcpu.medeleg = asked.medeleg & (DELEGATED | FROM_VMS);
    csr!(csrw mideleg, asked.mideleg & pending::SUPERVISOR | vcpu.overflow());
    // PDs need `time`, so that is always there.
    csr!(csrw mcounteren, asked.mcounteren & (counter::CYCLE | counter::INSTRET) | counter::TIME | vcpu.counters);
    csr!(csrw stvec, supervisor.stvec);
    csr!(csrw sscratch, supervisor.sscratch);
    csr!(csrw sepc, supervisor.sepc);
    csr!(csrw scause, supervisor.scause);
    csr!(csrw stval, supervisor.stval);
}

fn set_interrupts(hart: &mut Hart, asked: &Context) {
    csr!(csrs mip, asked.raise & pending::SSIP);
    csr!(csrc mip, asked.lower & pending::SSIP);
    if (asked.raise | asked.lower) & pending::STIP != 0 {
        hart.timer.force_for_guest(asked.lower & pending::STIP == 0);
    }
    hart.timer.set(Alarm::Firmware, asked.deadline);
    for (other, mail) in hart
        .vcpus
        .resident
        .remote
        .fellows(Set::from_bits(asked.kick))
    {
        // One interrupt serves until that vCPU exits, so a flood cannot hold up the PDs of its hart.
        if mail.kicked.raise(1) == 0 {
            shared::ask(other, shared::KICK);
        }
    }
}

/// The broker gets nothing here that a guest could not have sent it.
fn act(cpu: &mut Cpu, id: ThreadId, asked: &Context) {
    let Some(thread) = cpu.thread(id) else { return };
    let frame = &mut thread.registers;
    match asked.action {
        action::RESUME => {}
        action::WAIT => {
            // A PD of its priority must not be kept waiting by its sleep.
            let event = if cpu.give_way(id) {
                event::KICKED
            } else {
                event::WAITS
            };
            cpu.arch.vcpus.resident.monitor.events |= event;
        }
        action::CALL => sbi::finish(cpu, id),
        action::ACCESS => {
            // The cause shares a word with the instruction, and must not reach into that.
            let refused = Exception {
                cause: u64::from(asked.cause as u8) | BY_FIRMWARE,
                value: asked.value,
            };
            let report = emulate::report_access(frame, refused, asked.instruction as u32, 0);
            cpu.fault(id, report);
        }
        _ => {
            let words = [frame.pc, asked.value, asked.cause, 0];
            cpu.fault(id, Report::new(Fault::Firmware, words));
        }
    }
}

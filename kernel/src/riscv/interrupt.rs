//! M-mode's interrupts: other harts, the timer, and the lines of PDs. A guest's lines go straight to
//! S-mode, and never come here.

use septum_protocols::Bits;
use septum_protocols::irq::WiredIrq;
use septum_protocols::riscv::{self, cause};

use super::hart::{Cpu, Hart};
use super::shared;
use super::system::pending;
use super::tables;
use super::timer::Alarm;
use super::vcpu::monitor::event;
use super::{controller, devices, local_line};
use crate::image;

/// What a PD that has [`riscv::ALARM`] takes for that alarm's line.
pub const TIMER_LINE: WiredIrq = WiredIrq::new(riscv::TIMER_LINE as u64).unwrap();

/// Does what an interrupt means for the resident vCPU, and says whether that is all. `is_in_pd` says
/// that it has interrupted a PD.
#[inline(never)]
pub fn serve_guest(hart: &mut Hart, cause: u64, is_in_pd: bool) -> bool {
    match cause {
        cause::MACHINE_TIMER => hart.timer.serve_guest(),
        cause::MACHINE_SOFTWARE => {
            devices::msip(hart.id).write(0);
            barrier!("fence o, rw");
            if hart.vcpus.resident.remote.serve() && is_in_pd {
                hart.turn_fellows_away();
            }
            hart.shared.requests.peek() == 0
        }
        _ => false,
    }
}

/// Does the rest.
pub fn serve_kernel(cpu: &mut Cpu, cause: u64) {
    match cause {
        cause::MACHINE_TIMER => serve_alarms(cpu),
        cause::MACHINE_SOFTWARE => {
            let requests = cpu.arch.shared.requests.take();
            if requests & shared::FENCED != 0 {
                release_fenced(cpu);
            }
            if requests & shared::LOCAL_LINE != 0 {
                notify_owner(cpu, local_line::line());
            }
            cpu.collect();
        }
        // It is the lender's, which takes it once it has the hart again.
        cause::MACHINE_EXTERNAL if cpu.is_on_loan() => cpu.reclaim(),
        cause::MACHINE_EXTERNAL => {
            // The source stays claimed until its owner acknowledges it.
            let source = controller::claim(cpu.id());
            notify_owner(cpu, WiredIrq::new(source.into()).filter(|_| source != 0));
        }
        // One of the supervisor's comes here only if a monitor has not delegated it. It stays
        // pending, so the kick is enough.
        _ => cpu.arch.vcpus.resident.monitor.events |= event::KICKED,
    }
}

fn notify_owner(cpu: &mut Cpu, line: Option<WiredIrq>) {
    if let Some((owner, channel)) = line.and_then(tables::owner_of) {
        cpu.notify(owner, 1 << channel.index());
    }
}

fn serve_alarms(cpu: &mut Cpu) {
    if cpu.arch.timer.take_if_due(Alarm::Firmware) {
        cpu.arch.vcpus.resident.monitor.events |= event::KICKED;
    }
    cpu.alarm();
}

/// Lets each vCPU go on whose fences have all been made.
fn release_fenced(cpu: &mut Cpu) {
    for thread in image::threads_of(cpu.id()) {
        if cpu
            .arch
            .vcpus
            .get(thread.id())
            .is_some_and(|vcpu| vcpu.remote.is_fenced())
        {
            cpu.set_frozen(thread.id(), false);
        }
    }
}

/// Sleeps until an interrupt comes, and handles it.
pub fn wait(cpu: &mut Cpu) {
    cpu.arch.unload();
    barrier!("wfi");
    for bit in Bits(csrr!(mip) & pending::MACHINE) {
        let cause = cause::INTERRUPT | bit as u64;
        if !serve_guest(&mut cpu.arch, cause, false) {
            serve_kernel(cpu, cause);
        }
    }
}

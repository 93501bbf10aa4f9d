//! Physical interrupts that the vector has not listed by itself.

use septum_gic::Entry;
use septum_gic::physical::{Acknowledged, FIRST_SPECIAL, HYPERVISOR_TIMER, KICK, MAINTENANCE, Sgi};
use septum_kernel_core::NEVER;
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use spin::RelaxStrategy;

use super::objects::{self, crowd, irq};
use super::processor::Cpu;
use super::shared::Yield;
use super::vcpu::events;
use super::vcpu::routes::Listing;
use crate::residence::Resident;

/// Handles an interrupt that has just been acknowledged. A line that goes to a PD or a guest stays
/// active until that is done with it.
///
/// The number for "none" has no route and no owner, and the GIC ignores its drop in priority.
#[inline(always)]
pub fn handle(cpu: &mut Cpu, acknowledged: Acknowledged) {
    let line = acknowledged.line();
    if line < FIRST_SPECIAL {
        trace!(INTERRUPT, line);
    }
    let (vcpu, gic) = cpu.arch.resident();
    let is_masking = vcpu.mask.has(line);
    vcpu.mask.raise(gic, line);
    gic.drop_priority(acknowledged);
    let route = vcpu.routes.of_line(line);
    if !deliver(cpu, (line, route), is_masking, acknowledged) {
        handle_other(cpu, acknowledged);
    }
}

/// Passes an interrupt on as `line`, which may have a route, and says whether that is anybody's.
#[inline(always)]
fn deliver(
    cpu: &mut Cpu,
    (line, route): (WiredIrq, Option<Entry>),
    is_masking: bool,
    acknowledged: Acknowledged,
) -> bool {
    if let Some(route) = route
        && follow(cpu, route, acknowledged)
    {
        return true;
    }
    match cpu.arch.lines.owners[line].get() {
        Some((owner, channel)) => irq::hand_to(cpu, line, (owner, channel), is_masking),
        None => return handle_own(cpu, line, acknowledged),
    }
    true
}

/// A line that the board numbers otherwise than the standard does, a crowded one, or else that of the counters.
#[cold]
fn handle_other(cpu: &mut Cpu, acknowledged: Acknowledged) {
    let standard = cpu.arch.gic.private.standard(acknowledged.line());
    let standard = standard.map(|line| (line, cpu.arch.vcpus.resident.routes.of_line(line)));
    if !standard.is_some_and(|line| deliver(cpu, line, false, acknowledged))
        && !crowd::fire(cpu, acknowledged.line())
    {
        objects::report_overflow(cpu);
        cpu.arch.gic.finish(acknowledged);
    }
}

/// Lists a wired line if its route can take it, and says whether it has.
#[inline(never)]
fn follow(cpu: &mut Cpu, route: Entry, acknowledged: Acknowledged) -> bool {
    if Sgi::new(acknowledged.line().into()).is_some() {
        return false;
    }
    let (vcpu, gic) = cpu.arch.resident();
    let listing = vcpu.routes.list(gic, route);
    if listing == Listing::Listed && !route.has(Entry::HW) {
        gic.finish(acknowledged);
    } else if listing == Listing::Repeated
        && let Some(id) = vcpu.thread().get()
    {
        cpu.set_frozen(id, true);
    }
    listing == Listing::Listed
}

/// Handles a line that has no owner, if it is one of the kernel's own.
#[inline(always)]
fn handle_own(cpu: &mut Cpu, line: WiredIrq, acknowledged: Acknowledged) -> bool {
    // The acknowledgement must reach the distributor before any write to the line's state there,
    // and before the work is read of a kick that has merged with this one.
    barrier!("dsb sy");
    let knock = cpu.arch.direct.as_ref().map(|it| it.door.knock);
    match line {
        MAINTENANCE => {
            cpu.arch.vcpus.resident.maintain(&cpu.arch.gic);
            // The scheduler would come to this too, but later than a `checked` round trip can afford.
            if cpu.arch.is_in_guest() {
                report_event(cpu, cpu.current());
            }
        }
        HYPERVISOR_TIMER => cpu.alarm(),
        line if line >= FIRST_SPECIAL => return true,
        line if line == KICK.line() => collect(cpu),
        line if line < KICK.line() => {
            let (vcpu, gic) = cpu.arch.resident();
            vcpu.receive_real(gic, acknowledged);
        }
        line if Some(line) == knock => {
            answer_knock(cpu);
            return true;
        }
        // A parent that is no listener hears through a fault, when the vCPU is next about to run.
        line if cpu.arch.vcpus.resident.has_timer(line) => {
            cpu.arch.vcpus.resident.events.note(events::of_line(line));
            return true;
        }
        _ => return false,
    }
    cpu.arch.gic.finish(acknowledged);
    true
}

/// Has the resident vCPU, which could otherwise run, fault with its first event.
#[inline(always)]
pub fn report_event(cpu: &mut Cpu, vcpu: ThreadId) {
    if let Some(report) = cpu.arch.vcpus.resident.events.next() {
        cpu.fault(vcpu, report);
    }
}

/// Takes in what other cores have left.
pub fn collect(cpu: &mut Cpu) {
    cpu.collect();
    // After the threads, so that a vCPU finds what was posted before its return.
    cpu.arch.vcpus.resident.collect(&cpu.arch.gic);
}

/// The same, on a core whose guest is direct.
pub fn answer_knock(cpu: &mut Cpu) {
    if let Some(direct) = &cpu.arch.direct {
        direct.answer(&cpu.arch.gic);
    }
    cpu.arch.unload();
    collect(cpu);
}

/// Sleeps until an interrupt comes, and acknowledges it.
pub fn wait(cpu: &mut Cpu) -> Option<Acknowledged> {
    cpu.arch.unload();
    // A direct guest may have handlers running at levels that the GIC does not let the kernel take
    // away. A knock might then not wake the core, so it polls.
    if cpu.arch.direct.is_some() && !cpu.arch.gic.is_listening() {
        Yield::relax();
        answer_knock(cpu);
        return None;
    }
    // An emulator that skips idle time would skip to an alarm that is set for never.
    msr!(cnthp_ctl_el2, (mrs!(cnthp_cval_el2) != NEVER).into());
    barrier!("dsb sy", "wfi");
    msr!(cnthp_ctl_el2, 1);
    Some(cpu.arch.gic.acknowledge())
}

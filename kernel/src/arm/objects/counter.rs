//! The performance counters of a PD that regulates its core. No guest can reach them.

use septum_gic::physical::COUNTERS;
use septum_kernel_core::{Invocation, Outcome};
use septum_protocols::boot::flag;
use septum_protocols::cache::{COUNTER, label};
use septum_protocols::label::Error;

use crate::arm::pmu::{self, first_of_pd as first};
use crate::arm::processor::Cpu;
use crate::arm::vcpu::events;
use crate::image;

/// QEMU notices an event counter's overflow only when a later one is due. So the second counter, which
/// interrupts nobody, follows the first by this many events.
const LAG: u64 = 32;

/// See [`label`].
#[cold]
pub fn invoke(cpu: &mut Cpu, call: Invocation) -> Outcome {
    match call.label {
        label::START => {
            let [event] = cpu.arguments(call)?;
            // The filter bits stay clear: EL0 and EL1 count, and the kernel's idle time does not.
            pmu::set_type(first(), event & 0xffff);
            pmu::set_type(first() + 1, event & 0xffff);
            pmu::count(first(), Some(0));
            msr!(pmcntenset_el0, 0b11 << first());
            msr!(pmintenset_el1, 0b01 << first());
            Ok(0)
        }
        label::GRANT => {
            let [events, from] = cpu.arguments(call)?;
            pmu::count(first(), Some(events.wrapping_neg()));
            pmu::count(first() + 1, Some(events.wrapping_neg().wrapping_sub(LAG)));
            for thread in image::threads_of(cpu.id()).filter(|it| it.has(flag::REGULATED)) {
                if cpu.is_tenant(thread.id()) {
                    cpu.throttle(thread.id(), from);
                }
            }
            Ok(0)
        }
        label::READ => cpu.answer(call, [pmu::count(first(), None)]),
        _ => Err(Error::IllegalOperation),
    }
}

/// Lowers the counters' line, and tells whoever has had an overflow. A level that has just fallen
/// may be signalled once more.
#[cold]
pub fn report_overflow(cpu: &mut Cpu) {
    if let Some(holder) = cpu.arch.regulator.get()
        && mrs!(pmovsclr_el0) >> first() & 1 != 0
    {
        msr!(pmovsclr_el0, 0b11 << first());
        cpu.notify(holder, 1 << COUNTER);
    }
    let vcpu = &mut cpu.arch.vcpus.resident;
    if vcpu.counters.are_interrupting() {
        vcpu.counters.set_reported(true);
        vcpu.events.note(events::of_line(COUNTERS));
    }
    barrier!("isb");
}

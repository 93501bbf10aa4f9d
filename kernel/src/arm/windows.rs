//! What changes in the hardware from one time window to the next.
//!
//! A vCPU moves out whole, so the next finds only its own state. The FPU follows when that first runs.

use septum_gic::physical::{Bank, Gic};
use septum_kernel_core::{Link, Tenants};
use septum_protocols::Bits;
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::schedule::Domain;

use super::processor::Processor;
use super::vcpu::TIMERS;
use super::{calls, pmu, system};
use crate::residence::Resident;

pub fn change_over(processor: &mut Processor, from: Tenants, to: Tenants, flushes: bool) {
    let link = |index: u8| ThreadId::new(index.into()).map_or(Link::NONE, Link::to);
    trace!(TENANT, to.runs.tag);
    processor.unsettle();
    // A write that the last window has posted may yet fail, and the next is not to blame for that.
    barrier!("dsb sy");
    if system::has_pending_error() && processor.culprit == Link::NONE {
        processor.culprit = processor.vcpus.resident.thread();
    }
    (from.all()).for_each(|domain| switch_lines(&processor.gic, domain, Bank::ClearEnable));
    processor.gic.gicd.await_disabled();

    let regulator = link(to.runs.regulator);
    if core::mem::replace(&mut processor.regulator, regulator) != Link::NONE {
        processor.vcpus.resident.budget = pmu::Budget::take();
    }
    processor.exchange(link(to.runs.vcpu));
    if regulator != Link::NONE {
        processor.vcpus.resident.budget.put_back();
    }
    if link(to.runs.vcpu) != Link::NONE {
        for (line, owner) in TIMERS.into_iter().zip(to.runs.timers) {
            processor.lines.owners[line] = owner;
        }
    }

    if flushes {
        empty_caches();
        if processor.has_workarounds {
            calls::empty_predictors();
        }
    }
    barrier!("clrex", "tlbi alle1", "dsb nsh", "isb");
    (to.all()).for_each(|domain| switch_lines(&processor.gic, domain, Bank::SetEnable));
}

/// Enables or disables a domain's lines. One that comes while it is disabled stays pending.
fn switch_lines(gic: &Gic, domain: &Domain, bank: Bank) {
    for word in Bits(domain.words.into()) {
        match (word, domain.lines[word % 32]) {
            (0, private) => Bits(private.into())
                .for_each(|line| gic.line(WiredIrq::field(line as u64)).strobe(bank)),
            (_, shared) => gic.gicd.strobe_word(bank, word, shared),
        }
    }
}

/// Cleans and empties every level of cache before the last, which the cores share.
#[cold]
fn empty_caches() {
    let (selected, last) = (mrs!(csselr_el1), mrs!(clidr_el1) >> 24 & 7);
    for level in 0..last.max(2) - 1 {
        let [last_way, last_set, set_shift] = system::cache_shape(level);
        let way_shift = (last_way as u32).leading_zeros();
        for way in (0..last_way + 1).map(|way| way << way_shift | level << 1) {
            for line in (0..last_set + 1).map(|set| way | set << set_shift) {
                // SAFETY: cleaning a line changes no data.
                unsafe { core::arch::asm!("dc cisw, {}", in(reg) line, options(nostack)) };
            }
        }
        barrier!("dsb sy");
    }
    msr!(csselr_el1, selected);
    barrier!("ic iallu");
}

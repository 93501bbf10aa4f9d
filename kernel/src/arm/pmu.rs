//! A core's performance counters, by number. Every access of a thread traps (`MDCR_EL2.TPM`), so
//! only the kernel touches them, and `PMCR_EL0.E` stays set.

use septum_kernel_core::Capability;
use septum_protocols::cache;
use septum_protocols::irq::WiredIrq;
use septum_protocols::sel4::slot;
use zerocopy::FromZeros;

use crate::image::Present;

/// The number of the cycle counter.
pub const CYCLES: u64 = 31;
/// `PMCR_EL0.E`.
pub const ENABLE: u64 = 1;
/// The number of event counters that a PD has: the highest.
pub const OF_PD: u64 = 2;

/// The overflow interrupt of the counters that a thread has, if it has any.
pub fn line_of(thread: Present) -> Option<WiredIrq> {
    match thread.capability(slot::CALL + cache::COUNTER) {
        Capability::Counter { line } => Some(line),
        _ => None,
    }
}

/// The number of event counters.
pub fn events() -> u64 {
    mrs!(pmcr_el0) >> 11 & 0x1f
}

/// The first of a PD's.
pub fn first_of_pd() -> u64 {
    events() - OF_PD
}

/// A PD's counters, outside its windows.
#[derive(FromZeros)]
pub struct Budget {
    /// The type and the count of each.
    each: [[u64; 2]; OF_PD as usize],
    /// Those that count, that interrupt, and that have overflowed.
    switches: [u64; 3],
}

impl Budget {
    /// Stops the counters, and saves them.
    #[cold]
    pub fn take() -> Self {
        let (first, own) = (first_of_pd(), 0b11 << first_of_pd());
        let switches = [
            mrs!(pmcntenset_el0),
            mrs!(pmintenset_el1),
            mrs!(pmovsset_el0),
        ];
        msr!(pmcntenclr_el0, own);
        msr!(pmintenclr_el1, own);
        msr!(pmovsclr_el0, own);
        Self {
            each: [first, first + 1].map(|counter| [kind(counter), count(counter, None)]),
            switches: switches.map(|bits| bits & own),
        }
    }

    #[cold]
    pub fn put_back(&self) {
        for (counter, &[kind, value]) in (first_of_pd()..).zip(&self.each) {
            set_type(counter, kind);
            count(counter, Some(value));
        }
        // A guest that is not regulated may have had these two.
        msr!(pmovsclr_el0, 0b11 << first_of_pd());
        msr!(pmovsset_el0, self.switches[2]);
        msr!(pmintenset_el1, self.switches[1]);
        msr!(pmcntenset_el0, self.switches[0]);
    }
}

/// Stops and silences every counter.
pub fn init() {
    msr!(pmcntenclr_el0, u32::MAX.into());
    msr!(pmintenclr_el1, u32::MAX.into());
    msr!(pmovsclr_el0, u32::MAX.into());
    msr!(pmcr_el0, ENABLE);
}

fn select(counter: u64) {
    msr!(pmselr_el0, counter);
    barrier!("isb");
}

/// Sets what a counter counts. It is never the kernel's work, nor that of another hardware thread.
pub fn set_type(counter: u64, value: u64) {
    /// `P`, `U`, `NSK`, `NSU` and the event.
    const ALLOWED: u64 = 0xf000_ffff;
    select(counter);
    msr!(pmxevtyper_el0, value & ALLOWED);
}

pub fn kind(counter: u64) -> u64 {
    select(counter);
    mrs!(pmxevtyper_el0)
}

/// Reads a counter, after setting it if there is a `value`. An event counter has 32 bits.
pub fn count(counter: u64, value: Option<u64>) -> u64 {
    select(counter);
    match value {
        Some(value) if counter == CYCLES => msr!(pmccntr_el0, value),
        Some(value) => msr!(pmxevcntr_el0, value & 0xffff_ffff),
        None => {}
    }
    match counter {
        CYCLES => mrs!(pmccntr_el0),
        _ => mrs!(pmxevcntr_el0) & 0xffff_ffff,
    }
}

//! A guest's performance counters.
//!
//! They are the real ones, less those of a PD that regulates the core. The kernel makes each access
//! for the guest, since the hardware would let it reach that PD's, and count the kernel. They run
//! only while the vCPU is loaded. Their interrupt shares a line with the PD's, so the kernel lowers
//! it at once, and reports it as an event.

use septum_protocols::Bits;
use zerocopy::FromZeros;

use crate::arm::pmu::{self, CYCLES, ENABLE};

// More bits of `PMCR_EL0`: `P` and `C`, which reset counters, and `D` and `LC`, for the cycle counter.
const RESET_EVENTS: u64 = 1 << 1;
const RESET_CYCLES: u64 = 1 << 2;
const CYCLE_OPTIONS: u64 = 1 << 3 | 1 << 6;

/// All zeros is their state at power-on, for a guest that has none.
#[derive(FromZeros)]
pub struct Counters {
    /// Those that the guest has, as bits.
    pub own: u64,
    is_loaded: bool,
    /// Whether the parent has yet to acknowledge an overflow.
    is_reported: bool,
    control: u64,
    enabled: u64,
    interrupting: u64,
    selected: u64,
    /// These two are stale while the vCPU is resident. Each counter has a type and a count.
    overflowed: u64,
    each: [[u64; 2]; 32],
}

impl Counters {
    /// Brings the hardware's switches up to date.
    fn apply(&self) {
        if self.own != 0 {
            let given = |holds: bool, bits| bits * u64::from(holds && self.control & ENABLE != 0);
            msr!(pmcr_el0, ENABLE | self.control & CYCLE_OPTIONS);
            msr!(pmcntenclr_el0, self.own);
            msr!(pmcntenset_el0, given(self.is_loaded, self.enabled));
            msr!(pmintenclr_el1, self.own);
            msr!(pmintenset_el1, given(!self.is_reported, self.interrupting));
        }
    }

    pub fn set_loaded(&mut self, is_loaded: bool) {
        self.is_loaded = is_loaded;
        self.apply();
    }

    pub fn set_reported(&mut self, is_reported: bool) {
        self.is_reported = is_reported;
        self.apply();
    }

    /// Whether they hold the line high.
    pub fn are_interrupting(&self) -> bool {
        self.own != 0 && mrs!(pmovsclr_el0) & mrs!(pmintenset_el1) & self.own != 0
    }

    /// Makes an access, if it is to one of their registers. Gives what a read returns.
    pub fn access(&mut self, [crn, crm, op2]: [u64; 3], stored: Option<u64>) -> Option<u64> {
        // A counter's type and count have a name of their own, and one through `PMSELR_EL0`.
        let (name, counter) = match (crn, crm, op2) {
            _ if self.own == 0 => return None,
            (9, 13, 0) => ((13, 2), CYCLES),
            (9, ..) => ((crm, op2), self.selected),
            (14, 8.., _) => ((13, if crm < 12 { 2 } else { 1 }), (crm & 3) << 3 | op2),
            _ => return None,
        };
        if let Some(value) = stored {
            self.write(name, counter, value);
        }
        Some(match name {
            (12, 0) => {
                mrs!(pmcr_el0) & !0xffff | u64::from(self.own.count_ones() - 1) << 11 | self.control
            }
            (12, 1 | 2) => self.enabled,
            (12, 3) | (14, 3) => mrs!(pmovsclr_el0) & self.own,
            (12, 5) => self.selected,
            (12, 6) => mrs!(pmceid0_el0),
            (12, 7) => mrs!(pmceid1_el0),
            (13, 1) if self.own >> counter & 1 != 0 => pmu::kind(counter),
            (13, 2) if self.own >> counter & 1 != 0 => pmu::count(counter, stored),
            (14, 0) => mrs!(pmuserenr_el0),
            (14, 1 | 2) => self.interrupting,
            (12 | 13, _) => 0,
            _ => return None,
        })
    }

    /// `name` is a register's `CRm` and `op2`.
    fn write(&mut self, name: (u64, u64), counter: u64, value: u64) {
        let bits = value & self.own;
        match name {
            (12, 0) => {
                self.control = value & (ENABLE | CYCLE_OPTIONS);
                for counter in Bits(self.own).map(|it| it as u64) {
                    let reset = if counter == CYCLES {
                        RESET_CYCLES
                    } else {
                        RESET_EVENTS
                    };
                    pmu::count(counter, (value & reset != 0).then_some(0));
                }
            }
            (12, 1) => self.enabled |= bits,
            (12, 2) => self.enabled &= !bits,
            (12, 3) => msr!(pmovsclr_el0, bits),
            (12, 4) => msr!(pmswinc_el0, bits),
            (12, 5) => self.selected = value & 0x1f,
            (13, 1) if self.own >> counter & 1 != 0 => pmu::set_type(counter, value),
            (14, 0) => msr!(pmuserenr_el0, value & 0xf),
            (14, 1) => self.interrupting |= bits,
            (14, 2) => self.interrupting &= !bits,
            (14, 3) => msr!(pmovsset_el0, bits),
            _ => {}
        }
        self.apply();
    }

    pub fn save(&mut self) {
        if self.own == 0 {
            return;
        }
        for counter in Bits(self.own) {
            let number = counter as u64;
            self.each[counter % 32] = [pmu::kind(number), pmu::count(number, None)];
        }
        self.overflowed = mrs!(pmovsclr_el0) & self.own;
        msr!(pmintenclr_el1, self.own);
        // It decides where the next guest's programs trap, whether or not that has counters.
        msr!(pmuserenr_el0, 0);
    }

    pub fn restore(&self) {
        if self.own == 0 {
            return;
        }
        for counter in Bits(self.own) {
            let [kind, count] = self.each[counter % 32];
            pmu::set_type(counter as u64, kind);
            pmu::count(counter as u64, Some(count));
        }
        msr!(pmovsclr_el0, self.own);
        msr!(pmovsset_el0, self.overflowed);
        self.apply();
    }
}

//! The SBI's PMU extension, for a guest with `pmu="true"`. It has the hart's counters under their own
//! numbers, and no firmware counter.

use septum_protocols::Bits;
use septum_protocols::id::VcpuId;
use septum_protocols::riscv::counter::{LOAD, RUN, SELECT};
use septum_protocols::riscv::sbi::*;
use septum_protocols::riscv::tables::BrokerExtras;

use super::machine::Machine;

const NUM_COUNTERS: u64 = 0;
const GET_INFO: u64 = 1;
const CONFIG_MATCHING: u64 = 2;
const START: u64 = 3;
const STOP: u64 = 4;
const FW_READ: u64 = 5;
const FW_READ_HI: u64 = 6;

// The flags of `CONFIG_MATCHING`. Above them are four that each keep a mode from being counted.
const SKIP_MATCH: u64 = 1 << 0;
const CLEAR_VALUE: u64 = 1 << 1;
const AUTO_START: u64 = 1 << 2;
/// That of `START` which sets the count, and that of `STOP` which frees the counter.
const ONLY_FLAG: u64 = 1 << 0;
const SNAPSHOT: u64 = 1 << 1;

/// The counters from 3 up, whose events can be chosen.
const CHOSEN: u64 = 0xffff_fff8;
/// `MINH` in `mhpmevent`. The bits for S, U, VS and VU lie below it, in that order.
const NOT_IN_MACHINE: u64 = 1 << 62;

/// One vCPU's counters. Sets are bits.
#[derive(Debug, Default)]
pub struct Counters {
    taken: u64,
    started: u64,
    /// The `mhpmevent` of each.
    selectors: [u64; 32],
}

/// The counters that can count an event, and its selector.
fn find(table: &BrokerExtras, event: u64, data: u64) -> Option<(u64, u64)> {
    let raw = |bits: u32| (data >> bits == 0).then_some((CHOSEN, data));
    let mut known = table.events.iter();
    let listed = known.find(|it| it.index != 0 && u64::from(it.index) == event);
    let (counters, selector) = listed.map_or((0, 0), |it| (it.counters.into(), it.selector));
    match event {
        // Cycles and instructions have a counter each, which cannot interrupt.
        1 | 2 => Some((counters | 1 << (2 * event - 2), selector)),
        0x2_0000 => raw(48),
        0x3_0000 => raw(56),
        _ => Some((counters, selector)),
    }
}

impl Counters {
    /// Serves a call, and gives its outcome.
    #[cold]
    pub fn call(&mut self, machine: &mut impl Machine, vcpu: VcpuId, function: u64) -> u64 {
        let own = machine.extras().counters;
        let [base, mask, flags, more @ ..] = machine.arguments(vcpu);
        let named = harts(mask, base, own).filter(|_| base != u64::MAX);
        let outcome = match function {
            _ if own == 0 => Err(NOT_SUPPORTED),
            NUM_COUNTERS => Ok((u64::BITS - own.leading_zeros()).into()),
            // Its CSR, and a width of 64 bits.
            GET_INFO if base < 64 && own >> base & 1 != 0 => Ok((0xc00 + base) | 63 << 12),
            CONFIG_MATCHING if base < 64 => {
                self.configure(machine, vcpu, mask << base & own, flags, more)
            }
            START | STOP if flags & SNAPSHOT != 0 => Err(NO_SHMEM),
            START | STOP if flags <= ONLY_FLAG => named.ok_or(INVALID_PARAM).and_then(|named| {
                let flag = flags == ONLY_FLAG;
                match function {
                    START => self.start(machine, vcpu, named, flag.then_some(more[0])),
                    _ => self.stop(machine, vcpu, named, flag),
                }
            }),
            GET_INFO..=STOP | FW_READ | FW_READ_HI => Err(INVALID_PARAM),
            _ => Err(NOT_SUPPORTED),
        };
        outcome.unwrap_or_else(|error| error)
    }

    fn configure(
        &mut self,
        machine: &mut impl Machine,
        vcpu: VcpuId,
        named: u64,
        flags: u64,
        [event, data, _]: [u64; 3],
    ) -> Result<u64, u64> {
        let table = machine.extras();
        let (able, mut selector) = find(table, event, data)
            .filter(|_| flags < 1 << 8)
            .ok_or(INVALID_PARAM)?;
        let free = named & able & !self.taken;
        let choices = match flags & SKIP_MATCH {
            0 if table.has_overflow != 0 && free & CHOSEN != 0 => free & CHOSEN,
            0 => free,
            _ => named & self.taken,
        };
        let index = Bits(choices).next().ok_or(NOT_SUPPORTED)?;
        if table.has_overflow != 0 {
            selector |= NOT_IN_MACHINE | (flags >> 3 & 0xf) << 58;
        }
        self.taken |= 1 << index;
        self.selectors[index % 32] = selector;
        if flags & AUTO_START != 0 {
            self.started |= 1 << index;
        }
        let load = if flags & CLEAR_VALUE != 0 { LOAD } else { 0 };
        self.apply(machine, vcpu, index, SELECT | load, 0);
        Ok(index as u64)
    }

    fn start(
        &mut self,
        machine: &mut impl Machine,
        vcpu: VcpuId,
        named: u64,
        value: Option<u64>,
    ) -> Result<u64, u64> {
        if named & !self.taken != 0 {
            return Err(INVALID_PARAM);
        }
        let stopped = named & !self.started;
        self.started |= named;
        // Selecting the event again clears the mark of an overflow.
        let what = SELECT | value.map_or(0, |_| LOAD);
        Bits(stopped).for_each(|index| self.apply(machine, vcpu, index, what, value.unwrap_or(0)));
        if stopped == named {
            Ok(0)
        } else {
            Err(ALREADY_STARTED)
        }
    }

    /// A counter that is not taken is left alone, so `cycle` and `instret` go on for all to read.
    fn stop(
        &mut self,
        machine: &mut impl Machine,
        vcpu: VcpuId,
        named: u64,
        frees: bool,
    ) -> Result<u64, u64> {
        let (were_started, affected) = (named & !self.started == 0, named & self.taken);
        self.started &= !named;
        self.taken &= !if frees { named } else { 0 };
        Bits(affected)
            .for_each(|index| self.apply(machine, vcpu, index, if frees { SELECT } else { 0 }, 0));
        if were_started {
            Ok(0)
        } else {
            Err(ALREADY_STOPPED)
        }
    }

    fn apply(&self, machine: &mut impl Machine, vcpu: VcpuId, index: usize, what: u64, value: u64) {
        let runs = (self.started | !(self.taken | CHOSEN)) >> index & 1 != 0;
        let selector = if self.taken >> index & 1 != 0 {
            self.selectors[index % 32]
        } else {
            0
        };
        machine.set_counter(
            vcpu,
            [
                index as u64,
                what | if runs { RUN } else { 0 },
                selector,
                value,
            ],
        );
    }
}

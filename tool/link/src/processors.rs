//! What kind of processor each Arm vCPU is.

use septum_protocols::boot::{Cap, VcpuSpec, cap, flag};
use septum_protocols::cache;
use septum_protocols::sel4::slot;

use crate::identity;
use crate::threads::Threads;

/// `SCTLR_EL1` at power-on: MMU and caches off, `WFI` and `WFE` allowed at EL0.
const SCTLR: u64 = 0x30d5_0838;
/// The same for AArch32.
const SCTLR_32: u64 = 0x00c5_0838;
const EE: u64 = 1 << 25;
const E0E: u64 = 1 << 24;

/// The vCPUs of one virtual machine. Microkit's format cannot say this.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Processors {
    /// The PD that has the virtual machine.
    pub pd: String,
    /// Whether their EL1 is AArch32.
    pub is_aarch32: bool,
    /// Whether they start big-endian.
    pub is_big_endian: bool,
    /// If they have performance counters: the overflow interrupt of each one's core.
    pub counter_lines: Vec<u16>,
    /// On RISC-V, their performance counters, as `mcounteren` numbers them.
    pub counters: u64,
}

impl Processors {
    fn sctlr(&self) -> u64 {
        let (sctlr, big_endian) = match self.is_aarch32 {
            true => (SCTLR_32, EE),
            false => (SCTLR, EE | E0E),
        };
        sctlr | if self.is_big_endian { big_endian } else { 0 }
    }
}

/// Describes every vCPU. One that is not among `given` is 64-bit and little-endian, and has no counters.
pub(crate) fn describe(given: &[Processors], threads: &mut Threads) {
    let parents = Vec::from_iter(given.iter().map(|it| (threads.index_of(&it.pd), it)));
    let usual = Processors::default();
    for (index, (spec, _)) in threads.specs.iter_mut().enumerate() {
        if spec.flags & flag::VCPU == 0 {
            continue;
        }
        let found = parents.iter().find(|it| it.0 == spec.parent as usize);
        let kind = found.map_or(&usual, |it| it.1);
        if kind.is_aarch32 {
            spec.flags |= flag::AARCH32;
        }
        let line = kind.counter_lines.get(spec.id as usize);
        if let Some(&target) = line {
            spec.caps[slot::CALL + cache::COUNTER] = Cap {
                kind: cap::COUNTER,
                channel: 0,
                target,
            };
        }
        let (sctlr, ceilings) = (kind.sctlr(), identity::ceilings(line.is_some()));
        threads.vcpus.insert(
            index,
            VcpuSpec {
                sctlr,
                ceilings,
                offers: 0,
            },
        );
    }
}

//! PDs that regulate a core by its performance counter.

use septum_protocols::boot::{Cap, cap, flag};
use septum_protocols::cache;
use septum_protocols::sel4::slot;

use crate::threads::Threads;

/// One PD's right to its core's performance counter. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Regulator {
    /// The PD.
    pub pd: String,
    /// The counter's overflow interrupt, which must be no PD's.
    pub irq: u16,
    /// The PD that it can make wait, with that one's children and vCPUs, as far as they are on its core.
    pub subject: String,
}

impl Regulator {
    pub(crate) fn grant(&self, threads: &mut Threads) {
        let (own, subject) = (threads.index_of(&self.pd), threads.index_of(&self.subject));
        threads.specs[own].0.caps[slot::CALL + cache::COUNTER] = Cap {
            kind: cap::COUNTER,
            channel: 0,
            target: self.irq,
        };
        for (index, (spec, _)) in threads.specs.iter_mut().enumerate() {
            if index == subject || spec.parent as usize == subject {
                spec.flags |= flag::REGULATED;
            }
        }
    }
}

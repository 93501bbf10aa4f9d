//! PDs that do not start until another PD starts them.

use septum_protocols::boot::{Cap, cap, flag};
use septum_protocols::sel4::slot;

use crate::threads::Threads;

/// A PD that is stopped at boot. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    /// The PD.
    pub pd: String,
    /// The one that controls it as it would a child, whether or not it hears of its faults.
    pub holder: String,
    /// That one's number for it.
    pub id: usize,
}

impl Held {
    pub(crate) fn grant(&self, threads: &mut Threads) {
        let [pd, holder] = [&self.pd, &self.holder].map(|it| threads.index_of(it));
        threads.specs[pd].0.flags |= flag::HELD;
        threads.specs[holder].0.caps[slot::CHILD_TCB + self.id] = Cap {
            kind: cap::TCB,
            channel: 0,
            target: pd as u16,
        };
    }
}

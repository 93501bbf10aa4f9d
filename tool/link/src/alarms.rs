//! PDs that have the kernel keep time for them.

use septum_protocols::boot::{Cap, cap};
use septum_protocols::extension;

use crate::threads::Threads;

/// One PD's right to [`extension::ALARM`]. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Alarm {
    /// The PD.
    pub pd: String,
    /// The channel on which it is notified.
    pub channel: u8,
}

impl Alarm {
    pub(crate) fn grant(&self, threads: &mut Threads) {
        let index = threads.index_of(&self.pd);
        threads.specs[index].0.caps[extension::SLOT] = capability(self.channel);
    }
}

pub(crate) fn capability(channel: u8) -> Cap {
    Cap {
        kind: cap::ALARM,
        channel,
        target: 0,
    }
}

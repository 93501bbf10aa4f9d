//! Brokers that have more lines than channels.

use septum_microkit::{Irq, Trigger};
use septum_protocols::boot::{CROWDED, LineSpec};

use crate::threads::Threads;

/// The lines that reach one PD on a single channel. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Crowd {
    /// The PD.
    pub pd: String,
    /// The lines. All have the same `id`.
    pub irqs: Vec<Irq>,
}

impl Crowd {
    pub(crate) fn grant(&self, threads: &mut Threads) {
        let thread = threads.index_of(&self.pd) as u8;
        for irq in &self.irqs {
            threads.lines[irq.irq as usize] = LineSpec {
                used: CROWDED,
                edge: (irq.trigger == Trigger::Edge).into(),
                thread,
                channel: irq.id as u8,
            };
        }
    }
}

//! What a core needs of its hardware.

use septum_inbox::Inbox;
use septum_protocols::boot::BootInfo;
use septum_protocols::id::CoreId;
use septum_protocols::label::Fault;
use septum_protocols::schedule::Domain;

use crate::thread::{Registers, Thread};

/// The domains of its schedule for which a core works.
#[derive(Clone, Copy)]
pub struct Tenants {
    /// The one whose state is in the hardware.
    pub runs: &'static Domain,
    /// The one whose window it is, if that sleeps and has lent its time. Its lines still interrupt.
    pub lender: Option<&'static Domain>,
}

impl Tenants {
    pub(crate) fn alone(runs: &'static Domain) -> Self {
        Self { runs, lender: None }
    }

    /// One or both.
    pub fn all(self) -> impl Iterator<Item = &'static Domain> {
        [Some(self.runs), self.lender].into_iter().flatten()
    }
}

/// One core's hardware. None of these calls comes back into the core.
pub trait Arch {
    /// A thread's saved registers.
    type Registers: Registers;

    /// The system as a whole.
    fn info(&self) -> &'static BootInfo;

    /// The time, in ticks of the counter.
    fn now(&self) -> u64;

    /// Has the core's alarm ring at `time`, and at no earlier time that was set.
    fn set_alarm(&mut self, time: u64);

    /// A core's inbox.
    fn inbox(&self, core: CoreId) -> &'static Inbox<Thread<Self::Registers>>;

    /// Has another core empty its inbox.
    fn kick(&self, core: CoreId);

    /// Takes all that the last tenants have out of the hardware, holds their lines back, and puts
    /// the next ones in. If it `flushes`, it also empties the core's own caches and predictors.
    fn change_over(&mut self, from: Tenants, to: Tenants, flushes: bool);

    /// Tells the user of a fault that no PD handles. `detail` is the second word of its message.
    fn report_unhandled(&self, thread: &Thread<Self::Registers>, fault: Fault, detail: u64);

    /// Prints a byte of a PD's debug output.
    fn put_char(&self, byte: u8);
}

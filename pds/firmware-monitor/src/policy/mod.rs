//! Policies: who is protected from whom, inside one partition.

pub mod confidential;
pub mod enclave;
pub mod sandbox;
mod world;

use crate::hart::{Hart, Trap};
use crate::partition::Partition;
use crate::view::Overlay;

/// The firmware has tried to enter a guest that has not asked for that.
#[derive(Debug)]
pub struct UnaskedEntry;

/// What the firmware gets when it first uses the floating-point unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fpu {
    /// The registers as they are.
    AsIs,
    /// The registers, zeroed.
    Wiped,
    /// An illegal-instruction trap.
    Refused,
}

/// How a policy has dealt with an exception.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Served {
    /// Wholly.
    Done,
    /// It has checked the call in the registers, which is the broker's to answer.
    ByBroker,
}

/// The confidential VM that a hart is to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Vm {
    /// No other has had this.
    pub id: u64,
    /// The address of its units.
    pub units: u64,
}

/// One hart's part of a policy. Each default is what the hardware would do.
pub trait Policy: Default {
    /// Whether the guest's access faults go straight to the broker, which is faster for emulated
    /// devices. Any other then stops the partition, as it does without firmware.
    const STRAYS_STOP: bool = false;

    /// Has the first look at each exception, and may deal with it.
    fn intercept(
        &mut self,
        _hart: &mut Hart,
        _partition: &Partition,
        _trap: Trap,
    ) -> Option<Served> {
        None
    }

    /// The VM that is in the hart in place of the guest.
    fn vm(&self) -> Option<Vm> {
        None
    }

    /// Takes a trap from below M-mode that the hart does not delegate.
    fn trapped(&mut self, hart: &mut Hart, _partition: &Partition, trap: Trap) {
        hart.enter_machine(trap);
    }

    /// The firmware has just left M-mode.
    fn returned(&mut self, _hart: &mut Hart, _partition: &Partition) -> Result<(), UnaskedEntry> {
        Ok(())
    }

    /// What to lay over the PMP for the firmware, or for what runs below it. The answer may change
    /// only with [`Partition::announce`], [`Self::is_isolated`] or [`Self::vm`].
    fn overlay(&self, _partition: &Partition, _firmware: bool) -> Overlay {
        Overlay::default()
    }

    /// Whether the floating-point registers hold something that the firmware must not see.
    fn guards_fpu(&self) -> bool {
        false
    }

    /// The firmware wants the unit.
    fn lend_fpu(&mut self) -> Fpu {
        Fpu::AsIs
    }

    /// Whether what runs below M-mode is the policy's own, and gets no service from Septum.
    fn is_isolated(&self) -> bool {
        false
    }
}

/// The firmware has its whole partition, as it would have a whole board.
#[derive(Default)]
pub struct Open;

impl Policy for Open {}

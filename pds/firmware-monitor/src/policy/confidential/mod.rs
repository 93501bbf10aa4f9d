//! Confidential VMs after ACE, on top of the sandbox: VMs of the guest that neither it nor the
//! firmware can read or change.
//!
//! The guest, here called the hypervisor, converts a range of its RAM into an *arena*. It then
//! promotes one of its VMs, which is copied there, and runs it. A VM has one vCPU.

mod exits;
mod hypervisor;
mod memory;
mod promotion;
mod slot;

use septum_protocols::riscv::cove::{COVG, COVH, COVI};

pub(crate) use self::slot::Shared;
use super::sandbox::Sandbox;
use super::world::World;
use super::{Fpu, Policy, Served, UnaskedEntry, Vm};
use crate::hart::{Hart, Trap, cause};
use crate::partition::Partition;
use crate::pmp::config::RWX;
use crate::sbi::{self, Call};
use crate::view::Overlay;

/// The policy.
#[derive(Default)]
pub struct Confidential {
    sandbox: Sandbox,
    /// The address of the memory through which this hart passes registers.
    registers: Option<u64>,
    /// The VM that this hart runs, and the hypervisor that waits for it.
    running: Option<(Vm, World)>,
}

impl Policy for Confidential {
    #[inline]
    fn intercept(&mut self, hart: &mut Hart, partition: &Partition, trap: Trap) -> Option<Served> {
        if let Some(vm) = self.vm() {
            return Some(self.exception(hart, partition, vm, trap));
        } else if trap.cause != cause::SUPERVISOR_ECALL {
            return None;
        }
        let call = Call::of(hart);
        let outcome = match (call.extension, call.function, call.arguments[0]) {
            (sbi::BASE, sbi::PROBE_EXTENSION, COVH | COVI | sbi::NACL) => Ok(1),
            (COVH | COVI | COVG | sbi::NACL, ..) => {
                return Some(self.serve(hart, partition, &call));
            }
            _ => return None,
        };
        Some(answer(hart, outcome))
    }

    #[inline]
    fn vm(&self) -> Option<Vm> {
        self.running.as_ref().map(|&(vm, _)| vm)
    }

    fn trapped(&mut self, hart: &mut Hart, partition: &Partition, trap: Trap) {
        match self.vm() {
            Some(_) => self.exit(hart, partition, exits::Exit::plain(trap.cause)),
            None => self.sandbox.trapped(hart, partition, trap),
        }
    }

    fn returned(&mut self, hart: &mut Hart, partition: &Partition) -> Result<(), UnaskedEntry> {
        self.sandbox.returned(hart, partition)
    }

    /// A VM reaches the hypervisor's memory and every VM's devices only as far as its tables go.
    fn overlay(&self, partition: &Partition, firmware: bool) -> Overlay {
        let mut overlay = self.sandbox.overlay(partition, firmware);
        partition.shared.vms.hide(&mut overlay);
        if let Some(vm) = self.vm().filter(|_| !firmware) {
            overlay.carved[slot::index(vm.id)].1 = RWX;
            overlay.shows_confidential = true;
        }
        overlay
    }

    fn guards_fpu(&self) -> bool {
        self.sandbox.guards_fpu()
    }

    fn lend_fpu(&mut self) -> Fpu {
        self.sandbox.lend_fpu()
    }
}

/// Ends a call with its value or its error.
fn answer(hart: &mut Hart, outcome: Result<u64, u64>) -> Served {
    sbi::answer(
        hart,
        outcome.err().unwrap_or(sbi::SUCCESS),
        outcome.unwrap_or(0),
    );
    Served::Done
}

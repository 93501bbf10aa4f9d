//! Sorts a RISC-V guest's exits.

use core::marker::PhantomData;

use septum_protocols::address::GuestVirt;
use septum_protocols::firmware::{self, Failure};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::label::Fault;
use septum_protocols::status::{Cause, Refusal};

use super::machine::Machine;
use super::{access, sbi};
use crate::arch::{Architecture, Verdict};
use crate::controller::{Controller, Counts};
use crate::ids::ChannelId;
use crate::partition::{Partition, Stop};

/// RISC-V with the interrupt controller `C`, and what a guest's calls leave behind there.
#[derive(Debug)]
pub struct Riscv<C> {
    calls: sbi::Calls,
    /// The vCPUs whose monitor has crashed.
    orphans: Set<VcpuId>,
    controller: PhantomData<C>,
}

impl<C> Default for Riscv<C> {
    fn default() -> Self {
        Self {
            calls: sbi::Calls::default(),
            orphans: Set::EMPTY,
            controller: PhantomData,
        }
    }
}

impl<M: Machine, C: Controller<M>> Architecture<M> for Riscv<C> {
    type Controller = C;

    fn exit(
        &mut self,
        guest: &mut Partition<M, C>,
        vcpu: VcpuId,
        fault: Option<Fault>,
        words: [u64; 4],
    ) -> Result<(), Stop> {
        match fault {
            Some(Fault::Access) => access::refused(guest, vcpu, words),
            Some(Fault::Sbi) => self.calls.serve(guest, vcpu, words),
            Some(Fault::Firmware) => {
                let [pc, value, failure, _] = words;
                Err(Stop::at(
                    Failure::cause(failure),
                    vcpu,
                    GuestVirt(pc),
                    value,
                ))
            }
            _ => Ok(()),
        }
    }

    fn answer(
        &mut self,
        guest: &mut Partition<M, C>,
        vcpu: VcpuId,
        answer: u64,
    ) -> Result<Verdict, Refusal> {
        Ok(self.calls.console.answer(guest, vcpu, answer))
    }

    fn notified(&mut self, guest: &mut Partition<M, C>, channels: Set<ChannelId>) {
        self.calls.lines.record(guest, channels);
    }

    fn counts(&self) -> (Counts, [u64; Refusal::ALL.len()]) {
        (self.calls.lines.counts, self.calls.lines.refused)
    }

    fn after_halt(&mut self, guest: &mut Partition<M, C>) {
        self.calls.attachments.detach_all(guest);
        self.calls.lines.release(&mut guest.machine, |_| true);
        self.calls.counters = Default::default();
    }

    /// Each vCPU of a partition with firmware has a monitor.
    fn helper_crashed(&mut self, child: usize) -> Result<(), Stop> {
        let number = child.wrapping_sub(firmware::CHILDREN);
        VcpuId::new(number as u64).map_or(Ok(()), |vcpu| {
            self.orphans.insert(vcpu);
            Err(Stop::new(Cause::MonitorCrashed, vcpu))
        })
    }

    /// A monitor outranks its vCPU, so it is ready before that runs.
    fn before_load(&mut self, guest: &mut Partition<M, C>) {
        core::mem::take(&mut self.orphans).for_each(|vcpu| guest.machine.restart_monitor(vcpu));
    }
}

//! What differs between architectures: how a guest's exits are described, and which calls it makes.

#[cfg(not(all(target_os = "none", target_arch = "riscv64")))]
pub mod arm;
mod attach;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod riscv;

use septum_protocols::id::{Set, VcpuId};
use septum_protocols::label::Fault;
use septum_protocols::status::Refusal;

use crate::controller::{Controller, Counts};
use crate::host::Resumption;
use crate::ids::ChannelId;
use crate::partition::{Partition, Stop};

/// What follows from an answer to a vCPU's exit.
#[derive(Clone, Copy, Debug)]
pub enum Verdict {
    /// The vCPU goes on.
    Resume(Resumption),
    /// It has been switched off, or sleeps.
    Off,
    /// It waits for the answer to a further question.
    AskedAgain,
    /// The guest stops.
    Stop(Stop),
}

/// An architecture whose effects go to an `M`. The value holds what its calls leave behind.
pub trait Architecture<M>: Default {
    /// The guest's interrupt controller.
    type Controller: Controller<M>;

    /// Deals with a vCPU's fault. Unless the guest must stop, the vCPU is then resumed, or off, or
    /// waits for another PD.
    fn exit(
        &mut self,
        partition: &mut Partition<M, Self::Controller>,
        vcpu: VcpuId,
        fault: Option<Fault>,
        words: [u64; 4],
    ) -> Result<(), Stop>;

    /// Checks the VMM's answer to the call about which it was asked. A refusal changes nothing.
    fn answer(
        &mut self,
        partition: &mut Partition<M, Self::Controller>,
        vcpu: VcpuId,
        answer: u64,
    ) -> Result<Verdict, Refusal>;

    /// Deals with the notifications that are the architecture's own.
    fn notified(&mut self, _: &mut Partition<M, Self::Controller>, _: Set<ChannelId>) {}

    /// What it has recorded, delivered and refused by itself.
    fn counts(&self) -> (Counts, [u64; Refusal::ALL.len()]) {
        Default::default()
    }

    /// A child has faulted that is neither a vCPU nor the VMM.
    fn helper_crashed(&mut self, _child: usize) -> Result<(), Stop> {
        Ok(())
    }

    /// The guest is about to be loaded.
    fn before_load(&mut self, _: &mut Partition<M, Self::Controller>) {}

    /// The guest's vCPUs have stopped, and its devices have yet to be put to rest.
    fn after_halt(&mut self, _: &mut Partition<M, Self::Controller>) {}
}

//! A partition's state, and the switching on and off of its vCPUs.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::attestation::Measured;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::operation::Operation;
use septum_protocols::status::{self, Cause, Status, Strays};
use septum_protocols::vmm::{FromVmm, Signals, ToVmm};

use super::back_end::BackEnd;
use super::offers::Offers;
use crate::controller::Controller;
use crate::devices::doorbell::Doorbells;
use crate::devices::windows::Windows;
use crate::host::{Host, Resumption};
use crate::ids::{BackEndId, ChannelId, PerVcpu};
use crate::table::{RamRange, Table};

/// The memory that a broker shares.
#[derive(Clone, Copy, Debug)]
pub struct Pages<'a> {
    /// What it tells the VMM. Only it and the kernel write this, and it reads back only offers.
    pub to_vmm: &'a ToVmm,
    /// What the VMM asks.
    pub from_vmm: &'a FromVmm,
    /// Shared with health.
    pub status: &'a Status,
    /// Likewise.
    pub strays: &'a Strays,
    /// Likewise.
    pub operation: &'a Operation,
}

/// The decision that the guest must stop, with what health is told.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// Why.
    pub cause: Cause,
    /// The vCPU that was at fault.
    pub vcpu: VcpuId,
    /// Its program counter, or the crashed VMM's.
    pub pc: GuestVirt,
    /// The address that it touched, or the syndrome of a trap.
    pub detail: u64,
}

impl Stop {
    /// A stop that has no place in the guest's code.
    pub fn new(cause: Cause, vcpu: VcpuId) -> Self {
        Self::at(cause, vcpu, GuestVirt(0), 0)
    }

    /// A stop at an instruction.
    #[cold]
    pub fn at(cause: Cause, vcpu: VcpuId, pc: GuestVirt, detail: u64) -> Self {
        Self {
            cause,
            vcpu,
            pc,
            detail,
        }
    }

    /// Describes it for health.
    pub(crate) fn publish(self, to: &status::Stop) {
        to.cause.store(self.cause as u32, Relaxed);
        to.vcpu.store(self.vcpu.index() as u32, Relaxed);
        to.pc.store(self.pc.0, Relaxed);
        to.detail.store(self.detail, Relaxed);
    }
}

/// The measurements, and the request for a report that is in progress.
#[derive(Debug, Default)]
pub(super) struct Attestation {
    pub measured: Measured,
    /// The number of requests, over all of the guest's lives.
    pub serial: u64,
    /// The vCPU that waits for the latest, and its buffer.
    pub waiting: Option<(VcpuId, RamRange)>,
}

/// A partition whose effects go to an `M`, and whose guest's interrupt controller is a `C`.
pub struct Partition<'a, M, C: Controller<M>> {
    /// Its effects.
    pub machine: M,
    pub(crate) controller: &'a mut C,
    pub(crate) table: Table<'a>,
    pub(crate) status: &'a Status,
    strays: &'a Strays,
    /// The vCPUs that are on. None is while the guest is stopped.
    pub(crate) running: Set<VcpuId>,
    /// The vCPUs whose exit is dealt with, and that have yet to go on.
    pub(super) resuming: Set<VcpuId>,
    /// Those of them that only wait in a loop.
    pub(super) spinning: Set<VcpuId>,
    /// How each of them will go on.
    pub(super) resumptions: PerVcpu<Resumption>,
    pub(crate) offers: Offers<'a>,
    pub(crate) back_ends: [BackEnd<'a>; BackEndId::COUNT],
    /// What it shares with its gate, if it has one.
    pub(crate) signals: Option<&'a Signals>,
    pub(crate) windows: Windows<C::Frame>,
    pub(super) attestation: Attestation,
    pub(crate) doorbells: Doorbells<'a>,
}

impl<'a, M: Host, C: Controller<M>> Partition<'a, M, C> {
    pub(crate) fn new(
        machine: M,
        controller: &'a mut C,
        table: Table<'a>,
        pages: Pages<'a>,
    ) -> Self {
        Self {
            machine,
            table,
            status: pages.status,
            strays: pages.strays,
            running: Set::EMPTY,
            resuming: Set::EMPTY,
            spinning: Set::EMPTY,
            resumptions: Default::default(),
            offers: Offers::new(pages.to_vmm),
            // Unless a gate is connected in its place, the second is never asked or heard.
            back_ends: [(); 2].map(|()| BackEnd::new(ChannelId::VMM, pages.to_vmm, pages.from_vmm)),
            signals: None,
            windows: Windows::new(table, C::frames(table), C::DOORBELL),
            attestation: Attestation::default(),
            doorbells: Doorbells::new(table),
            controller,
        }
    }

    /// Starts a vCPU that is off.
    pub(crate) fn power_on(&mut self, vcpu: VcpuId, entry: GuestPhys, argument: u64) {
        self.running.insert(vcpu);
        let start = |machine: &mut M| machine.start(vcpu, entry, argument);
        self.controller.power_on(&mut self.machine, vcpu, start);
    }

    /// Switches a vCPU off at its own request. The last takes the guest with it.
    pub(crate) fn power_off(&mut self, vcpu: VcpuId) -> Result<(), Stop> {
        if self.running == Set::of(vcpu) {
            return Err(Stop::new(Cause::PoweredOff, vcpu));
        }
        self.running.remove(vcpu);
        self.machine.stop(vcpu);
        Ok(())
    }

    /// Stops every vCPU. No answer or report that they wait for reaches the guest's next life.
    pub(crate) fn halt(&mut self) {
        core::mem::take(&mut self.running).for_each(|vcpu| self.machine.stop(vcpu));
        (self.resuming, self.spinning) = (Set::EMPTY, Set::EMPTY);
        for back_end in &mut self.back_ends {
            VcpuId::all().for_each(|vcpu| back_end.withdraw(vcpu));
        }
        self.attestation.waiting = None;
    }

    /// Deals with an access that nothing answers, or that cannot be emulated. The guest stops, unless
    /// it is to have an abort and `abort` gives it one.
    #[cold]
    pub(crate) fn refuse_access(
        &mut self,
        stop: Stop,
        abort: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Result<(), Stop> {
        if stop.cause != Cause::Undecodable && self.table.config.aborts == 0 {
            return Err(stop);
        }
        abort(self).ok_or(stop)?;
        // If health clears the count in between, it reports the last description again.
        if self.strays.count.load(Acquire) == 0 {
            stop.publish(&self.strays.first);
        }
        self.strays.count.fetch_add(1, Release);
        Ok(())
    }

    pub(crate) fn notify_health(&mut self) {
        self.machine.notify(Set::of(ChannelId::HEALTH));
    }
}

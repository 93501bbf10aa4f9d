//! Hands each notification and fault to the part that it is for.

use septum_protocols::address::PdAddress;
use septum_protocols::doorbell::{self, Gate};
use septum_protocols::id::Set;
use septum_protocols::label::Fault;
use septum_protocols::operation::Operation;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::{FromVmm, Signals, ToVmm};

use crate::arch::Architecture;
use crate::controller::Controller;
use crate::host::Host;
use crate::ids::{BackEndId, ChannelId};
use crate::partition::{BackEnd, Pages, Partition, Stop};
use crate::table::Table;

/// The broker of a guest of architecture `A`. Its effects go to an `M`.
pub struct Broker<'a, M, A: Architecture<M>> {
    /// What it runs.
    pub partition: Partition<'a, M, A::Controller>,
    pub(super) arch: A,
    /// The numbers of refused requests, by [`Refusal`].
    pub(super) refused: [u64; Refusal::ALL.len()],
    /// The crash of a VMM whose guest was stopped. Health hears only of stops, so this waits.
    pub(super) vmm_crash: Option<Stop>,
    pub(super) operation: &'a Operation,
}

impl<'a, M: Host, A: Architecture<M>> Broker<'a, M, A> {
    /// A broker that has yet to [begin](Self::begin). The controller is blank.
    pub fn new(
        machine: M,
        controller: &'a mut A::Controller,
        table: Table<'a>,
        pages: Pages<'a>,
    ) -> Self {
        Self {
            partition: Partition::new(machine, controller, table, pages),
            arch: A::default(),
            refused: [0; Refusal::ALL.len()],
            vmm_crash: None,
            operation: pages.operation,
        }
    }

    /// Gives the doorbells their gates and intervals. `gate` finds the one at an address, and
    /// `ticks` converts microseconds.
    pub fn connect_doorbells(
        &mut self,
        gates: &doorbell::Table,
        gate: impl Fn(PdAddress) -> &'a Gate,
        ticks: impl Fn(u64) -> u64,
    ) {
        let partition = &mut self.partition;
        (partition.doorbells).connect(partition.table, gates, gate, ticks);
    }

    /// Gives it the pages of the gate that its table describes.
    pub fn connect_gate(&mut self, to: &'a ToVmm, from: &'a FromVmm, signals: &'a Signals) {
        self.partition.signals = Some(signals);
        let channel = ChannelId::field(self.partition.table.config.gate.channel);
        self.partition.back_ends[BackEndId::GATE] = BackEnd::new(channel, to, from);
    }

    /// Handles notifications. Interrupts come first, so that requests are checked against them.
    pub fn notified(&mut self, channels: Set<ChannelId>) {
        let partition = &mut self.partition;
        let offered = partition.offers.adopt();
        let from_pds = (partition.controller).interrupt(&mut partition.machine, channels, offered);
        if !(from_pds - Set::of(ChannelId::VMM)).is_empty() {
            self.notified_by_others(from_pds);
        }
        if from_pds.contains(ChannelId::VMM) {
            self.take_requests(BackEndId::VMM);
        }
    }

    #[inline(never)] // For the target for `checked` latency.
    fn notified_by_others(&mut self, channels: Set<ChannelId>) {
        let partition = &mut self.partition;
        partition.controller.tick();
        if crate::ids::IS_WIDE {
            partition.controller.gather(&mut partition.machine);
        }
        self.arch.notified(partition, channels);
        partition.hear_rings(channels);
        if !(channels & partition.signer()).is_empty() {
            partition.collect_report();
        }
        if (channels - Set::of(ChannelId::VMM))
            .contains(partition.back_ends[BackEndId::GATE].channel)
        {
            partition.hear_gate();
            self.take_requests(BackEndId::GATE);
        }
        if channels.contains(ChannelId::HEALTH) {
            self.obey();
        }
    }

    /// Handles a fault of the child with this number.
    pub fn fault(&mut self, child: usize, label: u64, words: [u64; 4]) {
        trace!(EXIT, child, crate::trace::exit(label, words));
        self.partition.controller.tick();
        let outcome = match self.partition.table.vcpu(child as u64) {
            Some(vcpu) => {
                (self.arch).exit(&mut self.partition, vcpu, Fault::from_number(label), words)
            }
            None => self.child_crashed(child, Fault::from_number(label), words),
        };
        if let Err(stop) = outcome {
            self.stop(stop);
        }
    }

    /// Ends a wake-up, which may have had any number of events.
    pub fn settle(&mut self) {
        self.partition.settle();
    }
}

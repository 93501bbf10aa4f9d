//! Starting and stopping the guest, and reporting to health, which decides on both.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_protocols::address::GuestVirt;
use septum_protocols::id::VcpuId;
use septum_protocols::label::Fault;
use septum_protocols::operation::Progress;
use septum_protocols::status::{Cause, Order};
use septum_protocols::wiring::broker as wiring;
use zerocopy::transmute;

use super::events::Broker;
use crate::arch::Architecture;
use crate::controller::Controller;
use crate::host::Host;
use crate::ids::BackEndId;
use crate::partition::Stop;

impl<M: Host, A: Architecture<M>> Broker<'_, M, A> {
    /// Finishes setting up, and starts the guest unless that must wait for health.
    pub fn begin(&mut self) {
        let partition = &mut self.partition;
        (partition.controller).set_up(&mut partition.machine, partition.table);
        for id in partition.doorbells.routed {
            (partition.controller).route_doorbell(partition.doorbells.each[id].irq, id);
        }
        if partition.table.config.starts_first != 0 {
            self.start(0);
        }
    }

    /// Carries out health's order, if there is a new one.
    #[cold]
    pub(super) fn obey(&mut self) {
        let (status, running) = (self.partition.status, self.partition.running);
        let ordered = status.ordered.load(Acquire);
        if ordered == status.obeyed.load(Relaxed) {
            return;
        }
        let progress: Progress = transmute!(self.operation.progress.load(Relaxed));
        if progress.dumps != 0 && running.is_empty() {
            self.partition.machine.dump(status.stop.vcpu.load(Relaxed));
        }
        match (
            Order::from_number(status.order.load(Relaxed)),
            running.first(),
        ) {
            (Some(Order::Start), None) => {
                self.partition.doorbells.reset();
                self.start(progress.slot);
            }
            (Some(Order::Stop), Some(vcpu)) => {
                self.partition.machine.stop(vcpu);
                let pc = self.partition.machine.pc(vcpu);
                self.stop(Stop::at(Cause::Ordered, vcpu, pc, 0));
            }
            _ => {}
        }
        self.publish_counts();
        status.obeyed.store(ordered, Release);
        self.partition.notify_health();
    }

    fn start(&mut self, slot: u8) {
        let partition = &mut self.partition;
        let (config, status) = (partition.table.config, partition.status);
        let starts = status.starts.load(Relaxed);
        self.arch.before_load(partition);
        let (entry, device_tree) = partition.machine.load(slot);
        partition.machine.prepare();
        partition.measure(slot);
        // Whatever devices raised while the guest was stopped belongs to its last life. A direct
        // guest would also find the lines as the kernel has set them up.
        if starts != 0 || config.direct != 0 {
            partition.controller.reset(&mut partition.machine);
        }
        if starts != 0 {
            partition.machine.restart_vmm();
            partition.back_ends[BackEndId::VMM].drop_requests();
        }
        status.fed_at.store(partition.machine.now(), Relaxed);
        trace!(STARTED, 0, 0);
        partition.power_on(VcpuId::FIRST, entry, device_tree);
        status.starts.store(starts.wrapping_add(1).max(1), Release);
        if let Some(crash) = self.vmm_crash.take() {
            self.stop(crash);
        }
        self.partition.notify_health();
    }

    /// Stops the guest, if it runs, and tells health why. Nothing that it has called for outlives it.
    #[cold]
    pub(super) fn stop(&mut self, stop: Stop) {
        let status = self.partition.status;
        if self.partition.running.is_empty() {
            return;
        }
        trace!(STOPPED, stop.vcpu.index(), stop.cause);
        let partition = &mut self.partition;
        partition.halt();
        if let Some(signals) = partition.signals {
            // It then has no queue, and so leaves the guest's RAM alone.
            let gate = &mut partition.back_ends[BackEndId::GATE];
            gate.rewind();
            partition.machine.restart_gate();
            gate.drop_requests();
            (signals.causes.iter()).for_each(|causes| causes.store(0, Release));
        }
        self.arch.after_halt(partition);
        partition.machine.quiesce();
        partition.machine.forget();
        // This makes seL4 save the vCPU, after which it would not let an active line be forgotten.
        if partition.table.config.hides_registers == 0 {
            let registers = partition.machine.registers(stop.vcpu);
            (self.operation.registers.iter().zip(registers))
                .for_each(|(to, it)| to.store(it, Relaxed));
        }
        partition.controller.reset(&mut partition.machine);
        stop.publish(&status.stop);
        self.publish_counts();
        status.stops.fetch_add(1, Release);
        self.partition.notify_health();
    }

    /// A child that is no vCPU has faulted.
    #[cold]
    pub(super) fn child_crashed(
        &mut self,
        child: usize,
        fault: Option<Fault>,
        [first, second, ..]: [u64; 4],
    ) -> Result<(), Stop> {
        if child == wiring::GATE_CHILD {
            self.partition.machine.give_up();
        }
        if child != wiring::VMM_CHILD {
            return self.arch.helper_crashed(child);
        }
        let (pc, address) = match fault {
            Some(Fault::Vm) => (first, second),
            Some(Fault::UnknownSyscall) => (0, 0),
            _ => (first, 0),
        };
        let crash = Stop::at(Cause::VmmCrashed, VcpuId::FIRST, GuestVirt(pc), address);
        self.vmm_crash = self.partition.running.is_empty().then_some(crash);
        Err(crash)
    }

    fn publish_counts(&mut self) {
        let partition = &mut self.partition;
        let counts = partition.controller.counts(&mut partition.machine);
        let published = &partition.status.counts;
        let (more, more_refused) = self.arch.counts();
        published
            .recorded
            .store(counts.recorded + more.recorded, Relaxed);
        published
            .delivered
            .store(counts.delivered + more.delivered, Relaxed);
        for ((published, count), more) in
            published.refused.iter().zip(self.refused).zip(more_refused)
        {
            published.store(count + more, Relaxed);
        }
    }
}

//! The end of each wake-up: the controller catches up, the VMM hears what waits, and vCPUs go on.

use septum_protocols::id::VcpuId;

use super::state::Partition;
use crate::controller::Controller;
use crate::host::{Host, Resumption};
use crate::ids::{ChannelId, LOCAL};

impl<M: Host, C: Controller<M>> Partition<'_, M, C> {
    /// Lets a vCPU go on at the end of this wake-up, or of a later one.
    pub(crate) fn resume(&mut self, vcpu: VcpuId, how: Resumption) {
        self.resumptions[vcpu] = how;
        self.resuming.insert(vcpu);
    }

    /// The same, for a vCPU that has only trapped in a loop in which it waits.
    pub fn resume_spinner(&mut self, vcpu: VcpuId) {
        self.spinning.insert(vcpu);
        self.resume(vcpu, Resumption::SKIP);
    }

    /// The same, after an exit that gives no reason to wait. The local vCPU need not queue if it
    /// goes on with the broker's next wait. The target for a read of the distributor needs this.
    pub(crate) fn resume_at_once(&mut self, vcpu: VcpuId, how: Resumption) {
        match vcpu == LOCAL && (how == Resumption::Retry || self.table.has_extensions()) {
            true => self.machine.resume(vcpu, how),
            false => self.resume(vcpu, how),
        }
    }

    #[inline(always)] // For the target for `checked` latency.
    pub(crate) fn settle(&mut self) {
        // With a constant for its number, the local vCPU's state needs no indexing. The target for
        // `checked` latency needs that.
        if self.controller.unsettled().contains(LOCAL) {
            self.settle_vcpu(LOCAL);
        }
        let is_settled = self.controller.unsettled().is_empty() & !self.controller.is_stirred();
        if !(is_settled & self.resuming.is_empty()) {
            if !is_settled {
                self.settle_all();
            }
            self.release_vcpus();
        }
    }

    #[inline(never)] // For the target for `checked` latency.
    fn settle_all(&mut self) {
        loop {
            if self.controller.is_stirred() {
                self.controller.calm();
                self.tend_doorbells();
            }
            match self.controller.unsettled().first() {
                Some(vcpu) => self.settle_vcpu(vcpu),
                None => break,
            }
        }
    }

    #[inline(always)] // For the target for `checked` latency.
    fn settle_vcpu(&mut self, vcpu: VcpuId) {
        let lines = self.controller.settle(&mut self.machine, vcpu);
        if self.offers.publish(vcpu, lines) {
            self.machine.notify_soon(ChannelId::VMM);
        }
    }

    #[inline(never)] // For the target for `checked` latency.
    fn release_vcpus(&mut self) {
        if self.resuming.is_empty() {
            return;
        }
        self.controller.before_resuming(&mut self.machine);
        if !self.controller.unsettled().is_empty() {
            self.settle_all();
        }
        for vcpu in self.resuming {
            if !self.must_wait(vcpu) {
                self.resuming.remove(vcpu);
                self.spinning.remove(vcpu);
                self.machine.resume(vcpu, self.resumptions[vcpu]);
            }
        }
    }

    fn must_wait(&self, vcpu: VcpuId) -> bool {
        if vcpu == LOCAL {
            // It runs after the VMM anyway, unless that is out of budget. Then it must not take a
            // less urgent line in the meantime.
            self.offers.is_open(vcpu) && self.controller.is_out_of_order(vcpu)
        } else if self.spinning.contains(vcpu) {
            // Its traps could keep the broker busy, and the VMM from running.
            let is_asked = |vcpu| self.back_ends.iter().any(|it| it.is_asked(vcpu));
            (self.table.vcpus()).any(|vcpu| self.offers.is_open(vcpu) || is_asked(vcpu))
        } else {
            // On another core than the VMM's, it would race its injections.
            self.offers.is_open(vcpu)
        }
    }
}

//! Puts the parts together.

use septum_gic::{Entry, LIST_REGISTERS};
use septum_irq_broker::controller::gic::{Hardware, ListRegister, Taken};
use septum_irq_broker::host::{Resumption, Vcpus};
use septum_irq_broker::ids::{ChannelId, LOCAL};
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::config;
use septum_protocols::extension::reply;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::PhysIrq;
use septum_protocols::label::Fault;
use septum_protocols::operation::Registers;
use septum_protocols::sel4::{Labels, vcpu_register};
use septum_protocols::wiring::broker as wiring;
use septum_runtime::{Event, memory};

use super::detour::SCTLR_M;
use super::lists::Lists;
use super::restart;
use super::sleep::Sleepers;
use crate::arm::machine::Traps;
use crate::arm::registers;
use crate::host::{Kernel, Pd, cap, end};

/// A kernel that has only seL4's calls.
pub struct Portable {
    lists: Lists,
    sleepers: Sleepers,
    /// The program counter of the fault in hand, if its message has that.
    faulted_at: Option<u64>,
    /// The vCPUs that have started since the guest was loaded.
    started: Set<VcpuId>,
}

/// Its state at the start, if the table is for this kernel.
pub fn new(config: &config::Broker) -> Option<Portable> {
    (config.kernel.extensions == 0).then(|| Portable {
        lists: Lists::new(config),
        sleepers: Sleepers::default(),
        faulted_at: None,
        started: Set::EMPTY,
    })
}

impl Kernel for Pd<Portable> {
    fn wait(&mut self) -> Event {
        for vcpu in self.kernel.sleepers.take_woken() {
            self.resume(vcpu, Resumption::SKIP);
        }
        // Waiting cancels a fault that has no reply, but seL4's debug builds complain each time.
        if let Some(vcpu) = self
            .faulted
            .first()
            .filter(|_| self.next.reply == reply::NONE)
            && self.guest.table.config.kernel.labels != Labels::RELEASE
        {
            cap(vcpu).thread().stop();
        }
        self.kernel.lists.prepare_to_wait();
        let mut event = self.receive(false);
        self.kernel.lists.note(self.faulted.first(), &mut event);
        match event {
            Event::Fault(_, message) => {
                let is_abort = message.label() == Fault::Vm.number();
                self.kernel.faulted_at = is_abort.then_some(message.words[0]);
            }
            Event::Notified(channels) if channels.contains(end(ChannelId::HEALTH)) => {
                self.kernel.sleepers.ring();
            }
            _ => {}
        }
        event
    }
}

impl Vcpus for Pd<Portable> {
    fn pc(&mut self, vcpu: VcpuId) -> GuestVirt {
        registers::pc(vcpu)
    }

    fn registers(&mut self, vcpu: VcpuId) -> Registers {
        restart::evict(self.guest.table.config, vcpu);
        registers::all(vcpu)
    }

    fn resume(&mut self, vcpu: VcpuId, how: Resumption) {
        self.kernel.lists.local_runs |= vcpu == LOCAL;
        let is_in_hand = self.faulted.contains(vcpu);
        self.faulted.remove(vcpu);
        let thread = cap(vcpu).thread();
        match (how, self.kernel.faulted_at.filter(|_| is_in_hand)) {
            (Resumption::Retry, _) if is_in_hand => self.next.reply = reply::RESUME,
            (Resumption::Retry, _) => thread.resume(),
            (Resumption::SKIP, Some(pc)) => {
                thread.write_registers(&[pc.wrapping_add(registers::STEP)], true);
            }
            (Resumption::Complete { register, value }, _) => {
                registers::write(vcpu, register, value, true);
            }
        }
    }

    fn start(&mut self, vcpu: VcpuId, entry: GuestPhys, argument: u64) {
        let is_afresh = !self.kernel.started.contains(vcpu);
        restart::launch(self.guest.table.config, vcpu, entry, argument, is_afresh);
        self.kernel.started.insert(vcpu);
        self.kernel.lists.local_runs |= vcpu == LOCAL;
    }

    fn stop(&mut self, vcpu: VcpuId) {
        self.kernel.sleepers.forget(vcpu);
        cap(vcpu).thread().stop();
        if vcpu == LOCAL {
            self.kernel.lists.local_runs = false;
            self.kernel.lists.end_detour();
        }
    }

    fn prepare(&mut self) {
        self.kernel.started = Set::EMPTY;
        memory::drop_instructions(wiring::GUEST_RAM);
    }

    fn forget(&mut self) {
        self.kernel.lists.clear();
    }
}

impl Traps for Pd<Portable> {
    fn operand(&mut self, vcpu: VcpuId, number: u8) -> u64 {
        registers::read(vcpu, number)
    }

    fn translate(&mut self, vcpu: VcpuId, address: GuestVirt) -> Option<GuestPhys> {
        let is_mmu_off = cap(vcpu).read(vcpu_register::SCTLR) & SCTLR_M == 0;
        is_mmu_off.then_some(GuestPhys(address.0))
    }

    fn is_ready_for_gic_access(&mut self, vcpu: VcpuId, pc: GuestVirt) -> bool {
        self.kernel.lists.is_ready_for_gic_access(vcpu, pc)
    }

    fn sleep(&mut self, vcpu: VcpuId) -> bool {
        self.guest.table.config.has_alarm != 0 && self.kernel.sleepers.lull(vcpu)
    }
}

impl Hardware for Pd<Portable> {
    fn list(&mut self, vcpu: VcpuId, register: ListRegister, entry: Entry) {
        self.kernel.lists.list(vcpu, register, entry);
        self.kernel.sleepers.rouse(vcpu);
    }

    fn take(&mut self, vcpu: VcpuId, listed: &[Entry; LIST_REGISTERS]) -> Taken {
        self.kernel.lists.take(vcpu, listed)
    }

    fn give(&mut self, vcpu: VcpuId, listed: &[Entry; LIST_REGISTERS], options: u64) {
        self.kernel.lists.give(vcpu, listed, options);
        self.kernel.sleepers.rouse(vcpu);
    }

    fn acknowledge(&mut self, channel: ChannelId) {
        end(channel).irq_ack();
    }

    fn acknowledge_private(&mut self, vcpu: VcpuId, irq: PhysIrq) {
        cap(vcpu).ack_vppi(irq.0 as u16);
    }
}

//! The effects on Arm with the embedded kernel's [extensions](septum_protocols::extension).

use septum_gic::registers::gicd;
use septum_gic::{Entry, LIST_REGISTERS};
use septum_irq_broker::controller::gic::{Hardware, ListRegister, Taken};
use septum_irq_broker::host::{Resumption, Vcpus};
use septum_irq_broker::ids::{ChannelId, LOCAL, PerVcpu};
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::config;
use septum_protocols::extension::{WATCHED, label, reply, taken};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::{PhysIrq, VirtIrq};
use septum_protocols::label::Fault;
use septum_protocols::operation::Registers;
use septum_protocols::sel4::{context, slot};
use septum_runtime::Event;

use super::machine::Traps;
use super::registers;
use crate::attach;
use crate::host::{Kernel, Pd, cap, end};
use septum_irq_broker::ids::AttachableId;
use septum_protocols::boot::device;

/// The embedded kernel.
#[derive(Default)]
pub struct Embedded {
    /// How often each vCPU's list registers have been taken.
    takes: PerVcpu<u64>,
    /// Whether the guest has been loaded, and no vCPU has started since.
    is_booting: bool,
}

/// Its state at the start, if the table is for this kernel.
pub fn new(config: &config::Broker) -> Option<Embedded> {
    (config.kernel.extensions != 0).then(Embedded::default)
}

impl Kernel for Pd<Embedded> {
    fn wait(&mut self) -> Event {
        let mut event = self.receive(true);
        // A list register that was taken while the report of its end was under way may hold
        // another line by now.
        if let Event::Fault(child, message) = &mut event
            && message.label() == Fault::VgicMaintenance.number()
            && self.kernel.takes.get(*child) != Some(&self.operand)
        {
            message.words[0] = WATCHED;
        }
        event
    }
}

impl Vcpus for Pd<Embedded> {
    fn attach(&mut self, id: AttachableId) -> bool {
        attach::take(self.guest.table.config, id)
    }

    fn detach(&mut self, id: AttachableId) {
        if attach::invoke(self.guest.table.config, id, device::WITHDRAW) {
            attach::release(self.guest.table.config, id);
        }
    }

    fn pc(&mut self, vcpu: VcpuId) -> GuestVirt {
        registers::pc(vcpu)
    }

    fn registers(&mut self, vcpu: VcpuId) -> Registers {
        registers::all(vcpu)
    }

    fn resume(&mut self, vcpu: VcpuId, how: Resumption) {
        match (how, self.faulted.contains(vcpu)) {
            (Resumption::Retry, true) => self.next.reply = reply::RESUME,
            (Resumption::Retry, false) => cap(vcpu).thread().resume(),
            (Resumption::Complete { register, value }, true) => self.next.complete(register, value),
            (Resumption::Complete { register, value }, false) => {
                cap(vcpu).thread().complete(register, value);
            }
        }
    }

    fn start(&mut self, vcpu: VcpuId, entry: GuestPhys, argument: u64) {
        cap(vcpu).invoke(label::RESET, &[0]);
        let mut context = [0; context::WORDS];
        let table = self.guest.table;
        // An odd address starts Thumb code.
        let thumb = entry.0 & u64::from(table.is_aarch32());
        context[context::PC] = entry.0 - thumb;
        context[context::SPSR] = table.config.entry_status | thumb << 5;
        // A 32-bit guest finds its tree in r2, after the machine type that stands for none.
        let first = match core::mem::take(&mut self.kernel.is_booting) && table.is_aarch32() {
            true => [0, u32::MAX.into(), argument],
            false => [argument, 0, 0],
        };
        context[registers::X0..][..3].copy_from_slice(&first);
        cap(vcpu).thread().write_registers(&context, true);
    }

    fn stop(&mut self, vcpu: VcpuId) {
        cap(vcpu).thread().stop();
    }

    fn prepare(&mut self) {
        let config = self.guest.table.config;
        self.kernel.is_booting = true;
        let sgi_register = config.distributor.base + gicd::SGIR;
        if self.guest.table.is_all_checked() {
            cap(LOCAL).invoke(
                label::OFFER,
                &[(slot::NOTIFY + ChannelId::VMM.index()) as u64, sgi_register],
            );
        }
        for vcpu in self.guest.table.vcpus().map(cap) {
            vcpu.invoke(label::RESET, &[1]);
            if config.fast != 0 || config.direct != 0 {
                vcpu.invoke(label::ROUTE_SGIS, &[sgi_register]);
            }
        }
    }
}

impl Traps for Pd<Embedded> {
    fn operand(&mut self, _: VcpuId, _: u8) -> u64 {
        self.operand
    }

    fn translate(&mut self, vcpu: VcpuId, address: GuestVirt) -> Option<GuestPhys> {
        let [translated, ..] = cap(vcpu).invoke(label::TRANSLATE, &[address.0]);
        (translated != u64::MAX).then_some(GuestPhys(translated))
    }
}

impl Hardware for Pd<Embedded> {
    fn list(&mut self, vcpu: VcpuId, register: ListRegister, entry: Entry) {
        let word = u64::from(register) << 32 | u64::from(entry.0);
        // The next wait has room for three of the local vCPU's.
        match (vcpu == LOCAL, self.next.list, self.next.more) {
            (true, 0, _) => self.next.list = word,
            (true, _, [0, _]) => self.next.more[0] = word,
            (true, _, [_, 0]) => self.next.more[1] = word,
            _ => _ = cap(vcpu).invoke(label::LIST, &[word]),
        }
    }

    fn take(&mut self, vcpu: VcpuId, _: &[Entry; LIST_REGISTERS]) -> Taken {
        // What was put off until the next wait must be there to be taken.
        while self.next.list != 0 {
            cap(LOCAL).invoke(label::LIST, &[self.next.list]);
            (self.next.list, self.next.more) = (self.next.more[0], [self.next.more[1], 0]);
        }
        self.kernel.takes[vcpu] += 1;
        let [first, second, state, routed] = cap(vcpu).invoke(label::TAKE, &[]);
        Taken {
            entries: Entry::unpack(first, second),
            unknown: Set::EMPTY,
            ended_unlisted: (state & taken::ENDED_UNLISTED != 0).then_some(state as u32),
            bounced: state & taken::BOUNCED != 0,
            routed,
            queued: Set::from_bits(state >> taken::QUEUED & 0xffff),
            sender: VcpuId::field(state >> taken::QUEUED >> 16),
        }
    }

    fn give(&mut self, vcpu: VcpuId, &[a, b, c, d]: &[Entry; LIST_REGISTERS], options: u64) {
        let words = [Entry::pack(a, b), Entry::pack(c, d), options];
        cap(vcpu).invoke(label::GIVE, &words);
    }

    fn acknowledge(&mut self, channel: ChannelId) {
        end(channel).irq_ack();
    }

    fn acknowledge_private(&mut self, vcpu: VcpuId, irq: PhysIrq) {
        cap(vcpu).ack_vppi(irq.0 as u16);
    }

    fn route(&mut self, vcpu: VcpuId, irq: PhysIrq, entry: Entry, channel: Option<ChannelId>) {
        let slot = (slot::IRQ + channel.map_or(0, ChannelId::index)) as u64;
        cap(vcpu).invoke(label::ROUTE, &[irq.0.into(), entry.0.into(), slot]);
    }

    fn configure(&mut self, vcpu: VcpuId, irq: PhysIrq, settings: u16) {
        cap(vcpu).invoke(label::CONFIGURE, &[irq.0.into(), settings.into()]);
    }

    fn state(&mut self, vcpu: VcpuId, irq: PhysIrq, bank: u64) -> [bool; 2] {
        let [pending, active, ..] = cap(vcpu).invoke(label::STATE, &[irq.0.into(), bank]);
        [pending != 0, active != 0]
    }

    fn set_trigger(&mut self, channel: ChannelId, is_edge: bool) {
        end(channel).set_irq_trigger(is_edge);
    }

    fn next_fired(&mut self) -> Option<VirtIrq> {
        let [line, ..] = cap(LOCAL).invoke(label::FIRED, &[]);
        (line != 0).then_some(VirtIrq(line as u32))
    }

    fn crowded(&mut self, irq: PhysIrq, request: u64, is_edge: bool) -> bool {
        cap(LOCAL).invoke(label::CROWDED, &[irq.0.into(), request, is_edge.into()])[0] != 0
    }

    fn is_asserted(&mut self, channel: ChannelId) -> Option<bool> {
        end(channel).irq_asserted()
    }
}

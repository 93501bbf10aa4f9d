//! The effects that are the same on every architecture and kernel.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::fence;

use septum_irq_broker::host::{Host, Vcpus};
use septum_irq_broker::ids::ChannelId;
use septum_irq_broker::table::RamRange;
use septum_protocols::address::{GuestPhys, PdAddress};
use septum_protocols::attestation::{Evidence, Measured};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::operation::Notes;
use septum_protocols::wiring::broker as wiring;
use septum_runtime::{Channel, ChannelSet, Child, Event, Vcpu, Wait, crash, memory, time};

use crate::attest;
use crate::guest::Guest;

/// The broker's effects, on the kernel `K`.
#[repr(C)]
pub struct Pd<K> {
    /// What the next wait does on its way.
    pub next: Wait,
    /// The vCPU whose fault is in hand and has no reply yet, if there is one.
    pub faulted: Set<VcpuId>,
    /// With extensions: the operand of that fault.
    pub operand: u64,
    pub guest: Guest,
    pub kernel: K,
}

/// What each kernel adds to a [`Pd`], beside the effects on vCPUs.
pub trait Kernel: Vcpus {
    /// Does what has been put off, and waits for the next event.
    fn wait(&mut self) -> Event;
}

/// The capability of a vCPU.
pub fn cap(vcpu: VcpuId) -> Vcpu {
    Vcpu::new(vcpu.index())
}

/// The capabilities of a channel.
pub fn end(channel: ChannelId) -> Channel {
    Channel::new(channel.index())
}

impl<K> Pd<K> {
    pub fn new(guest: Guest, kernel: K) -> Self {
        Self {
            next: Wait::default(),
            faulted: Set::EMPTY,
            operand: 0,
            guest,
            kernel,
        }
    }

    /// The system call in [`Kernel::wait`].
    pub fn receive(&mut self, has_extensions: bool) -> Event {
        let (event, operand) = self.next.finish(has_extensions);
        self.faulted = Set::EMPTY;
        if let Event::Fault(child, _) = event {
            (self.faulted, self.operand) = (Set::from_bits(1 << (child % 64)), operand);
        }
        event
    }
}

impl<K> Host for Pd<K>
where
    Self: Vcpus,
{
    fn load(&mut self, slot: u8) -> (GuestPhys, u64) {
        // Only the table can make this fail. A steward checks what it puts in a slot.
        let boot = self.guest.load(slot).unwrap_or_else(|| crash());
        (GuestPhys(boot.entry), boot.device_tree)
    }

    fn dump(&mut self, culprit: u32) {
        let notes: &Notes = memory::atomics(PdAddress(wiring::NOTES));
        notes.sequence.fetch_add(1, Relaxed);
        fence(SeqCst);
        notes.vcpu.store(culprit.into(), Relaxed);
        for vcpu in self.guest.table.vcpus() {
            let places = notes.registers[vcpu].iter();
            (places.zip(self.registers(vcpu))).for_each(|(to, it)| to.store(it, Relaxed));
        }
        self.guest.dump().unwrap_or_else(|| crash());
        notes.sequence.fetch_add(1, SeqCst);
    }

    fn quiesce(&mut self) {
        self.guest.quiesce();
    }

    fn restart_vmm(&mut self) {
        Child::new(wiring::VMM_CHILD).restart(self.guest.table.config.vmm_entry);
    }

    fn restart_gate(&mut self) {
        Child::new(wiring::GATE_CHILD).restart(self.guest.table.config.gate.entry);
    }

    #[cfg(target_arch = "riscv64")]
    fn restart_monitor(&mut self, vcpu: VcpuId) {
        let monitor = Child::new(septum_protocols::firmware::CHILDREN + vcpu.index());
        monitor.restart(self.guest.table.config.monitor_entry);
    }

    fn give_up(&mut self) {
        crash()
    }

    fn notify(&mut self, channels: Set<ChannelId>) {
        ChannelSet(channels.bits()).for_each(Channel::notify);
    }

    fn notify_soon(&mut self, channel: ChannelId) {
        self.next.notify_too(end(channel));
    }

    fn is_doorbell_pending(&mut self, channel: ChannelId) -> bool {
        end(channel).is_doorbell_pending()
    }

    fn now(&self) -> u64 {
        time::now()
    }

    fn measure(&mut self, slot: u8) -> Measured {
        // The images that have just been loaded are in the RAM.
        attest::measure(self.guest, slot).unwrap_or_else(|| crash())
    }

    fn submit(&mut self, serial: u64, evidence: &Evidence) {
        attest::submit(serial, evidence);
    }

    fn collect(&mut self, serial: u64, buffer: RamRange) -> bool {
        attest::collect(self.guest, serial, buffer).is_some()
    }
}

//! What the broker may do to vCPUs, and to other PDs.

use septum_gic::intid::FIRST_SPI;
use septum_irq_broker::arch::arm::Machine;
use septum_irq_broker::host::{Host, Resumption, Vcpus};
use septum_irq_broker::ids::ChannelId;
use septum_irq_broker::table::RamRange;
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::attestation::{Evidence, Measured};
use septum_protocols::id::{Set, VcpuId};

use super::{Model, Stop};
use crate::partition::HEALTH_AND_DOORBELL;

impl Model {
    fn stopped(&mut self, vcpu: usize) -> Stop {
        self.effect();
        let core = &self.cores[vcpu];
        assert!(
            core.on && core.fault.is_none(),
            "vCPU {vcpu} has no exit in hand"
        );
        core.stop.expect("the vCPU is running")
    }

    /// Only a vCPU that has stopped at an instruction may be sent elsewhere.
    fn at_instruction(&mut self, vcpu: VcpuId) {
        let stop = self.stopped(vcpu.index());
        assert!(stop.completes, "no instruction has trapped");
    }
}

impl Machine for Model {
    fn register(&mut self, vcpu: VcpuId, number: u8) -> u64 {
        let vcpu = vcpu.index();
        self.stopped(vcpu);
        self.cores[vcpu].x[usize::from(number)]
    }

    fn set_register(&mut self, vcpu: VcpuId, number: u8, _: u64) {
        let vcpu = vcpu.index();
        let is_named = self.stopped(vcpu).others >> number & 1 != 0;
        assert!(is_named, "the exit does not name register {number}");
    }

    fn vector(&mut self, vcpu: VcpuId, number: u8) -> u128 {
        self.at_instruction(vcpu);
        assert!(self.extensions && number < 32);
        self.rng.u128(..)
    }

    fn set_vector(&mut self, vcpu: VcpuId, number: u8, _: u128) {
        self.vector(vcpu, number);
    }

    fn status(&mut self, vcpu: VcpuId) -> u64 {
        self.stopped(vcpu.index());
        self.cores[vcpu.index()].x[0]
    }

    fn jump(&mut self, vcpu: VcpuId, _: u64, _: u64) {
        self.at_instruction(vcpu);
    }

    fn system_register(&mut self, vcpu: VcpuId, _: u64) -> u64 {
        self.stopped(vcpu.index());
        self.cores[vcpu.index()].x[1]
    }

    fn set_system_register(&mut self, vcpu: VcpuId, _: u64, _: u64) {
        self.at_instruction(vcpu);
    }

    fn instruction(&mut self, vcpu: VcpuId, _: GuestVirt) -> Option<u32> {
        let vcpu = vcpu.index();
        self.cores[vcpu].instruction
    }

    fn firmware(&mut self, _: [u64; 4]) -> [u64; 2] {
        panic!("it may not call the firmware")
    }

    fn is_ready_for_gic_access(&mut self, _: VcpuId, _: GuestVirt) -> bool {
        self.extensions || self.rng.u8(..8) != 0
    }
}

impl Vcpus for Model {
    fn pc(&mut self, _: VcpuId) -> GuestVirt {
        GuestVirt(0)
    }

    fn resume(&mut self, vcpu: VcpuId, how: Resumption) {
        let vcpu = vcpu.index();
        let stop = self.stopped(vcpu);
        if let Resumption::Complete { register, value } = how {
            let is_named = |(named, bits): (u8, u64)| named == register && value & !bits == 0;
            let lawful = stop.completes && (register == 31 || stop.result.is_some_and(is_named));
            assert!(lawful, "{how:?} after {stop:?}");
        }
        self.cores[vcpu].stop = None;
    }

    fn start(&mut self, vcpu: VcpuId, GuestPhys(entry): GuestPhys, argument: u64) {
        let vcpu = vcpu.index();
        self.effect();
        assert!(
            self.starts[&vcpu].contains(&(entry, argument)),
            "nobody asked for this start"
        );
        assert!(
            !std::mem::replace(&mut self.cores[vcpu].on, true),
            "it is on already"
        );
        for (_, wire) in (self.wires.iter_mut()).filter(|it| it.0.0 == vcpu && it.0.1 < FIRST_SPI) {
            wire.high = false;
        }
    }

    fn stop(&mut self, vcpu: VcpuId) {
        let vcpu = vcpu.index();
        self.effect();
        let core = &mut self.cores[vcpu];
        (core.on, core.stop, core.fault) = (false, None, None);
        core.pends.clear();
    }
}

impl Host for Model {
    fn load(&mut self, _: u8) -> (GuestPhys, u64) {
        assert!(
            self.cores.iter().all(|core| !core.on),
            "loaded while it runs"
        );
        for core in &mut self.cores {
            core.handlers.clear();
        }
        // Nothing of the last life may reach this one.
        self.owed.clear();
        self.age = 0;
        let (entry, device_tree) = self.starts[&0][0];
        (GuestPhys(entry), device_tree)
    }

    fn quiesce(&mut self) {
        for core in self.cores.iter_mut().filter(|_| !self.extensions) {
            (core.lists, core.reported) = Default::default();
        }
    }

    fn restart_vmm(&mut self) {
        self.vmm_restarted = true;
    }

    fn notify_soon(&mut self, channel: ChannelId) {
        if channel != ChannelId::VMM {
            return self.notify(Set::of(channel));
        }
        self.effect();
        self.vmm_notified = true;
    }

    fn notify(&mut self, channels: Set<ChannelId>) {
        self.effect();
        assert_eq!(
            channels.bits() & !HEALTH_AND_DOORBELL,
            0,
            "not a channel of its own"
        );
    }

    fn measure(&mut self, _: u8) -> Measured {
        panic!("it has no attestation")
    }

    fn submit(&mut self, _: u64, _: &Evidence) {
        panic!("it has no attestation")
    }

    fn collect(&mut self, _: u64, _: RamRange) -> bool {
        panic!("it has no attestation")
    }

    fn now(&self) -> u64 {
        0
    }
}

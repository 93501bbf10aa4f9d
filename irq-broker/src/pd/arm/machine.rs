//! The effects of an Arm guest's exits and calls, as far as they are the same on both kernels.

use septum_irq_broker::arch::arm::Machine;
use septum_irq_broker::controller::gic::Hardware;
use septum_irq_broker::host::Vcpus;
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::extension::label;
use septum_protocols::id::VcpuId;
use septum_protocols::sel4::context;
use septum_runtime::memory::Register;

use super::registers;
use crate::host::{Pd, cap};

/// The rest of a [`Machine`], which each kernel does in its own way.
pub trait Traps: Vcpus + Hardware {
    /// The register that the fault in hand stores.
    fn operand(&mut self, vcpu: VcpuId, number: u8) -> u64;
    /// Follows the guest's page tables, if the kernel can.
    fn translate(&mut self, vcpu: VcpuId, address: GuestVirt) -> Option<GuestPhys>;
    /// See [`Machine::is_ready_for_gic_access`].
    fn is_ready_for_gic_access(&mut self, _: VcpuId, _pc: GuestVirt) -> bool {
        true
    }
    /// See [`Machine::sleep`].
    fn sleep(&mut self, _: VcpuId) -> bool {
        false
    }
}

impl<K> Machine for Pd<K>
where
    Self: Traps,
{
    fn register(&mut self, vcpu: VcpuId, number: u8) -> u64 {
        registers::read(vcpu, number)
    }

    fn operand(&mut self, vcpu: VcpuId, number: u8) -> u64 {
        Traps::operand(self, vcpu, number)
    }

    fn set_register(&mut self, vcpu: VcpuId, number: u8, value: u64) {
        registers::write(vcpu, number, value, false);
    }

    fn status(&mut self, vcpu: VcpuId) -> u64 {
        registers::read_at(vcpu, context::SPSR)
    }

    fn jump(&mut self, vcpu: VcpuId, pc: u64, status: u64) {
        registers::jump(vcpu, pc, status);
    }

    fn system_register(&mut self, vcpu: VcpuId, number: u64) -> u64 {
        cap(vcpu).read(number)
    }

    fn set_system_register(&mut self, vcpu: VcpuId, number: u64, value: u64) {
        cap(vcpu).write(number, value);
    }

    fn vector(&mut self, vcpu: VcpuId, number: u8) -> u128 {
        let [low, high, ..] = cap(vcpu).invoke(label::READ_VECTOR, &[number.into()]);
        u128::from(high) << 64 | u128::from(low)
    }

    fn set_vector(&mut self, vcpu: VcpuId, number: u8, value: u128) {
        let words = [number.into(), value as u64, (value >> 64) as u64];
        cap(vcpu).invoke(label::WRITE_VECTOR, &words);
    }

    fn instruction(&mut self, vcpu: VcpuId, pc: GuestVirt) -> Option<u32> {
        let address = self.translate(vcpu, pc)?;
        let word = (self.guest).bytes(self.guest.table.in_ram(address, registers::STEP)?)?;
        // The guest may have written it past a line that the broker's side has cached.
        word.write_back();
        Register::within(word, 0).map(Register::read)
    }

    fn is_ready_for_gic_access(&mut self, vcpu: VcpuId, pc: GuestVirt) -> bool {
        Traps::is_ready_for_gic_access(self, vcpu, pc)
    }

    fn sleep(&mut self, vcpu: VcpuId) -> bool {
        Traps::sleep(self, vcpu)
    }

    fn firmware(&mut self, [x0, x1, x2, x3]: [u64; 4]) -> [u64; 2] {
        let [x0, x1, ..] = septum_runtime::firmware_results([x0, x1, x2, x3, 0, 0, 0, 0]);
        [x0, x1]
    }
}

//! What an Arm guest's exits and calls do to the world.

use septum_protocols::address::GuestVirt;
use septum_protocols::id::VcpuId;

use crate::controller::gic::{self, Vgic};
use crate::host::Host;
use crate::partition::Partition;

/// A partition on Arm.
pub type Guest<'a, M> = Partition<'a, M, Vgic>;

/// An Arm guest's processors, and the board's firmware.
pub trait Machine: Host + gic::Hardware {
    /// One of x0 to x30 of a stopped vCPU, or 0 for 31.
    fn register(&mut self, vcpu: VcpuId, number: u8) -> u64;
    /// The same, for the register that the fault in hand stores.
    fn operand(&mut self, vcpu: VcpuId, number: u8) -> u64 {
        self.register(vcpu, number)
    }
    /// Sets one.
    fn set_register(&mut self, vcpu: VcpuId, number: u8, value: u64);
    /// Its `PSTATE`, as an `SPSR` has it.
    fn status(&mut self, vcpu: VcpuId) -> u64;
    /// Sets that and its program counter.
    fn jump(&mut self, vcpu: VcpuId, pc: u64, status: u64);
    /// A register of EL1, by seL4's number.
    fn system_register(&mut self, vcpu: VcpuId, number: u64) -> u64;
    /// Sets one.
    fn set_system_register(&mut self, vcpu: VcpuId, number: u64, value: u64);
    /// One of its vector registers. This needs the kernel's extensions.
    fn vector(&mut self, vcpu: VcpuId, number: u8) -> u128;
    /// Sets one.
    fn set_vector(&mut self, vcpu: VcpuId, number: u8, value: u128);
    /// The aligned word of code at an address.
    fn instruction(&mut self, vcpu: VcpuId, pc: GuestVirt) -> Option<u32>;
    /// Whether the access to the GIC at `pc` can be emulated now. If not, it must be made again.
    fn is_ready_for_gic_access(&mut self, _vcpu: VcpuId, _pc: GuestVirt) -> bool {
        true
    }
    /// Takes charge of a vCPU at its `WFI` until it has an interrupt, and says whether it has.
    fn sleep(&mut self, _vcpu: VcpuId) -> bool {
        false
    }

    /// Calls the board's firmware with x0 to x3, and returns x0 and x1.
    fn firmware(&mut self, arguments: [u64; 4]) -> [u64; 2];
}

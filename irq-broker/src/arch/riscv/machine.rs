//! What a RISC-V guest's exits and calls do to the world.

use septum_protocols::id::VcpuId;
use septum_protocols::riscv::cove;
use septum_protocols::riscv::tables::BrokerExtras;

use crate::host::Host;
use crate::ids::ChannelId;
use crate::table::RamRange;

/// A RISC-V guest's harts and memory.
pub trait Machine: Host {
    /// The register that the fault in hand stores.
    fn operand(&self) -> u64;
    /// a0 to a5 of a stopped vCPU.
    fn arguments(&mut self, vcpu: VcpuId) -> [u64; 6];
    /// Has a stopped vCPU take the exception itself, when it makes the same access again.
    fn leave_to_guest(&mut self, vcpu: VcpuId, pc: u64, address: u64);
    /// The rest of the broker's table.
    fn extras(&self) -> &'static BrokerExtras;
    /// See [`septum_protocols::riscv::FENCE_VM`].
    fn fence_vm(&mut self, vcpu: VcpuId, hgatp: u64);
    /// See [`septum_protocols::riscv::COUNTER`].
    fn set_counter(&mut self, vcpu: VcpuId, words: [u64; 4]);
    /// What it shares with the monitors, if [`Self::extras`] lists any device.
    fn vm_devices(&self) -> &'static cove::Devices;
    /// Resets such a device.
    fn reset_device(&mut self, device: &cove::Device);
    /// Lets the line on a channel come again.
    fn acknowledge(&mut self, channel: ChannelId);
    /// The word with which a range starts, if that is aligned.
    fn word(&self, at: RamRange) -> Option<u64>;
    /// The byte with which it starts.
    fn byte(&self, at: RamRange) -> Option<u8>;
    /// Sets that.
    fn set_byte(&mut self, at: RamRange, byte: u8);
}

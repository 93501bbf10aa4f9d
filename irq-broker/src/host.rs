//! What every broker does to the world. Each architecture and each controller adds a trait.

use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::attestation::{Evidence, Measured};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::operation::{REGISTERS, Registers};
use septum_protocols::syndrome::Access;

use crate::ids::{AttachableId, ChannelId};
use crate::table::RamRange;

/// How a vCPU goes on after an exit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resumption {
    /// At the instruction where it stopped.
    #[default]
    Retry,
    /// After that instruction, whose result goes to a register unless that is 31.
    Complete {
        /// The register.
        register: u8,
        /// The result.
        value: u64,
    },
}

impl Resumption {
    /// After an instruction that has no result.
    pub const SKIP: Self = Self::Complete {
        register: 31,
        value: 0,
    };

    /// After a call that returns `value`.
    pub fn after_call(value: u64) -> Self {
        Self::Complete { register: 0, value }
    }

    /// After an access. `value` is what a load reads.
    pub fn after_access(access: Access, value: u64) -> Self {
        match access.write {
            true => Self::SKIP,
            false => Self::Complete {
                register: access.register,
                value: access.loaded(value),
            },
        }
    }
}

/// The guest's vCPUs.
pub trait Vcpus {
    /// The program counter of one that is stopped.
    fn pc(&mut self, vcpu: VcpuId) -> GuestVirt;
    /// All its registers.
    fn registers(&mut self, _: VcpuId) -> Registers {
        [0; REGISTERS]
    }
    /// Lets one that is stopped go on.
    fn resume(&mut self, vcpu: VcpuId, how: Resumption);
    /// Starts one that is off, as from power-on, with `argument` in x0 or a1.
    fn start(&mut self, vcpu: VcpuId, entry: GuestPhys, argument: u64);
    /// Stops one.
    fn stop(&mut self, vcpu: VcpuId);
    /// Readies them all for a guest that has just been loaded.
    fn prepare(&mut self) {}
    /// Forgets what they hold of a guest that has stopped.
    fn forget(&mut self) {}
    /// Takes a device and lets them reach it, unless it has an owner. Its lines are disabled.
    fn attach(&mut self, _: AttachableId) -> bool {
        false
    }
    /// Takes a device and its lines from them, resets it, and leaves it to the next owner.
    fn detach(&mut self, _: AttachableId) {}
}

/// The guest's memory and devices, and the other PDs.
pub trait Host: Vcpus {
    /// Zeroes the guest's RAM, and loads the images in a slot. Returns where they start, and their tree.
    fn load(&mut self, slot: u8) -> (GuestPhys, u64);
    /// Copies the RAM and the registers of a guest that has stopped at a fault of this vCPU.
    fn dump(&mut self, _vcpu: u32) {}
    /// Puts the guest's devices to rest.
    fn quiesce(&mut self);
    /// Starts the VMM again from its entry.
    fn restart_vmm(&mut self);
    /// The same for the gate.
    fn restart_gate(&mut self) {}
    /// The same for the monitor of a vCPU's firmware.
    fn restart_monitor(&mut self, _: VcpuId) {}
    /// Crashes, because the gate has. Only a bug in Septum can make it.
    fn give_up(&mut self) {}
    /// Notifies channels now.
    fn notify(&mut self, channels: Set<ChannelId>);
    /// Notifies a channel by the end of this wake-up. The first saves a system call.
    fn notify_soon(&mut self, channel: ChannelId);
    /// Whether the doorbell of the `direct` guest beyond a channel is pending, if the kernel can tell.
    fn is_doorbell_pending(&mut self, _channel: ChannelId) -> bool {
        false
    }
    /// The counter.
    fn now(&self) -> u64;
    /// Hashes the images from a slot in the stopped guest's RAM, and the broker's table.
    fn measure(&mut self, slot: u8) -> Measured;
    /// Leaves evidence for the attestation PD.
    fn submit(&mut self, serial: u64, evidence: &Evidence);
    /// Copies the report to the guest's buffer, if the one for `serial` is ready.
    fn collect(&mut self, serial: u64, buffer: RamRange) -> bool;
}

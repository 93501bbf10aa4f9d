//! What the virtual GIC does to the real one.

use septum_gic::{Entry, LIST_REGISTERS};
use septum_protocols::bounded;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::{PhysIrq, VirtIrq};

use super::line::PrivateIrq;
use crate::ids::ChannelId;

bounded! {
    /// One of a vCPU's list registers.
    pub struct ListRegister(u8) < LIST_REGISTERS;
}

/// What was in a vCPU's list registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taken {
    /// Their contents. One that is neither pending nor active has ended.
    pub entries: [Entry; LIST_REGISTERS],
    /// Those that could not be read. They stay as they are, until their end is reported.
    pub unknown: Set<ListRegister>,
    /// If the guest has ended interrupts that were in none: the priorities still running, as bits.
    pub ended_unlisted: Option<u32>,
    /// Whether the line for the first was not listed, because a route had borrowed that.
    pub bounced: bool,
    /// How many interrupts the kernel's routes have delivered since the last time.
    pub routed: u64,
    /// The SGIs among them that were waiting for a list register.
    pub queued: Set<PrivateIrq>,
    /// Who has sent those.
    pub sender: VcpuId,
}

/// The list registers and the physical lines. The methods that have bodies need the embedded
/// kernel's [extensions](septum_protocols::extension), and a machine without those leaves them out.
pub trait Hardware {
    /// Fills a free list register. [`Entry::HW`] links a masking line.
    fn list(&mut self, vcpu: VcpuId, register: ListRegister, entry: Entry);
    /// Empties the list registers as far as possible, and holds the vCPU until [`Self::give`].
    /// `listed` is what the broker has put there.
    fn take(&mut self, vcpu: VcpuId, listed: &[Entry; LIST_REGISTERS]) -> Taken;
    /// Fills the list registers, with options from [`septum_protocols::extension::give`].
    fn give(&mut self, vcpu: VcpuId, listed: &[Entry; LIST_REGISTERS], options: u64);
    /// Lets a device's line interrupt again.
    fn acknowledge(&mut self, channel: ChannelId);
    /// Lets a line of a vCPU's own core interrupt again.
    fn acknowledge_private(&mut self, vcpu: VcpuId, irq: PhysIrq);

    /// Sets or, with an empty entry, removes a route. One that is not pending makes the line a
    /// masking one instead. A device's line comes with its channel.
    fn route(&mut self, _: VcpuId, _: PhysIrq, _: Entry, _: Option<ChannelId>) {}
    /// With direct delivery: gives a real line to a vCPU, with a priority and bits from
    /// [`septum_protocols::extension::setting`].
    fn configure(&mut self, _: VcpuId, _: PhysIrq, _settings: u16) {}
    /// For a timer, or a direct or masking line: has the effect of a write to `bank`, unless that is 0. Says
    /// whether the line is then pending, and whether it is active.
    fn state(&mut self, _: VcpuId, _: PhysIrq, _bank: u64) -> [bool; 2] {
        [false; 2]
    }
    /// Makes a device's line edge- or level-triggered.
    fn set_trigger(&mut self, _: ChannelId, _is_edge: bool) {}
    /// A crowded line that has fired, unless there is no more.
    fn next_fired(&mut self) -> Option<VirtIrq> {
        None
    }
    /// Makes a request about a crowded line: see [`septum_protocols::extension::label::CROWDED`].
    fn crowded(&mut self, _: PhysIrq, _request: u64, _is_edge: bool) -> bool {
        false
    }
    /// Whether a device's line is asserted now.
    fn is_asserted(&mut self, _: ChannelId) -> Option<bool> {
        None
    }
}

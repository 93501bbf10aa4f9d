//! A guest's interrupt controller, as the rest of the broker sees it. There is a folder for each kind.

#[cfg(not(all(target_os = "none", target_arch = "riscv64")))]
pub mod gic;
mod irq_set;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod plic;

use septum_protocols::config::Window;
use septum_protocols::doorbell::Wanted;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::Lines;

use crate::devices::windows::MAX_FRAMES;
use crate::ids::ChannelId;
use crate::table::Table;

/// An access to a controller's registers.
#[derive(Clone, Copy, Debug)]
pub struct Registers<Frame> {
    /// The vCPU that makes it.
    pub vcpu: VcpuId,
    /// The block of registers.
    pub frame: Frame,
    /// The offset in that.
    pub offset: u64,
    /// The number of bytes: 1, 2, 4 or 8.
    pub size: u8,
}

/// A controller's counts, over all of the guest's lives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Events that made a line pending.
    pub recorded: u64,
    /// Events put before the guest, and not taken back.
    pub delivered: u64,
}

/// An interrupt controller whose effects go to an `H`.
///
/// Events only change its own state. Each wake-up ends with [`Self::settle`] for the vCPUs that they
/// have touched.
pub trait Controller<H> {
    /// Names a block of its registers.
    type Frame: Copy;

    /// Gives a blank one the partition's vCPUs and lines.
    fn set_up(&mut self, hardware: &mut H, table: Table);
    /// Where the guest finds its registers.
    fn frames(table: Table) -> [Option<(Window, Self::Frame)>; MAX_FRAMES];
    /// Returns every line to its state at power-on. The vCPUs are stopped.
    fn reset(&mut self, hardware: &mut H);
    /// Has `start` start a vCPU that is off, at the right point in its own preparations.
    fn power_on(&mut self, hardware: &mut H, vcpu: VcpuId, start: impl FnOnce(&mut H));

    /// The guest's load.
    fn read(&mut self, hardware: &mut H, at: Registers<Self::Frame>) -> u64;
    /// The guest's store.
    fn write(&mut self, hardware: &mut H, at: Registers<Self::Frame>, value: u64);
    /// Whether these registers show which lines are pending.
    fn shows_pending(at: Registers<Self::Frame>) -> bool;
    /// The line that the guest has taken by reading `value` from these registers, if any.
    fn claimed(_at: Registers<Self::Frame>, _value: u64) -> Option<VirtIrq> {
        None
    }

    /// Makes all that comes from here on later than all before.
    fn tick(&mut self) {}
    /// Records the interrupts among some notifications as simultaneous, and returns the others.
    fn interrupt(&mut self, _hardware: &mut H, channels: Set<ChannelId>) -> Set<ChannelId> {
        channels
    }
    /// Records the crowded lines that have fired.
    fn gather(&mut self, _hardware: &mut H) {}
    /// Makes a doorbell's line pending until the guest takes it.
    fn ring(&mut self, hardware: &mut H, irq: VirtIrq);
    /// Which rings of the doorbell with this line could interrupt the guest.
    fn wanted_by(&mut self, irq: VirtIrq) -> Wanted;
    /// Whether any answer of [`Self::wanted_by`] may be out of date.
    fn is_stirred(&self) -> bool;
    /// Every doorbell is about to ask again.
    fn calm(&mut self);
    /// The VMM's request to set the level of an emulated line.
    fn set_level(&mut self, hardware: &mut H, irq: VirtIrq, high: bool) -> Result<(), Refusal>;
    /// The VMM's request to inject lines.
    fn inject(&mut self, hardware: &mut H, vcpu: VcpuId, lines: Lines) -> Result<(), Refusal>;

    /// The vCPUs that need [`Self::settle`].
    fn unsettled(&self) -> Set<VcpuId>;
    /// Brings a vCPU's hardware up to date. Returns the lines that wait for the VMM's request.
    fn settle(&mut self, hardware: &mut H, vcpu: VcpuId) -> Lines;
    /// Whether a vCPU could take a line ahead of a more urgent one that waits for the VMM.
    fn is_out_of_order(&self, _vcpu: VcpuId) -> bool {
        false
    }
    /// All is settled, and vCPUs are about to go on after their exits.
    fn before_resuming(&mut self, _hardware: &mut H) {}

    /// The priority that the guest has given a shared line, as its register reads.
    fn priority(&self, hardware: &H, irq: VirtIrq) -> u8;
    /// Its counts.
    fn counts(&mut self, hardware: &mut H) -> Counts;
}

//! A guest's interrupt controller, as the rest of the broker sees it. There is a folder for each kind.

#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod aplic;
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

use crate::devices::windows::{DoorbellModel, MAX_FRAMES};
use crate::ids::{ChannelId, DoorbellId};
use crate::table::{Spi, Table};

/// The most sources that exist only in a RISC-V broker: the UART, doorbells, shared devices, and the
/// news of a confidential VM's device.
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
const VIRTUAL_SOURCES: usize = {
    use septum_protocols::config::{MAX_DOORBELLS, MAX_SHARED_DEVICES};
    1 + MAX_DOORBELLS + MAX_SHARED_DEVICES + septum_protocols::riscv::cove::MAX_DEVICES
};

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
    /// The device that a doorbell looks like: one whose driver in Linux works with this controller.
    const DOORBELL: DoorbellModel;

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
    /// Records the interrupts among some notifications, and returns the others. Those that the kernel
    /// has `offered` came first and in that order, an SGI with no channel. The rest are simultaneous.
    fn interrupt(
        &mut self,
        _: &mut H,
        channels: Set<ChannelId>,
        _offered: Lines,
    ) -> Set<ChannelId> {
        channels
    }
    /// Records the crowded lines that have fired.
    fn gather(&mut self, _hardware: &mut H) {}
    /// Makes a doorbell's line pending until the guest takes it.
    fn ring(&mut self, hardware: &mut H, irq: VirtIrq);
    /// A route leads to this doorbell. The guest has yet to run.
    fn route_doorbell(&mut self, _irq: VirtIrq, _id: DoorbellId) {}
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
    /// Whether [`Self::settle`] may have other lines for a vCPU than those of `offer`.
    fn is_outdated(&self, vcpu: VcpuId, _offer: Lines) -> bool {
        self.unsettled().contains(vcpu)
    }
    /// Whether a vCPU could take a line ahead of a more urgent one that waits for the VMM.
    fn is_out_of_order(&self, _vcpu: VcpuId) -> bool {
        false
    }
    /// All is settled, and vCPUs are about to go on after their exits. This may unsettle them.
    fn before_resuming(&mut self, _hardware: &mut H) {}

    /// Whether the guest can have a line of the board under this number.
    fn can_show(line: VirtIrq, number: u64) -> bool {
        u64::from(line.0) == number
    }
    /// Adds an attached device's line at the call of a vCPU. A GIC refuses if the guest has one of that
    /// number or no room. The line is as at power-on, apart from its priority, so it is disabled.
    fn adopt(&mut self, hardware: &mut H, caller: VcpuId, spi: Spi, priority: u8) -> Option<()>;
    /// Removes such a line from wherever it is: pending, recorded, listed or active.
    fn disown(&mut self, hardware: &mut H, irq: VirtIrq);

    /// The priority that the guest has given a shared line, as its register reads.
    fn priority(&self, hardware: &H, irq: VirtIrq) -> u8;
    /// Its counts.
    fn counts(&mut self, hardware: &mut H) -> Counts;
}

//! The sources and contexts that a partition has.

use septum_gic::plic::Register;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;

use crate::controller::irq_set::IrqSet;
use crate::controller::{Counts, VIRTUAL_SOURCES};
use crate::ids::PerVcpu;
use crate::table::{Source, Table};

/// The real PLIC, and the harts.
pub trait Hardware {
    /// Reads a register.
    fn read(&self, register: Register) -> u32;
    /// Writes one.
    fn write(&mut self, register: Register, value: u32);
    /// See [`septum_protocols::riscv::SIGNAL`].
    fn signal(&mut self, vcpu: VcpuId, is_open: bool, priority: u32);
}

/// A virtual source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub irq: VirtIrq,
    /// Whether the VMM or the gate drives its level. If not, it is a doorbell.
    pub is_emulated: bool,
    /// That level.
    pub is_high: bool,
    pub priority: u32,
    /// The vCPUs that have enabled it.
    pub enabled: Set<VcpuId>,
    /// It has had an edge since it was last claimed, or been high since it was last completed.
    pub is_raised: bool,
    /// The vCPU that has claimed it, until it is completed.
    pub claimed_by: Option<VcpuId>,
}

impl Line {
    pub fn is_pending(&self) -> bool {
        self.is_raised && self.claimed_by.is_none()
    }

    /// Its bit in a word of sources, if it is in that one.
    pub fn bit(&self, word: u32) -> u32 {
        u32::from(self.irq.0 / 32 == word) << (self.irq.0 % 32)
    }
}

/// The PLIC, as one guest sees it.
#[derive(Debug, Default)]
pub struct Vplic {
    pub(super) vcpus: Set<VcpuId>,
    /// Each vCPU's context for S-mode.
    pub(super) contexts: PerVcpu<u32>,
    /// Whether the guest claims and completes without a trap, while no virtual source is in the way.
    pub(super) is_direct: bool,
    /// The number of words that hold the board's sources.
    pub(super) words: u32,
    /// The physical sources that the partition owns.
    pub(super) owned: IrqSet,
    lines: [Line; VIRTUAL_SOURCES],
    line_count: usize,
    /// What each vCPU was last signalled, unless it must be signalled anyway.
    pub(super) signalled: PerVcpu<Option<(bool, u32)>>,
    pub(super) unsettled: Set<VcpuId>,
    /// Whether a doorbell's source may want other rings than when it was last asked.
    pub(super) is_stirred: bool,
    /// Of the physical sources, only trapped claims count.
    pub(super) counts: Counts,
}

impl Vplic {
    pub(super) fn with_sources(table: Table) -> Self {
        let mut plic = Self {
            vcpus: table.vcpus(),
            contexts: table.config.plic.harts.map(|hart| hart.context),
            is_direct: table.config.plic.direct != 0,
            words: (table.config.gic_lines as u32).div_ceil(32),
            ..Self::default()
        };
        for (_, spi) in table.spis() {
            if let Source::Device(_) = spi.source {
                plic.owned.set(spi.irq, true);
            } else if let Some(line) = plic.lines.get_mut(plic.line_count) {
                (line.irq, line.is_emulated) = (spi.irq, spi.source == Source::Emulated);
                plic.line_count += 1;
            }
        }
        plic
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().take(self.line_count)
    }

    /// The virtual sources, in order to change them.
    pub(super) fn lines_mut(&mut self) -> impl Iterator<Item = &mut Line> {
        self.unsettled = self.vcpus;
        self.lines.iter_mut().take(self.line_count)
    }

    pub(super) fn line_mut(&mut self, irq: VirtIrq) -> Option<&mut Line> {
        self.lines_mut().find(|line| line.irq == irq)
    }

    /// The vCPU whose context this is, if it is one of the partition's.
    pub(super) fn vcpu_of(&self, context: u32) -> Option<VcpuId> {
        { self.vcpus }.find(|&vcpu| self.contexts[vcpu] == context)
    }

    /// A source's priority, or 0 if it is another's.
    pub(super) fn priority_of(&self, hardware: &impl Hardware, irq: VirtIrq) -> u32 {
        match self.lines().find(|line| line.irq == irq) {
            Some(line) => line.priority,
            None if self.owned.contains(irq) => hardware.read(Register::Priority { source: irq.0 }),
            None => 0,
        }
    }

    /// The virtual source that a vCPU would claim first. Of equals, that is the lowest.
    pub(super) fn most_urgent(&self, vcpu: VcpuId) -> Option<&Line> {
        let waits = |line: &&Line| line.is_pending() && line.enabled.contains(vcpu);
        (self.lines().filter(waits)).max_by_key(|line| (line.priority, !line.irq.0))
    }
}

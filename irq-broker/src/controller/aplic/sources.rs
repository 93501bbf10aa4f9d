//! The sources and harts that a partition has.

use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use septum_protocols::riscv::aia::{self, EIID, GUEST, GUEST_SHIFT, HART_SHIFT, mode};

use crate::controller::irq_set::IrqSet;
use crate::controller::{Counts, VIRTUAL_SOURCES};
use crate::ids::PerVcpu;
use crate::table::{Source, Table};

/// The real domain, and the guest's files.
pub trait Hardware {
    /// Reads the register at an offset.
    fn read_domain(&self, offset: u64) -> u32;
    /// Writes one.
    fn write_domain(&mut self, offset: u64, value: u32);
    /// The number of files that each hart has: that for S-mode, and its guest files.
    fn files(&self) -> u32;
    /// Sends a message to one of a vCPU's files.
    fn send(&mut self, vcpu: VcpuId, file: u32, identity: u32);
}

/// A value of `target` that names one of the partition's own files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    pub vcpu: VcpuId,
    pub bits: u32,
}

impl Target {
    pub fn send(self, hardware: &mut impl Hardware) {
        hardware.send(
            self.vcpu,
            (self.bits & GUEST) >> GUEST_SHIFT,
            self.bits & EIID,
        );
    }
}

/// A virtual source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub irq: VirtIrq,
    /// Whether the VMM or the gate drives its input. If not, it is a doorbell.
    pub is_emulated: bool,
    /// That input. A doorbell's is high from a ring until its message is sent.
    pub is_high: bool,
    pub mode: u32,
    pub is_pending: bool,
    /// It is a level whose message has been sent, and the guest has not asked for the next.
    pub is_in_service: bool,
    pub target: Target,
}

impl Line {
    pub fn is_level(&self) -> bool {
        matches!(self.mode, mode::LEVEL1 | mode::LEVEL0)
    }

    /// Its input, as the mode has it (section 4.5.2).
    pub fn rectified(&self) -> bool {
        match self.mode {
            mode::EDGE1 | mode::LEVEL1 => self.is_high,
            mode::EDGE0 | mode::LEVEL0 => !self.is_high,
            _ => false,
        }
    }

    /// Follows a change of its input or its mode, given what [`Self::rectified`] was (section 4.7).
    pub fn follow(&mut self, before: bool) {
        self.is_pending |= self.rectified() && !before && (self.is_emulated || !self.is_in_service);
        self.is_pending &= self.mode != mode::INACTIVE && (self.rectified() || !self.is_level());
    }
}

/// The domain, as one guest sees it.
#[derive(Debug, Default)]
pub struct Vaplic {
    pub(super) vcpus: Set<VcpuId>,
    /// Each vCPU's hart.
    pub(super) harts: PerVcpu<u32>,
    /// The physical sources that the partition owns.
    pub(super) owned: IrqSet,
    /// The sources of both kinds that the guest has enabled.
    pub(super) enabled: IrqSet,
    /// `domaincfg.IE`. The real one is everybody's, so without this no source is really enabled.
    pub(super) is_on: bool,
    lines: [Line; VIRTUAL_SOURCES],
    line_count: usize,
    /// Whether a virtual source may have a message to send.
    pub(super) is_unsettled: bool,
    /// Whether a doorbell's source may want other rings than when it was last asked.
    pub(super) is_stirred: bool,
    /// Only virtual sources count.
    pub(super) counts: Counts,
}

impl Vaplic {
    pub(super) fn with_sources(table: Table) -> Self {
        let mut aplic = Self {
            vcpus: table.vcpus(),
            harts: table.config.plic.harts.map(|hart| hart.id),
            ..Self::default()
        };
        for (_, spi) in table.spis() {
            if let Source::Device(_) = spi.source {
                aplic.owned.set(spi.irq, true);
            } else if let Some(line) = aplic.lines.get_mut(aplic.line_count) {
                (line.irq, line.is_emulated) = (spi.irq, spi.source == Source::Emulated);
                aplic.line_count += 1;
            }
        }
        aplic
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().take(self.line_count)
    }

    pub(super) fn line(&self, irq: VirtIrq) -> Option<&Line> {
        self.lines().find(|line| line.irq == irq)
    }

    /// Changes a virtual source, if there is one with this number.
    pub(super) fn change(&mut self, irq: VirtIrq, change: impl FnOnce(&mut Line)) {
        let mut lines = self.lines.iter_mut().take(self.line_count);
        if let Some(line) = lines.find(|line| line.irq == irq) {
            let was_pending = line.is_pending;
            change(line);
            let has_risen = line.is_pending && !was_pending;
            self.counts.recorded += u64::from(has_risen);
            trace!(RECORDED, 0, if has_risen { irq.0 } else { 0 });
            self.is_unsettled = true;
            self.is_stirred |= !line.is_emulated;
        }
    }

    /// Checks a value for `target`.
    pub(super) fn target(&self, hardware: &impl Hardware, value: u32) -> Option<Target> {
        let vcpu = { self.vcpus }.find(|&vcpu| self.harts[vcpu] == value >> HART_SHIFT)?;
        let bits = self.harts[vcpu] << HART_SHIFT | value & (GUEST | EIID);
        ((value & GUEST) >> GUEST_SHIFT < hardware.files()).then_some(Target { vcpu, bits })
    }

    /// The target of a source that has just become active. No file takes the identity 0.
    pub(super) fn first_target(&self) -> Target {
        let (vcpu, bits) = (VcpuId::FIRST, self.harts[VcpuId::FIRST] << HART_SHIFT);
        Target { vcpu, bits }
    }

    /// Sends the message of each virtual source that has one.
    pub(super) fn forward(&mut self, hardware: &mut impl Hardware) {
        self.is_unsettled = false;
        let lines = self.lines.iter_mut().take(self.line_count);
        for line in lines.filter(|it| it.is_pending && self.is_on && self.enabled.contains(it.irq))
        {
            (line.is_pending, line.is_in_service) = (false, line.is_level());
            line.is_high &= line.is_emulated;
            line.target.send(hardware);
            self.counts.delivered += 1;
            trace!(INJECTED, line.target.vcpu.index(), line.irq.0);
            self.is_stirred |= !line.is_emulated;
        }
    }

    /// Leaves a source inactive, and so neither pending nor enabled.
    pub(super) fn deactivate(&mut self, hardware: &mut impl Hardware, irq: VirtIrq) {
        self.enabled.set(irq, false);
        if self.owned.contains(irq) {
            hardware.write_domain(aia::sourcecfg(irq.0), mode::INACTIVE);
        }
        self.change(irq, |line| {
            (line.mode, line.is_pending, line.is_in_service) = (mode::INACTIVE, false, false);
        });
    }
}

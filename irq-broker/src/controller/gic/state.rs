//! The virtual GIC's state, and what it is at power-on.

use septum_protocols::extension::{PHYSICAL_TIMER, TIMER};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;

use super::enables::Enables;
use super::interface::Interface;
use super::line::{Assist, Line, LineId, PrivateIrq, flag};
use crate::controller::Counts;
use crate::controller::irq_set::IrqSet;
use crate::ids::{ChannelId, FirstSlot, LOCAL, PerVcpu, Slots, SpiSlot};
use crate::record::Moment;
use crate::table::{Source, Spi, Table};

/// One partition's GIC.
// The small fields come first, where a load reaches them with no arithmetic.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Vgic {
    pub(super) now: Moment,
    pub(super) counts: Counts,
    /// The vCPUs whose list registers may be out of date.
    pub(super) unsettled: Set<VcpuId>,
    /// The doorbells' lines that have changed since they were last asked which rings they want.
    pub(super) stirred: Set<FirstSlot>,
    /// Those to which a route leads.
    pub(super) routed_bells: Set<FirstSlot>,
    pub(super) vcpus: Set<VcpuId>,
    /// The slots that have a line.
    pub(super) slots: Slots,
    /// The channels on which physical lines fire.
    pub(super) channels: Set<ChannelId>,
    /// The redistributors that the guest has woken.
    pub(super) awake: Set<VcpuId>,
    /// The number of lines that the distributor reports.
    pub(super) reported_lines: u32,
    pub(super) is_v3: bool,
    /// Whether delivery is `direct`.
    pub(super) is_direct: bool,
    /// Whether the kernel can read list registers, and change a line's trigger.
    pub(super) has_extensions: bool,
    /// `GICD_CTLR`'s bits for groups 0 and 1.
    pub(super) groups: u8,
    pub(super) lines_by_channel: [LineId; ChannelId::COUNT],
    /// The lines that the partition owns.
    pub(super) owned: IrqSet,
    pub(super) enables: Enables,
    /// Those that it has ever attached. The VMM may hold an offer of one that has gone since.
    pub(super) ever_attached: IrqSet,
    /// `GICD_ITARGETSR` or `GICD_IROUTER`, as written.
    pub(super) routings: [u64; SpiSlot::COUNT],
    pub(super) interfaces: PerVcpu<Interface>,
    pub(super) lines: [Line; LineId::COUNT],
    pub(super) slots_by_irq: [Option<SpiSlot>; 1024],
}

impl Vgic {
    /// A GIC that has yet to be set up. It is large, so a PD keeps it in its image.
    pub const BLANK: Self = Self {
        now: Moment::FIRST,
        counts: Counts {
            recorded: 0,
            delivered: 0,
        },
        unsettled: Set::EMPTY,
        stirred: Set::EMPTY,
        routed_bells: Set::EMPTY,
        vcpus: Set::EMPTY,
        slots: Slots::EMPTY,
        channels: Set::EMPTY,
        awake: Set::EMPTY,
        reported_lines: 0,
        is_v3: false,
        is_direct: false,
        has_extensions: false,
        groups: 0,
        lines_by_channel: [LineId::FIRST; ChannelId::COUNT],
        owned: IrqSet::EMPTY,
        enables: Enables::NONE,
        ever_attached: IrqSet::EMPTY,
        slots_by_irq: [None; 1024],
        routings: [0; SpiSlot::COUNT],
        interfaces: [Interface::IDLE; VcpuId::COUNT],
        lines: [Line::VACANT; LineId::COUNT],
    };

    /// Takes on a partition, with the lines that it has for good.
    pub(super) fn take_on(&mut self, table: Table) {
        (self.vcpus, self.has_extensions) = (table.vcpus(), table.has_extensions());
        self.reported_lines = table.config.gic_lines as u32;
        self.is_v3 = table.config.gic_version == 3;
        self.is_direct = table.config.direct != 0;
        for (bit, irq) in [TIMER, PHYSICAL_TIMER].into_iter().zip(PrivateIrq::OF_CORE) {
            let channel = ChannelId::field(bit.trailing_zeros().into());
            self.listen(channel, LineId::private(LOCAL, irq));
        }
        let is_fast = table.config.fast != 0;
        // A `fast` line must not be masked behind one that waits for the VMM.
        let may_mask = table.is_all_checked();
        for vcpu in self.vcpus {
            for irq in PrivateIrq::all() {
                let mut line = Line {
                    irq: VirtIrq(irq.index() as u32),
                    target: Some(vcpu),
                    ..Line::VACANT
                };
                if self.core_lines().contains(&irq) {
                    line.source = Source::Core;
                }
                line.set(flag::FAST, is_fast);
                line.assist = self.assist_for(&line, may_mask);
                self.owned.set(line.irq, true);
                self.power_up(LineId::private(vcpu, irq), line);
            }
        }
        for (slot, spi) in table.spis() {
            let id = self.add_spi(slot, spi);
            let assist = self.assist_for(&self.lines[id], may_mask);
            self.power_up(
                id,
                Line {
                    assist,
                    ..self.lines[id]
                },
            );
        }
    }

    pub(super) fn core_lines(&self) -> &'static [PrivateIrq] {
        match self.has_extensions {
            true => &PrivateIrq::OF_CORE,
            false => &PrivateIrq::OF_CORE[..1],
        }
    }

    fn assist_for(&self, line: &Line, may_mask: bool) -> Assist {
        if !self.has_extensions || line.is_only_reported() && !self.is_direct {
            Assist::Nothing
        } else if line.has(flag::FAST) {
            Assist::Route(None)
        } else if self.is_direct {
            Assist::Mirror(None)
        } else if may_mask && line.is_physical() {
            Assist::Mask(None)
        } else {
            Assist::Nothing
        }
    }

    /// Puts a shared line in a free slot, as at power-on.
    pub(super) fn add_spi(&mut self, slot: SpiSlot, spi: Spi) -> LineId {
        let id = LineId::shared(slot);
        let mut line = Line {
            irq: spi.irq,
            source: spi.source,
            ..Line::VACANT
        };
        line.set(flag::ALWAYS_EDGE, spi.is_edge);
        line.set(flag::FAST, spi.is_fast);
        self.power_up(id, line);
        self.slots.set(slot, true);
        self.name_slot(spi.irq, Some(slot));
        if let Some(channel) = line.channel() {
            self.listen(channel, id);
        }
        id
    }

    fn listen(&mut self, channel: ChannelId, id: LineId) {
        self.channels.insert(channel);
        self.lines_by_channel[channel] = id;
    }

    /// Says which slot a number stands for from now on.
    pub(super) fn name_slot(&mut self, irq: VirtIrq, slot: Option<SpiSlot>) {
        self.owned.set(irq, slot.is_some());
        if let Some(place) = self.slots_by_irq.get_mut(irq.0 as usize) {
            *place = slot;
        }
    }

    /// Puts a line in place without all that the guest has done to it. The kernel keeps its route or
    /// its masking.
    pub(super) fn power_up(&mut self, id: LineId, old: Line) {
        let mut line = Line {
            irq: old.irq,
            source: old.source,
            bell: old.bell,
            assist: match old.assist {
                Assist::Mirror(_) => Assist::Mirror(None),
                kept => kept,
            },
            flags: old.flags & (flag::ALWAYS_EDGE | flag::FAST),
            target: match old.is_private() {
                true => old.target,
                false => self.target_of(0),
            },
            ..Line::VACANT
        };
        let is_assisted = matches!(line.assist, Assist::Route(_) | Assist::Mirror(_));
        line.set(
            flag::FOLLOWED,
            is_assisted || line.source == Source::Doorbell,
        );
        line.set(flag::EDGE, line.has(flag::ALWAYS_EDGE));
        line.set(flag::CONFIGURED_EDGE, line.is_sgi());
        // As on the GIC-400, a GICv2's SGIs cannot be disabled.
        self.enables.set(&line, line.is_sgi() && !self.is_v3);
        self.lines[id] = line;
        if let Some(slot) = id.slot() {
            self.routings[slot] = 0;
        }
    }

    pub(super) fn all_lines(&self) -> impl Iterator<Item = LineId> + use<> {
        let private = |vcpu| PrivateIrq::all().map(move |irq| LineId::private(vcpu, irq));
        (self.vcpus.flat_map(private)).chain(self.slots.map(LineId::shared))
    }

    /// The line that a vCPU knows by this number, if the partition owns it.
    pub(super) fn find(&self, vcpu: VcpuId, irq: VirtIrq) -> Option<LineId> {
        match PrivateIrq::new(irq.0.into()) {
            Some(irq) => Some(LineId::private(vcpu, irq)),
            None => self.slot_of(irq).map(LineId::shared),
        }
    }

    /// The slot of a shared line, if the partition owns it.
    pub(super) fn slot_of(&self, irq: VirtIrq) -> Option<SpiSlot> {
        *self.slots_by_irq.get(irq.0 as usize)?
    }

    pub(super) fn has_one_vcpu(&self) -> bool {
        self.vcpus == Set::of(VcpuId::FIRST)
    }

    /// The vCPU that `GICD_ITARGETSR` or `GICD_IROUTER` selects. Of several, it is the first.
    pub(super) fn target_of(&self, routing: u64) -> Option<VcpuId> {
        const ANY: u64 = 1 << 31;
        let vcpu = match self.is_v3 {
            true if routing & ANY != 0 => Some(VcpuId::FIRST),
            true => VcpuId::new(routing),
            false if self.has_one_vcpu() => Some(VcpuId::FIRST),
            false => Set::from_bits(routing).first(),
        };
        vcpu.filter(|&vcpu| self.vcpus.contains(vcpu))
    }

    /// Whether the kernel may deliver a line, or mask others for it. It leaves a GICv3's group 0
    /// alone, which a guest may keep switched off and still take less urgent lines.
    pub(super) fn is_live_for_kernel(&self, line: &Line) -> bool {
        line.has(flag::LIVE) && (line.has(flag::GROUP1) || !self.is_v3)
    }
}

//! The virtual GIC as a [`Controller`].

use septum_gic::intid::FIRST_PPI;
use septum_gic::registers::gicd;
use septum_protocols::config::Window;
use septum_protocols::doorbell::Wanted;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::Lines;

use super::hardware::Hardware;
use super::interface::Interface;
use super::line::{LineId, flag};
use super::registers::Frame;
use super::state::Vgic;
use crate::controller::{Controller, Counts, Registers};
use crate::devices::windows::DoorbellModel;
use crate::ids::{ChannelId, DoorbellId, LOCAL, SpiSlot};
use crate::table::{Source, Spi, Table};

impl<H: Hardware> Controller<H> for Vgic {
    type Frame = Frame;
    const DOORBELL: DoorbellModel = DoorbellModel::Pl061;

    fn set_up(&mut self, _: &mut H, table: Table) {
        self.take_on(table);
    }

    fn frames(Table { config, .. }: Table) -> [Option<(Window, Frame)>; 2] {
        let second = match config.gic_version {
            3 => Frame::Redistributors,
            _ => Frame::CpuInterface,
        };
        let distributor = (config.distributor, Frame::Distributor);
        [Some(distributor), Some((config.cpu_frames, second))]
    }

    fn reset(&mut self, hardware: &mut H) {
        (self.groups, self.awake) = (0, Set::EMPTY);
        if !self.is_direct {
            // What one vCPU gives up may go to another's record, so none is emptied before that.
            self.vcpus.for_each(|vcpu| self.take(hardware, vcpu));
            for vcpu in self.vcpus {
                self.interfaces[vcpu] = Interface::IDLE;
                self.interfaces[vcpu].is_taken = true;
            }
        }
        for id in self.all_lines() {
            self.set_trigger(hardware, id, false);
            self.power_up(id, self.lines[id]);
            self.apply_settings(hardware, id);
            if self.is_direct {
                self.strobe(hardware, id, gicd::ICPENDR);
                self.strobe(hardware, id, gicd::ICACTIVER);
            } else {
                self.acknowledge(hardware, id);
            }
        }
    }

    fn power_on(&mut self, hardware: &mut H, vcpu: VcpuId, start: impl FnOnce(&mut H)) {
        // Starting switches its timers off. Held, it cannot run before their lines have caught up.
        self.take(hardware, vcpu);
        start(hardware);
        for &irq in self.core_lines() {
            self.lower(hardware, LineId::private(vcpu, irq));
            self.acknowledge(hardware, LineId::private(vcpu, irq));
        }
    }

    #[inline(always)] // For the target for a read of the distributor.
    fn read(&mut self, hardware: &mut H, at: Registers<Frame>) -> u64 {
        self.load(hardware, at)
    }

    fn write(&mut self, hardware: &mut H, at: Registers<Frame>, value: u64) {
        self.store(hardware, at, value);
    }

    fn shows_pending(at: Registers<Frame>) -> bool {
        at.frame == Frame::Distributor && (gicd::ISPENDR..gicd::ISACTIVER).contains(&at.offset)
    }

    fn tick(&mut self) {
        self.now = self.now.next();
    }

    #[inline(always)] // For the target for `checked` latency.
    fn interrupt(
        &mut self,
        hardware: &mut H,
        channels: Set<ChannelId>,
        offered: Lines,
    ) -> Set<ChannelId> {
        let fired = channels & self.channels;
        let is_sgi = { offered }.next().is_some_and(|intid| intid < FIRST_PPI);
        if is_sgi | (fired.bits().count_ones() > 1) {
            self.fire_in_order(hardware, offered, fired);
        } else if let Some(channel) = fired.first() {
            self.now = self.now.next();
            self.fire(hardware, self.lines_by_channel[channel]);
        }
        channels - fired
    }

    fn gather(&mut self, hardware: &mut H) {
        // Any that fires after the first of these brings another notification.
        for _ in 0..SpiSlot::COUNT {
            let Some(slot) = hardware.next_fired().and_then(|irq| self.slot_of(irq)) else {
                return;
            };
            self.fire(hardware, LineId::shared(slot));
        }
    }

    fn ring(&mut self, hardware: &mut H, irq: VirtIrq) {
        if let Some(slot) = self.slot_of(irq) {
            self.latch(hardware, LineId::shared(slot), 1);
        }
    }

    fn route_doorbell(&mut self, irq: VirtIrq, id: DoorbellId) {
        if let Some(slot) = self.slot_of(irq) {
            self.lines[LineId::shared(slot)].bell = Some(id);
            self.routed_bells.insert(slot.into());
        }
    }

    fn wanted_by(&mut self, irq: VirtIrq) -> Wanted {
        let Some(slot) = self.slot_of(irq) else {
            return Wanted::Nothing;
        };
        self.stirred.remove(slot.into());
        let line = &self.lines[LineId::shared(slot)];
        // The guest takes a listed line unseen, so it counts as pending until its end.
        if !line.has(flag::LIVE) || line.is_pending() || line.has(flag::LISTED | flag::ACTIVE) {
            Wanted::Nothing
        } else if self.is_direct {
            Wanted::UnlessPending
        } else if line.routed_to().is_some() {
            Wanted::Routed
        } else {
            Wanted::Any
        }
    }

    fn is_stirred(&self) -> bool {
        !self.stirred.is_empty()
    }

    fn calm(&mut self) {
        self.stirred = Set::EMPTY;
    }

    fn set_level(&mut self, hardware: &mut H, irq: VirtIrq, high: bool) -> Result<(), Refusal> {
        let id = self.find(LOCAL, irq).ok_or(Refusal::NotOwned)?;
        if self.lines[id].source != Source::Emulated {
            return Err(Refusal::NotEmulated);
        }
        self.now = self.now.next();
        match (self.lines[id].has(flag::EDGE), high) {
            (true, true) => self.latch(hardware, id, 1),
            (true, false) => {}
            (false, true) => self.assert(hardware, id),
            (false, false) => {
                self.lower(hardware, id);
                if self.is_direct {
                    self.strobe(hardware, id, gicd::ICPENDR);
                }
            }
        }
        Ok(())
    }

    #[inline(always)] // For the target for `checked` latency.
    fn inject(&mut self, hardware: &mut H, vcpu: VcpuId, lines: Lines) -> Result<(), Refusal> {
        let room = self.interfaces[vcpu].room();
        let checked = self.interfaces[vcpu].record.check(lines, room);
        let mut permit = checked.map_err(|refusal| {
            let is_own = |irq| self.owned.contains(irq) || self.ever_attached.contains(irq);
            match lines.map(|intid| VirtIrq(intid.into())).all(is_own) {
                true => refusal,
                false => Refusal::NotOwned,
            }
        })?;
        while let Some(admitted) = self.interfaces[vcpu].record.admit(&mut permit) {
            self.list(hardware, vcpu, admitted);
        }
        self.unsettled.insert(vcpu);
        Ok(())
    }

    fn unsettled(&self) -> Set<VcpuId> {
        self.unsettled
    }

    #[inline(always)] // For the target for `checked` latency.
    fn settle(&mut self, hardware: &mut H, vcpu: VcpuId) -> Lines {
        self.unsettled.remove(vcpu);
        self.fill(hardware, vcpu)
    }

    fn is_outdated(&self, vcpu: VcpuId, offer: Lines) -> bool {
        self.unsettled.contains(vcpu) && !self.interfaces[vcpu].supports(offer)
    }

    fn is_out_of_order(&self, vcpu: VcpuId) -> bool {
        let interface = &self.interfaces[vcpu];
        let first = interface.record.events().first();
        first.is_some_and(|event| interface.is_outranked_by(event))
    }

    fn before_resuming(&mut self, hardware: &mut H) {
        if self.is_direct {
            self.repeat_levels(hardware);
        } else if self.interfaces[LOCAL].is_link_outranked() {
            // The guest may have ended the line for which it would be held.
            self.take(hardware, LOCAL);
        }
    }

    fn can_show(_: VirtIrq, number: u64) -> bool {
        number >= septum_gic::intid::FIRST_SPI.into()
    }

    fn adopt(&mut self, hardware: &mut H, _: VcpuId, spi: Spi, priority: u8) -> Option<()> {
        self.add_attached(hardware, spi, priority)
    }

    fn disown(&mut self, hardware: &mut H, irq: VirtIrq) {
        self.remove_attached(hardware, irq);
    }

    fn priority(&self, _: &H, irq: VirtIrq) -> u8 {
        let id = self.find(LOCAL, irq);
        id.map_or(0, |id| self.lines[id].priority << 3)
    }

    fn counts(&mut self, hardware: &mut H) -> Counts {
        // The kernel's routes keep counts of their own.
        (self.vcpus).for_each(|vcpu| self.close_routes(hardware, vcpu));
        self.counts
    }
}

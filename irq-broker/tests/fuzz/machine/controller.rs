//! What the broker may do to list registers, routes and physical lines.

use septum_gic::intid::FIRST_SPI;
use septum_gic::registers::gicd;
use septum_gic::{Entry, LIST_REGISTERS};
use septum_irq_broker::controller::gic::{Hardware, ListRegister, Taken};
use septum_irq_broker::ids::ChannelId;
use septum_protocols::extension::{WATCHED, give};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::PhysIrq;
use septum_protocols::label::Fault;

use super::{CORE_LINES, IN_USE, Model, Wire, line};
use crate::partition::{DEVICES, OWNED};

impl Model {
    fn device(&mut self, channel: ChannelId) -> &mut Wire {
        self.effect();
        let device = DEVICES
            .iter()
            .find(|device| usize::from(device.channel) == channel.index());
        let intid = device.expect("not a channel of its devices").intid;
        self.wire((0, intid)).expect("every device has a wire")
    }

    fn fill(&mut self, vcpu: usize, index: usize, entry: Entry) {
        let (core, line) = (&mut self.cores[vcpu], line(vcpu, entry.intid()));
        let is_free = !core.lists[index].has(IN_USE) && core.reported >> index & 1 == 0;
        assert!(is_free, "{line:?} overwrites a list register");
        core.lists[index] = entry;
        if entry.has(Entry::HW) {
            core.linked |= 1 << index;
            let wire = self.wire(line).expect("a link to no wire");
            assert!(
                wire.masked && wire.masks_below.is_some() && !wire.edge,
                "{line:?} cannot be linked"
            );
        } else {
            core.reported |= 1 << index;
        }
        assert!(
            line.1 < FIRST_SPI || OWNED.contains(&line.1),
            "{line:?} is not its own"
        );
        self.assert_listed_once(vcpu, entry);
        if entry.has(Entry::PENDING) && self.wire(line).is_some() {
            assert!(
                self.owed.remove(&line),
                "{line:?} was neither fired nor pended"
            );
        }
    }
}

impl Hardware for Model {
    fn list(&mut self, vcpu: VcpuId, register: ListRegister, entry: Entry) {
        let vcpu = vcpu.index();
        let index = register.index();
        self.effect();
        let core = &mut self.cores[vcpu];
        assert!(!core.held && (index == 0 || core.options & give::OPEN_ROUTES == 0));
        if core.lists[index].has(Entry::HW) && core.options & give::OPEN_ROUTES != 0 {
            assert!(!std::mem::replace(&mut core.bounced, true), "bounced twice");
            return;
        }
        self.fill(vcpu, index, entry);
    }

    fn take(&mut self, vcpu: VcpuId, _: &[Entry; LIST_REGISTERS]) -> Taken {
        let vcpu = vcpu.index();
        self.effect();
        let (extensions, lucky) = (self.extensions, self.rng.bool());
        self.mask = self.mask.filter(|_| vcpu != 0);
        let core = &mut self.cores[vcpu];
        assert!(!core.held, "taken twice");
        core.held = true;
        let mut taken = Taken::default();
        if extensions {
            let running = core
                .handlers
                .iter()
                .fold(0, |all, it| all | 1 << it.priority());
            taken.entries = std::mem::take(&mut core.lists);
            taken.bounced = std::mem::take(&mut core.bounced);
            taken.ended_unlisted = std::mem::take(&mut core.ended_unlisted).then_some(running);
            taken.routed = core.routed;
            (core.routed, core.reported, core.linked, core.options) = (0, 0, 0, 0);
            if let Some((label, [index, ..])) = &mut core.fault
                && *label == Fault::VgicMaintenance.number()
            {
                *index = WATCHED;
            }
        } else if vcpu == 0 && core.fault.is_none() && lucky {
            // On seL4 the broker can sometimes tell which are pending, and write over those.
            taken.entries = core.lists;
            for at in (0..LIST_REGISTERS).filter(|&at| taken.entries[at].has(Entry::PENDING)) {
                core.lists[at] = Entry::EMPTY;
                core.reported &= !(1 << at);
            }
        } else {
            taken.unknown = Set::from_bits(core.reported.into());
        }
        // An event that the guest has not taken is owed again.
        let unseen = taken.entries.iter().filter(|it| it.has(Entry::PENDING));
        self.owed.extend(unseen.map(|it| line(vcpu, it.intid())));
        taken
    }

    fn give(&mut self, vcpu: VcpuId, listed: &[Entry; LIST_REGISTERS], options: u64) {
        let vcpu = vcpu.index();
        self.effect();
        let core = &mut self.cores[vcpu];
        assert!(std::mem::take(&mut core.held), "given but not taken");
        core.options = if self.extensions { options } else { 0 };
        let kept = core.reported;
        for (index, &entry) in listed.iter().enumerate() {
            if entry != Entry::EMPTY && kept >> index & 1 == 0 {
                self.fill(vcpu, index, entry);
            }
        }
    }

    fn route(&mut self, vcpu: VcpuId, irq: PhysIrq, entry: Entry, channel: Option<ChannelId>) {
        let vcpu = vcpu.index();
        let intid = u16::try_from(irq.0).unwrap();
        self.effect();
        assert!(self.extensions && vcpu < self.cores.len());
        let is_device = |it: &crate::partition::Device| {
            (it.intid, ChannelId::new(it.channel.into())) == (intid, channel)
        };
        assert!(intid < FIRST_SPI || DEVICES.iter().any(is_device));
        if let Some(wire) = self.wire(line(vcpu, intid)) {
            let masks = entry != Entry::EMPTY && !entry.has(Entry::PENDING);
            assert!(!masks || vcpu == 0, "another core's mask");
            wire.route = entry.has(Entry::PENDING).then_some((vcpu, entry));
            wire.masks_below = masks.then_some(entry.priority());
        }
        self.lift_mask_for(line(vcpu, intid));
    }

    fn configure(&mut self, vcpu: VcpuId, irq: PhysIrq, _: u16) {
        self.state(vcpu, irq, 0);
    }

    fn state(&mut self, vcpu: VcpuId, irq: PhysIrq, bank: u64) -> [bool; 2] {
        let vcpu = vcpu.index();
        let intid = u16::try_from(irq.0).unwrap();
        self.effect();
        let is_timer = !self.direct && CORE_LINES[..2].contains(&intid);
        if let Some(wire) = self
            .wire(line(vcpu, intid))
            .filter(|it| it.masks_below.is_some() || is_timer)
        {
            assert!(matches!(bank, 0 | gicd::ICPENDR));
            wire.has_risen &= bank == 0;
            return [wire.has_risen || (wire.high && !wire.edge), wire.masked];
        }
        assert!(self.direct && vcpu < self.cores.len());
        let is_own = intid < FIRST_SPI || OWNED.contains(&intid);
        assert!(is_own, "{intid} is not its own");
        [(); 2].map(|()| self.rng.bool())
    }

    fn set_trigger(&mut self, channel: ChannelId, edge: bool) {
        assert!(self.extensions);
        self.device(channel).edge = edge;
    }

    fn acknowledge(&mut self, channel: ChannelId) {
        self.device(channel).masked = false;
    }

    fn acknowledge_private(&mut self, vcpu: VcpuId, irq: PhysIrq) {
        let line = (vcpu.index(), irq.0 as u16);
        self.effect();
        self.wire(line).expect("no such line").masked = false;
        self.lift_mask_for(line);
    }

    fn is_asserted(&mut self, channel: ChannelId) -> Option<bool> {
        let high = self.device(channel).high;
        self.extensions.then_some(high)
    }
}

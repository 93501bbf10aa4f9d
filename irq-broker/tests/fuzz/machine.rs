//! A model of the kernel and the hardware under a broker. It panics at any effect that the broker
//! has no right to.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use septum_gic::intid::{COUNTERS, FIRST_SPI, PHYSICAL_TIMER, VIRTUAL_TIMER};
use septum_gic::registers::gicd;
use septum_gic::{Entry, LIST_REGISTERS};
use septum_irq_broker::arch::arm::Machine;
use septum_irq_broker::controller::gic::{Hardware, ListRegister, Taken};
use septum_irq_broker::host::{Host, Resumption, Vcpus};
use septum_irq_broker::ids::ChannelId;
use septum_irq_broker::table::RamRange;
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::attestation::{Evidence, Measured};
use septum_protocols::extension::{WATCHED, give};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::PhysIrq;
use septum_protocols::label::Fault;

use crate::partition::{DEVICES, HEALTH_AND_DOORBELL, OWNED};

/// The lines that a core drives.
pub const CORE_LINES: [u16; 3] = [VIRTUAL_TIMER, PHYSICAL_TIMER, COUNTERS];
/// Far more than any one wake-up needs.
const MOST_EFFECTS: u32 = 5_000;
const IN_USE: u32 = Entry::PENDING | Entry::ACTIVE;

/// What the instruction at which a vCPU has stopped lets the broker write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stop {
    /// Whether there is an instruction to step over.
    pub completes: bool,
    /// The register for its result, and the bits that can be set in it.
    pub result: Option<(u8, u64)>,
    /// The other general registers that it may write, as bits.
    pub others: u32,
}

#[derive(Default)]
pub struct Core {
    pub on: bool,
    pub stop: Option<Stop>,
    pub held: bool,
    /// A fault that the broker has yet to receive: its label and words.
    pub fault: Option<(u64, [u64; 4])>,
    /// The lines that the faulting store sets pending.
    pub pends: Vec<Line>,
    pub x: [u64; 32],
    pub instruction: Option<u32>,
    lists: [Entry; LIST_REGISTERS],
    /// The list registers that are the broker's, and whose end is reported, as bits.
    reported: u8,
    /// Those that are the broker's, and linked to their wire.
    linked: u8,
    options: u64,
    /// The interrupts that the guest has taken and not ended, outermost first.
    handlers: Vec<Entry>,
    ended_unlisted: bool,
    bounced: bool,
    routed: u64,
}

/// A physical line.
#[derive(Default)]
pub struct Wire {
    pub high: bool,
    edge: bool,
    has_risen: bool,
    masked: bool,
    route: Option<(usize, Entry)>,
    masks_below: Option<u8>,
}

/// A line's vCPU, or 0 for a shared one, and its identifier.
pub type Line = (usize, u16);

pub fn line(vcpu: usize, intid: u16) -> Line {
    (if intid < FIRST_SPI { vcpu } else { 0 }, intid)
}

pub struct Model {
    rng: Rng,
    extensions: bool,
    /// Whether physical lines go past the broker.
    pub direct: bool,
    pub cores: Vec<Core>,
    wires: Vec<(Line, Wire)>,
    /// The line for which the less urgent ones are masked, and its priority.
    mask: Option<(Line, u8)>,
    /// How often the mask has held a line back.
    pub held_back: u64,
    /// The physical lines that have fired, or been pended by the guest, since they were last listed.
    owed: HashSet<Line>,
    /// For each vCPU, every start that the guest or the configuration has asked for.
    pub starts: HashMap<usize, Vec<(u64, u64)>>,
    /// The channels on which the broker has yet to hear of a notification.
    pub notifications: u64,
    pub vmm_notified: bool,
    pub vmm_restarted: bool,
    pub effects: u32,
    /// How many steps of its set-up the guest has made in this life.
    pub age: usize,
    /// The number of interrupts that the guest has taken.
    pub taken: u64,
}

impl Model {
    pub fn new(rng: Rng, vcpus: usize, extensions: bool) -> Self {
        let wire = |edge| Wire {
            edge,
            ..Wire::default()
        };
        let own = &CORE_LINES[..if extensions { CORE_LINES.len() } else { 1 }];
        let timers =
            (0..vcpus).flat_map(|vcpu| own.iter().map(move |&it| ((vcpu, it), wire(false))));
        let devices = DEVICES.map(|device| ((0, device.intid), wire(device.edge)));
        Self {
            rng,
            extensions,
            direct: false,
            cores: (0..vcpus).map(|_| Core::default()).collect(),
            wires: timers.chain(devices).collect(),
            mask: None,
            held_back: 0,
            owed: HashSet::new(),
            starts: HashMap::new(),
            notifications: 0,
            vmm_notified: false,
            vmm_restarted: false,
            effects: 0,
            age: 0,
            taken: 0,
        }
    }

    fn effect(&mut self) {
        self.effects += 1;
        assert!(self.effects < MOST_EFFECTS, "the broker loops");
    }

    fn wire(&mut self, line: Line) -> Option<&mut Wire> {
        let found = self.wires.iter_mut().find(|(it, _)| *it == line);
        found.map(|(_, wire)| wire)
    }

    fn device(&mut self, channel: ChannelId) -> &mut Wire {
        self.effect();
        let device = DEVICES
            .iter()
            .find(|device| usize::from(device.channel) == channel.index());
        let intid = device.expect("not a channel of its devices").intid;
        self.wire((0, intid)).expect("every device has a wire")
    }

    /// Whether the guest is executing on a vCPU.
    pub fn runs(&self, vcpu: usize) -> bool {
        let core = &self.cores[vcpu];
        core.on && core.stop.is_none() && !core.held
    }

    pub fn trap(&mut self, vcpu: usize, label: u64, words: [u64; 4], stop: Stop) {
        (self.cores[vcpu].fault, self.cores[vcpu].stop) = (Some((label, words)), Some(stop));
    }

    fn maintain(&mut self, vcpu: usize, index: u64) {
        let words = [index, 0, 0, 0];
        self.trap(
            vcpu,
            Fault::VgicMaintenance.number(),
            words,
            Stop::default(),
        );
    }

    /// Changes the level of one physical line.
    pub fn toggle_a_wire(&mut self) {
        let at = self.rng.usize(..self.wires.len());
        let wire = &mut self.wires[at].1;
        wire.high ^= true;
        wire.has_risen |= wire.high && wire.edge;
    }

    /// Does what the hardware and the kernel do by themselves.
    pub fn advance(&mut self) {
        for vcpu in 0..self.cores.len() {
            let core = &self.cores[vcpu];
            let drained = !core.lists.iter().any(|entry| entry.has(Entry::PENDING));
            let watched = core.options & give::WATCH_PENDING != 0 && drained;
            if self.runs(vcpu) && (watched || core.bounced) {
                self.maintain(vcpu, WATCHED);
            }
        }
        for at in 0..self.wires.len() {
            let ((vcpu, intid), wire) = &self.wires[at];
            let (vcpu, intid, route) = (*vcpu, *intid, wire.route);
            let asks = if wire.edge { wire.has_risen } else { wire.high };
            if !asks || self.direct || wire.masked || (intid < FIRST_SPI && !self.runs(vcpu)) {
                continue;
            }
            if let Some(masks_below) = wire.masks_below {
                if self.mask.is_some_and(|(_, mask)| mask < masks_below) {
                    self.held_back += 1;
                    continue;
                }
                self.mask = Some(((vcpu, intid), masks_below));
            }
            let routed = route.filter(|&(target, entry)| self.follow(target, entry));
            let wire = &mut self.wires[at].1;
            wire.has_risen = false;
            wire.masked = routed.is_none_or(|(_, entry)| entry.has(Entry::HW));
            match DEVICES.iter().find(|device| device.intid == intid) {
                _ if routed.is_some() => {}
                Some(device) => self.notifications |= 1 << device.channel,
                None => self.trap(
                    vcpu,
                    Fault::Vppi.number(),
                    [intid.into(), 0, 0, 0],
                    Stop::default(),
                ),
            }
        }
    }

    fn lift_mask_for(&mut self, line: Line) {
        self.mask = self.mask.filter(|&(cause, _)| cause != line);
    }

    /// Once the broker and the VMM have nothing left to do, only the guest can lift the mask.
    pub fn assert_mask_can_lift(&self) {
        if let Some((cause, _)) = self.mask {
            let lists = self.cores[0].lists.iter().filter(|it| it.has(IN_USE));
            let is_listed = lists.clone().any(|entry| entry.intid() == cause.1);
            // The broker may not know that a linked line has ended, until the guest takes the rest.
            let is_watched = self.cores[0].options & give::WATCH_PENDING != 0
                && lists.clone().any(|entry| entry.has(Entry::PENDING));
            let is_crowded_out = is_watched || lists.count() == LIST_REGISTERS;
            assert!(is_listed || is_crowded_out, "masked for ever by {cause:?}");
        }
    }

    fn follow(&mut self, vcpu: usize, entry: Entry) -> bool {
        let core = &mut self.cores[vcpu];
        let open = || (1..LIST_REGISTERS).filter(|_| core.options & give::OPEN_ROUTES != 0);
        let in_use = |&at: &usize| core.lists[at].has(IN_USE);
        let same = open().find(|at| in_use(at) && core.lists[*at].intid() == entry.intid());
        // Taking it before the others are full makes no difference to the broker, and is not rare.
        let may_borrow = entry.has(Entry::HW) && open().count() > 0 && self.rng.bool();
        let borrowed = Some(0).filter(|at| may_borrow && !in_use(at));
        let Some(at) = same.or(borrowed).or(open().find(|at| !in_use(at))) else {
            return false;
        };
        core.routed += u64::from(!core.lists[at].has(Entry::PENDING));
        core.lists[at] = same.map_or(entry, |at| core.lists[at].with(Entry::PENDING));
        self.assert_listed_once(vcpu, entry);
        true
    }

    /// The guest takes the most urgent interrupt that may preempt it.
    pub fn guest_acknowledges(&mut self, vcpu: usize) {
        let core = &mut self.cores[vcpu];
        let running = core.handlers.last().map_or(31, |entry| entry.priority());
        let pending = (core.lists.iter_mut())
            .filter(|entry| entry.0 & IN_USE == Entry::PENDING && entry.priority() < running);
        if let Some(entry) = pending.min_by_key(|entry| entry.priority()) {
            *entry = entry.without(Entry::PENDING).with(Entry::ACTIVE);
            core.handlers.push(*entry);
            self.taken += 1;
        }
    }

    /// The guest ends its innermost handler.
    pub fn guest_ends(&mut self, vcpu: usize) {
        let core = &mut self.cores[vcpu];
        let Some(ended) = core.handlers.pop() else {
            return;
        };
        let is_it = |entry: &Entry| entry.has(Entry::ACTIVE) && entry.intid() == ended.intid();
        let Some(at) = core.lists.iter().position(is_it) else {
            core.ended_unlisted = true;
            if core.options & give::WATCH_UNLISTED != 0 {
                self.maintain(vcpu, WATCHED);
            }
            return;
        };
        let entry = core.lists[at].without(Entry::ACTIVE);
        core.lists[at] = if entry.has(IN_USE) {
            entry
        } else {
            Entry::EMPTY
        };
        if core.linked >> at & 1 != 0 {
            core.linked &= !(1 << at);
            self.lift_mask_for((0, entry.intid()));
            self.wire((0, entry.intid())).unwrap().masked = false;
        } else if core.reported >> at & 1 != 0 {
            self.maintain(vcpu, at as u64);
            if vcpu == 0 {
                self.lift_mask_for((0, entry.intid()));
            }
        } else if let Some(wire) = self.wire(line(vcpu, entry.intid())) {
            wire.masked &= !entry.has(Entry::HW);
        }
    }

    /// Hands a vCPU's fault to the broker.
    pub fn take_fault(&mut self, vcpu: usize) -> Option<(u64, [u64; 4])> {
        let (label, words) = self.cores[vcpu].fault.take()?;
        self.owed.extend(self.cores[vcpu].pends.drain(..));
        if label == Fault::Vppi.number() {
            self.owed.insert((vcpu, words[0] as u16));
        } else if label == Fault::VgicMaintenance.number() && words[0] != WATCHED {
            self.cores[vcpu].reported &= !(1 << words[0]);
        }
        Some((label, words))
    }

    /// Hands the notifications to the broker.
    pub fn take_notifications(&mut self) -> u64 {
        let channels = std::mem::take(&mut self.notifications);
        let fired = DEVICES.iter().filter(|it| channels >> it.channel & 1 != 0);
        self.owed.extend(fired.map(|device| (0, device.intid)));
        channels
    }

    fn assert_listed_once(&self, vcpu: usize, entry: Entry) {
        let listed = self.cores.iter().enumerate().flat_map(|(vcpu, core)| {
            let in_use = core.lists.iter().filter(|entry| entry.has(IN_USE));
            in_use.map(move |entry| line(vcpu, entry.intid()))
        });
        let line = line(vcpu, entry.intid());
        assert_eq!(
            listed.filter(|&it| it == line).count(),
            1,
            "{line:?} is listed twice"
        );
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

    fn stopped(&mut self, vcpu: usize) -> Stop {
        self.effect();
        let core = &self.cores[vcpu];
        assert!(
            core.on && core.fault.is_none(),
            "vCPU {vcpu} has no exit in hand"
        );
        core.stop.expect("the vCPU is running")
    }

    /// Only a vCPU that has stopped at an instruction may be sent elsewhere.
    fn at_instruction(&mut self, vcpu: VcpuId) {
        let stop = self.stopped(vcpu.index());
        assert!(stop.completes, "no instruction has trapped");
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

impl Machine for Model {
    fn register(&mut self, vcpu: VcpuId, number: u8) -> u64 {
        let vcpu = vcpu.index();
        self.stopped(vcpu);
        self.cores[vcpu].x[usize::from(number)]
    }

    fn set_register(&mut self, vcpu: VcpuId, number: u8, _: u64) {
        let vcpu = vcpu.index();
        let is_named = self.stopped(vcpu).others >> number & 1 != 0;
        assert!(is_named, "the exit does not name register {number}");
    }

    fn vector(&mut self, vcpu: VcpuId, number: u8) -> u128 {
        self.at_instruction(vcpu);
        assert!(self.extensions && number < 32);
        self.rng.u128(..)
    }

    fn set_vector(&mut self, vcpu: VcpuId, number: u8, _: u128) {
        self.vector(vcpu, number);
    }

    fn status(&mut self, vcpu: VcpuId) -> u64 {
        self.stopped(vcpu.index());
        self.cores[vcpu.index()].x[0]
    }

    fn jump(&mut self, vcpu: VcpuId, _: u64, _: u64) {
        self.at_instruction(vcpu);
    }

    fn system_register(&mut self, vcpu: VcpuId, _: u64) -> u64 {
        self.stopped(vcpu.index());
        self.cores[vcpu.index()].x[1]
    }

    fn set_system_register(&mut self, vcpu: VcpuId, _: u64, _: u64) {
        self.at_instruction(vcpu);
    }

    fn instruction(&mut self, vcpu: VcpuId, _: GuestVirt) -> Option<u32> {
        let vcpu = vcpu.index();
        self.cores[vcpu].instruction
    }

    fn firmware(&mut self, _: [u64; 4]) -> [u64; 2] {
        panic!("it may not call the firmware")
    }

    fn is_ready_for_gic_access(&mut self, _: VcpuId, _: GuestVirt) -> bool {
        self.extensions || self.rng.u8(..8) != 0
    }
}

impl Vcpus for Model {
    fn pc(&mut self, _: VcpuId) -> GuestVirt {
        GuestVirt(0)
    }

    fn resume(&mut self, vcpu: VcpuId, how: Resumption) {
        let vcpu = vcpu.index();
        let stop = self.stopped(vcpu);
        if let Resumption::Complete { register, value } = how {
            let is_named = |(named, bits): (u8, u64)| named == register && value & !bits == 0;
            let lawful = stop.completes && (register == 31 || stop.result.is_some_and(is_named));
            assert!(lawful, "{how:?} after {stop:?}");
        }
        self.cores[vcpu].stop = None;
    }

    fn start(&mut self, vcpu: VcpuId, GuestPhys(entry): GuestPhys, argument: u64) {
        let vcpu = vcpu.index();
        self.effect();
        assert!(
            self.starts[&vcpu].contains(&(entry, argument)),
            "nobody asked for this start"
        );
        assert!(
            !std::mem::replace(&mut self.cores[vcpu].on, true),
            "it is on already"
        );
        for (_, wire) in (self.wires.iter_mut()).filter(|it| it.0.0 == vcpu && it.0.1 < FIRST_SPI) {
            wire.high = false;
        }
    }

    fn stop(&mut self, vcpu: VcpuId) {
        let vcpu = vcpu.index();
        self.effect();
        let core = &mut self.cores[vcpu];
        (core.on, core.stop, core.fault) = (false, None, None);
        core.pends.clear();
    }
}

impl Host for Model {
    fn load(&mut self, _: u8) -> (GuestPhys, u64) {
        assert!(
            self.cores.iter().all(|core| !core.on),
            "loaded while it runs"
        );
        for core in &mut self.cores {
            core.handlers.clear();
        }
        // Nothing of the last life may reach this one.
        self.owed.clear();
        self.age = 0;
        let (entry, device_tree) = self.starts[&0][0];
        (GuestPhys(entry), device_tree)
    }

    fn quiesce(&mut self) {
        for core in self.cores.iter_mut().filter(|_| !self.extensions) {
            (core.lists, core.reported) = Default::default();
        }
    }

    fn restart_vmm(&mut self) {
        self.vmm_restarted = true;
    }

    fn notify_soon(&mut self, channel: ChannelId) {
        if channel != ChannelId::VMM {
            return self.notify(Set::of(channel));
        }
        self.effect();
        self.vmm_notified = true;
    }

    fn notify(&mut self, channels: Set<ChannelId>) {
        self.effect();
        assert_eq!(
            channels.bits() & !HEALTH_AND_DOORBELL,
            0,
            "not a channel of its own"
        );
    }

    fn measure(&mut self, _: u8) -> Measured {
        panic!("it has no attestation")
    }

    fn submit(&mut self, _: u64, _: &Evidence) {
        panic!("it has no attestation")
    }

    fn collect(&mut self, _: u64, _: RamRange) -> bool {
        panic!("it has no attestation")
    }

    fn now(&self) -> u64 {
        0
    }
}

//! A model of the kernel and the hardware under a broker. It panics at any effect that the broker
//! has no right to.

mod controller;
mod host;

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use septum_gic::intid::{COUNTERS, FIRST_SPI, PHYSICAL_TIMER, VIRTUAL_TIMER};
use septum_gic::{Entry, LIST_REGISTERS};
use septum_protocols::extension::{WATCHED, give};
use septum_protocols::label::Fault;

use crate::partition::DEVICES;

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
}

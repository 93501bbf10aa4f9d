//! What an image or an expansion grants.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use septum_microkit::Perms;
use septum_protocols::boot::{Candidate, Cap, Load, Sender, ThreadSpec, cap, flag};
use septum_protocols::{config, iommu, ring, schedule};

use crate::party::Party;
use crate::ranges::Ranges;

/// One run of an address space.
#[derive(Clone, Debug)]
pub struct Grant {
    pub address: u64,
    pub frames: Range<u64>,
    pub perms: Perms,
    /// `None` where the physical address decides.
    pub is_cached: Option<bool>,
}

impl Grant {
    pub fn end(&self) -> u64 {
        self.address + (self.frames.end - self.frames.start)
    }
}

/// An address space, in the order of its addresses.
#[derive(Clone, Debug, Default)]
pub struct Space {
    pub grants: Vec<Grant>,
    /// What the kernel can switch on, each with the physical address of its descriptor if it has one.
    pub dormant: Vec<(u64, Grant)>,
}

impl Space {
    /// The parts of its grants that lie at `addresses`.
    pub fn at(&self, addresses: Range<u64>) -> impl Iterator<Item = Grant> {
        let rest = &self.grants[self
            .grants
            .partition_point(|it| it.end() <= addresses.start)..];
        let parts = rest.iter().take_while(move |it| it.address < addresses.end);
        parts.map(move |it| {
            let (start, end) = (it.address.max(addresses.start), it.end().min(addresses.end));
            let first = it.frames.start + (start - it.address);
            Grant {
                address: start,
                frames: first..first + (end - start),
                ..*it
            }
        })
    }

    /// The frames that it has with rights that `count`.
    pub fn frames(&self, count: impl Fn(Perms) -> bool) -> Ranges {
        let grants = self.grants.iter().filter(|it| count(it.perms));
        grants.map(|it| it.frames.clone()).collect()
    }
}

/// A PD or a vCPU.
#[derive(Clone)]
pub struct Thread {
    /// That of the PD, or of the virtual machine.
    pub name: String,
    pub party: Party,
    pub spec: ThreadSpec,
    /// By slot: the capabilities that `spec` has no room for. On seL4 a child's id can lead there.
    pub far_caps: BTreeMap<usize, Cap>,
    pub space: Space,
    /// What the kernel writes for it: a PD's IPC buffer, or the page of a vCPU's offers.
    pub written: Option<u64>,
    pub rings: Vec<ring::Route>,
}

impl Thread {
    pub fn is_vcpu(&self) -> bool {
        self.spec.flags & flag::VCPU != 0
    }

    /// Its capabilities, in the order of their slots.
    pub fn slots(&self) -> impl Iterator<Item = (usize, Cap)> + Clone {
        let near = self.spec.caps.iter().copied().enumerate();
        let far = self.far_caps.iter().map(|(&slot, &held)| (slot, held));
        near.chain(far).filter(|(_, it)| it.kind != cap::NONE)
    }

    pub fn caps(&self) -> impl Iterator<Item = Cap> {
        self.slots().map(|(_, held)| held)
    }

    /// The targets of its capabilities of one kind.
    pub fn holds(&self, kind: u8) -> impl Iterator<Item = usize> {
        (self.caps().filter(move |it| it.kind == kind)).map(|it| it.target.into())
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_vcpu() { "guest " } else { "" };
        write!(f, "{kind}`{}`", self.name.escape_debug())
    }
}

/// A line, and a thread that the kernel notifies of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wire {
    pub line: u32,
    pub thread: usize,
    pub channel: u32,
}

/// All that is known.
#[derive(Default)]
pub struct Facts {
    /// In the kernel's order. A capability, a wire or a parent names one that exists.
    pub threads: Vec<Thread>,
    /// What is ordinary RAM. In an expansion, that includes made-up addresses for most regions.
    pub ram: Ranges,
    pub wires: Vec<Wire>,
    /// By partition.
    pub brokers: BTreeMap<usize, config::Broker>,
    pub iommu: Option<iommu::Table>,
    /// What only an image has.
    pub boot: Option<Boot>,
}

/// What the embedded kernel is given beside its threads.
#[derive(Default)]
pub struct Boot {
    /// Where the image lies.
    pub image: Range<u64>,
    /// The kernel's code and data, and every translation table.
    pub kept: Ranges,
    pub loads: Vec<Load>,
    /// By owner, what its devices see.
    pub dma: Vec<Space>,
    pub candidates: Vec<Candidate>,
    pub senders: Vec<Sender>,
    /// By core.
    pub schedules: BTreeMap<usize, schedule::Table>,
}

/// All that the threads of one party can touch.
pub struct Reach<'a> {
    /// The first of them.
    pub thread: &'a Thread,
    pub any: Ranges,
    pub writes: Ranges,
}

impl Facts {
    pub fn of(&self, party: &Party) -> impl Iterator<Item = &Thread> {
        self.threads.iter().filter(move |it| it.party == *party)
    }

    pub fn reaches(&self) -> BTreeMap<&Party, Reach<'_>> {
        let mut all = BTreeMap::new();
        for thread in &self.threads {
            let frames = |count: fn(Perms) -> bool| {
                let grants = self.of(&thread.party).flat_map(|it| &it.space.grants);
                (grants
                    .filter(|it| count(it.perms))
                    .map(|it| it.frames.clone()))
                .collect()
            };
            all.entry(&thread.party).or_insert_with(|| Reach {
                thread,
                any: frames(|_| true),
                writes: frames(|it| it.write),
            });
        }
        all
    }
}

//! Threads, their capabilities, and who receives each interrupt.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use septum_gic::intid::PHYSICAL_TIMER;
use septum_microkit::{Arch, Pd, Schedule, System, Target, Trigger, Vcpu};
use septum_protocols::boot::{self, Cap, LINES, LineSpec, NO_PARENT, ThreadSpec, cap, flag};
use septum_protocols::riscv::TIMER_LINE;
use septum_protocols::sel4::slot;
use septum_protocols::{extension, ring};
use zerocopy::FromZeros;

use crate::spaces::Space;
use crate::{Candidate, alarms};

const SATP_SV39: u64 = 8 << 60;
const VMID_SHIFT: u32 = 48;

/// Everything that the kernel schedules, in the kernel's order.
pub(crate) struct Threads {
    /// Each with the physical address of its IPC buffer, if it is a PD.
    pub specs: Vec<(ThreadSpec, Option<u64>)>,
    /// What each vCPU has beside that, by its index.
    pub vcpus: BTreeMap<usize, boot::VcpuSpec>,
    /// The same for the routes of its doorbells.
    pub rings: BTreeMap<usize, Vec<ring::Route>>,
    pub lines: [LineSpec; LINES],
    pub candidates: Vec<boot::Candidate>,
    /// See [`boot::BootInfo::filler`].
    pub filler: u16,
    /// See [`boot::BootInfo::schedules`].
    pub schedules: [u64; boot::MAX_CORES],
    /// The index of each PD, by its whole name.
    pds: BTreeMap<String, usize>,
}

impl Threads {
    pub fn index_of(&self, pd: &str) -> usize {
        self.pds[pd]
    }
}

/// A PD, or one of its vCPUs.
#[derive(Clone, Copy)]
struct Thread<'a> {
    pd: &'a Pd,
    /// The PD's position in [`System::all_pds`].
    number: usize,
    vcpu: Option<&'a Vcpu>,
}

impl Thread<'_> {
    fn name_and_schedule(&self) -> (&str, Schedule) {
        match self.vcpu.and(self.pd.vm.as_ref()) {
            Some(vm) => (&vm.name, vm.schedule),
            None => (&self.pd.name, self.pd.schedule),
        }
    }
}

/// `spaces` is in the order of [`System::all_pds`].
pub(crate) fn describe(
    system: &System,
    candidates: &[Candidate],
    spaces: &[Space],
    target: &Target,
) -> Threads {
    let mut order = Order(Vec::new());
    for (number, pd) in system.all_pds().into_iter().enumerate() {
        let vcpus = pd.vcpus().iter().map(Some);
        order.0.extend(
            [None]
                .into_iter()
                .chain(vcpus)
                .map(|vcpu| Thread { pd, number, vcpu }),
        );
    }
    // On seL4 the initialiser resumes threads in order of name, and each goes to the front of its
    // priority's queue. So among equals, the last name runs first.
    order.0.sort_by_cached_key(|thread| {
        let (name, schedule) = thread.name_and_schedule();
        Reverse((schedule.priority, name.to_owned()))
    });

    let mut threads = Threads {
        specs: Vec::new(),
        vcpus: BTreeMap::new(),
        rings: BTreeMap::new(),
        lines: FromZeros::new_zeroed(),
        candidates: vec![FromZeros::new_zeroed(); candidates.len()],
        filler: 0,
        schedules: [0; boot::MAX_CORES],
        pds: BTreeMap::new(),
    };
    for (index, thread) in order.0.iter().enumerate() {
        let space = &spaces[thread.number];
        let mut spec = common(thread, space);
        match thread.vcpu {
            Some(vcpu) => order.describe_vcpu(thread.pd, vcpu, &mut spec),
            None => {
                threads.pds.insert(thread.pd.name.clone(), index);
                order.describe_pd(thread.pd, space, target, &mut spec);
                order.grant(system, thread.pd, &mut spec.caps);
                for &(at, descriptors) in &space.attachable {
                    let candidate = &candidates[at];
                    let vttbr = vttbr(thread.number, space, true);
                    threads.candidates[at] = candidate.entry(candidates, vttbr, descriptors);
                    grant_device(candidate, at, &mut spec.caps);
                }
                for irq in &thread.pd.irqs {
                    let edge = u8::from(irq.trigger == Trigger::Edge);
                    threads.lines[irq.irq as usize] = LineSpec {
                        used: 1,
                        edge,
                        thread: index as u8,
                        channel: irq.id as u8,
                    };
                }
            }
        }
        threads
            .specs
            .push((spec, thread.vcpu.is_none().then_some(space.ipc_buffer)));
    }
    rank(&mut threads.specs);
    threads
}

/// Gives each thread its bit in its core's masks, and decides whose time must be measured.
fn rank(specs: &mut [(ThreadSpec, Option<u64>)]) {
    for core in 0..boot::MAX_CORES as u32 {
        let all = specs.iter_mut().map(|(spec, _)| spec);
        let here: Vec<_> = all.filter(|spec| spec.core == core).collect();
        let priorities: Vec<_> = here.iter().map(|spec| spec.priority).collect();
        let any_limited = here.iter().any(|spec| spec.budget < spec.period);
        for (rank, spec) in here.into_iter().enumerate() {
            let is_peer = |&other: &usize| other != rank && priorities[other] == spec.priority;
            let peers = (0..priorities.len()).filter(is_peer);
            (spec.rank, spec.peers) = (rank as u64, peers.map(|peer| 1 << peer).sum());
            let borrows = spec.flags & flag::PASSIVE != 0 && (any_limited || spec.peers != 0);
            spec.flags |= flags(&[(borrows, flag::BORROWS)]);
            meter(spec);
        }
    }
}

/// Decides whether a thread's time must be measured.
pub(crate) fn meter(spec: &mut ThreadSpec) {
    let is_metered =
        spec.budget < spec.period || spec.flags & flag::BORROWS != 0 || spec.peers != 0;
    spec.flags = spec.flags & !flag::METERED | flags(&[(is_metered, flag::METERED)]);
}

fn common(thread: &Thread, space: &Space) -> ThreadSpec {
    let (
        name,
        Schedule {
            priority,
            budget,
            period,
        },
    ) = thread.name_and_schedule();
    let mut spec = ThreadSpec {
        vttbr: vttbr(thread.number, space, thread.vcpu.is_some()),
        budget,
        period,
        priority: priority.into(),
        ..FromZeros::new_zeroed()
    };
    let length = (0..=spec.name.len())
        .rfind(|&length| name.is_char_boundary(length))
        .unwrap_or(0);
    spec.name[..length].copy_from_slice(&name.as_bytes()[..length]);
    spec
}

/// Each PD has two VMIDs, its own and its guest's. None is 0.
fn vttbr(number: usize, space: &Space, of_guest: bool) -> u64 {
    let (root, vmid) = match space.guest_root.filter(|_| of_guest) {
        None => (space.tables.root, 2 * number as u64 + 1),
        Some(root) => (root, 2 * number as u64 + 2),
    };
    vmid << VMID_SHIFT | root
}

fn grant_device(candidate: &Candidate, index: usize, caps: &mut [Cap; slot::COUNT]) {
    let new = |kind, channel, target| Cap {
        kind,
        channel,
        target,
    };
    caps[slot::CALL + candidate.id as usize] = new(cap::DEVICE, 0, index as u16);
    for irq in &candidate.irqs {
        caps[slot::IRQ + irq.id as usize] = new(cap::IRQ, cap::EXTENDED, irq.irq as u16);
    }
}

fn flags(all: &[(bool, u32)]) -> u32 {
    all.iter()
        .filter(|(set, _)| *set)
        .fold(0, |flags, (_, flag)| flags | flag)
}

/// The threads by index.
struct Order<'a>(Vec<Thread<'a>>);

impl Order<'_> {
    /// The index of the PD called `name`, or of its vCPU with that id.
    fn index(&self, name: &str, vcpu: Option<u64>) -> u16 {
        let found = self
            .0
            .iter()
            .position(|thread| thread.pd.name == name && thread.vcpu.map(|vcpu| vcpu.id) == vcpu);
        found.expect("checked systems name only threads that exist") as u16
    }

    fn describe_vcpu(&self, parent: &Pd, vcpu: &Vcpu, spec: &mut ThreadSpec) {
        spec.core = vcpu.cpu.unwrap_or(parent.cpu);
        spec.flags = flag::VCPU
            | flag::FPU
            | if parent.extensions {
                flag::TIMER
            } else {
                flag::TRAP_WAIT
            };
        spec.parent = self.index(&parent.name, None).into();
        spec.id = vcpu.id;
        spec.knock = vcpu.knock.unwrap_or(0).into();
        for fellow in parent.vcpus().iter().filter(|_| parent.extensions) {
            spec.caps[slot::VCPU + fellow.id as usize] = Cap {
                kind: cap::FELLOW,
                channel: 0,
                target: self.index(&parent.name, Some(fellow.id)),
            };
        }
    }

    fn describe_pd(&self, pd: &Pd, space: &Space, target: &Target, spec: &mut ThreadSpec) {
        let has = |line: u64| pd.irqs.iter().find(|irq| irq.irq == line);
        if target.arch == Arch::Riscv64 {
            spec.vttbr = SATP_SV39 | space.tables.root >> 12;
            if let Some(timer) = has(TIMER_LINE.into()) {
                spec.caps[extension::SLOT] = alarms::capability(timer.id as u8);
            }
        }
        spec.entry = space.entry;
        spec.stack_top = target.stack_top();
        spec.core = pd.cpu;
        spec.flags = flags(&[
            (pd.fpu, flag::FPU),
            (pd.passive, flag::PASSIVE),
            (
                has(PHYSICAL_TIMER.into()).is_some() && target.arch == Arch::Aarch64,
                flag::TIMER,
            ),
        ]);
        let parent = self
            .0
            .iter()
            .find(|thread| thread.pd.children.iter().any(|child| child.name == pd.name));
        (spec.parent, spec.id) = parent.map_or((NO_PARENT, 0), |parent| {
            (self.index(&parent.pd.name, None).into(), pd.id)
        });
    }

    fn grant(&self, system: &System, pd: &Pd, caps: &mut [Cap; slot::COUNT]) {
        let mut put = |base: usize, id: u64, kind, target, channel: u64| {
            caps[base + id as usize] = Cap {
                kind,
                channel: channel as u8,
                target,
            };
        };
        for (own, other) in system.ends_of(pd) {
            if own.notify {
                put(
                    slot::NOTIFY,
                    own.id,
                    cap::NOTIFICATION,
                    self.index(&other.pd, None),
                    other.id,
                );
            }
            if own.pp {
                put(
                    slot::CALL,
                    own.id,
                    cap::ENDPOINT,
                    self.index(&other.pd, None),
                    other.id,
                );
            }
        }
        let rights = if pd.extensions {
            cap::EXTENDED.into()
        } else {
            0
        };
        for irq in &pd.irqs {
            put(slot::IRQ, irq.id, cap::IRQ, irq.irq as u16, rights);
        }
        for child in &pd.children {
            put(
                slot::CHILD_TCB,
                child.id,
                cap::TCB,
                self.index(&child.name, None),
                rights,
            );
        }
        for vcpu in pd.vcpus() {
            let thread = self.index(&pd.name, Some(vcpu.id));
            put(slot::VM_TCB, vcpu.id, cap::TCB, thread, rights);
            put(slot::VCPU, vcpu.id, cap::VCPU, thread, rights);
            if pd.extensions && vcpu.cpu.unwrap_or(pd.cpu) == pd.cpu {
                put(extension::SLOT, 0, cap::WAIT, thread, 0);
            }
        }
        put(slot::VSPACE, 0, cap::VSPACE, 0, 0);
        if pd.smc {
            put(slot::SMC, 0, cap::SMC, 0, 0);
        }
        if pd.passive {
            put(slot::MONITOR, 0, cap::MONITOR, 0, 0);
        }
    }
}

//! A system of threads on some cores, laid out as the tool would.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use septum_inbox::Inbox;
use septum_kernel_core::{Buffer, Core, NEVER, Report, State, Thread};
use septum_protocols::boot::{BootInfo, Cap, NO_PARENT, ThreadSpec, cap, flag};
use septum_protocols::id::{CoreId, Set, ThreadId};
use septum_protocols::label::Fault;
use septum_protocols::sel4::{Labels, MessageInfo, REGISTER_WORDS, slot, syscall};
use zerocopy::FromZeros;

use crate::fake::{Board, Fake, Frame, Note, STEP};

pub const CORES: usize = 3;
/// The time slice of a thread that has no budget, in microseconds.
pub const SLICE: u64 = 1000;
pub const LABELS: Labels = Labels::RELEASE;

/// A thread to be. Its number is its position in the system.
#[derive(Clone, Copy)]
pub struct Plan(ThreadSpec);

/// A PD. It may notify and call every thread, and control its children.
pub fn pd(core: u32, priority: u32) -> Plan {
    let mut spec = ThreadSpec::new_zeroed();
    (spec.core, spec.priority, spec.parent) = (core, priority, NO_PARENT);
    (spec.budget, spec.period) = (SLICE, SLICE);
    Plan(spec)
}

impl Plan {
    pub fn flag(mut self, flag: u32) -> Self {
        self.0.flags |= flag;
        self
    }

    pub fn budget(mut self, budget: u64, period: u64) -> Self {
        (self.0.budget, self.0.period) = (budget, period);
        self.flag(flag::METERED)
    }

    pub fn child_of(mut self, parent: usize) -> Self {
        self.0.parent = parent as u32;
        self
    }

    pub fn vcpu_of(self, parent: usize) -> Self {
        self.child_of(parent).flag(flag::VCPU)
    }

    pub fn holding(mut self, slot: usize, kind: u8, channel: u8, target: usize) -> Self {
        let target = target as u16;
        self.0.caps[slot] = Cap {
            kind,
            channel,
            target,
        };
        self
    }
}

pub fn id(thread: usize) -> ThreadId {
    ThreadId::new(thread as u64).unwrap()
}

/// Gives thread `own` its rank, its peers, and the capabilities for the others.
fn complete(plans: &[Plan], own: usize) -> ThreadSpec {
    let mut plan = plans[own];
    for (other, Plan(spec)) in plans.iter().enumerate() {
        plan = plan.holding(slot::NOTIFY + other, cap::NOTIFICATION, own as u8, other);
        plan = plan.holding(slot::CALL + other, cap::ENDPOINT, own as u8, other);
        if spec.parent == own as u32 {
            plan = plan.holding(slot::CHILD_TCB + other, cap::TCB, 0, other);
        }
    }
    let Plan(mut spec) = plan;
    let mut neighbours =
        Vec::from_iter((0..plans.len()).filter(|&it| plans[it].0.core == spec.core));
    neighbours.sort_by_key(|&it| !plans[it].0.priority);
    for (rank, other) in (0..).zip(neighbours) {
        if other == own {
            spec.rank = rank;
        } else if plans[other].0.priority == spec.priority {
            spec.peers |= 1 << rank;
        }
    }
    spec.id = own as u64;
    spec
}

/// A message, as its receiver finds it.
#[derive(Debug, PartialEq, Eq)]
pub struct Received {
    pub badge: u64,
    pub label: u64,
    pub words: Vec<u64>,
}

pub fn received(badge: u64, label: u64, words: &[u64]) -> Received {
    let words = words.into();
    Received {
        badge,
        label,
        words,
    }
}

pub struct Rig {
    pub board: &'static Board,
    pub cores: Vec<Box<Core<Fake>>>,
    pub specs: Vec<&'static ThreadSpec>,
    buffers: Vec<&'static Buffer>,
}

impl Rig {
    pub fn new(plans: &[Plan]) -> Self {
        Self::with_info(plans, |_| {})
    }

    pub fn with_filler(plans: &[Plan], filler: u16) -> Self {
        Self::with_info(plans, |info| info.filler = filler)
    }

    pub fn with_info(plans: &[Plan], change: impl FnOnce(&mut BootInfo)) -> Self {
        let mut info = BootInfo::new_zeroed();
        (info.labels, info.filler) = (LABELS, u16::MAX);
        change(&mut info);
        let board = &*Box::leak(Box::new(Board {
            info,
            inboxes: (0..CORES).map(|_| Inbox::new_zeroed()).collect(),
            now: 1.into(),
            kicked: Set::EMPTY.into(),
            kicks: 0.into(),
            notes: Vec::new().into(),
        }));
        let specs = (0..plans.len()).map(|own| &*Box::leak(Box::new(complete(plans, own))));
        let buffers = plans
            .iter()
            .map(|_| &*Box::leak(Box::new(std::array::from_fn(|_| AtomicU64::new(0)))));
        let mut rig = Self {
            board,
            cores: Vec::new(),
            specs: specs.collect(),
            buffers: buffers.collect(),
        };
        rig.cores = CoreId::all()
            .take(CORES)
            .map(|core| rig.boot(core))
            .collect();
        rig
    }

    fn boot(&self, number: CoreId) -> Box<Core<Fake>> {
        let mut core = Core::<Fake>::new_box_zeroed().unwrap();
        core.arch = Fake {
            board: Some(self.board),
            alarm: NEVER,
        };
        core.init(number, 1_000_000);
        for (thread, spec) in self.specs.iter().enumerate() {
            core.introduce(id(thread), spec).unwrap();
        }
        for (thread, spec) in self.specs.iter().enumerate() {
            if u64::from(spec.core) == number.into() {
                let new = Thread::new(spec, Frame::default(), Some(self.buffers[thread]));
                core.adopt(id(thread), Box::leak(Box::new(new)));
            }
        }
        core
    }

    /// Has a core take its interrupts, and gives the thread that it then runs.
    pub fn step(&mut self, number: usize) -> Option<usize> {
        let (core, kicked) = (&mut self.cores[number], self.board.kicked.get());
        if kicked.contains(core.id()) {
            self.board.kicked.set(kicked - Set::of(core.id()));
            core.collect();
        }
        if core.arch.alarm <= self.board.now.get() {
            core.alarm();
        }
        core.schedule().map(|next| next.id.index())
    }

    /// The thread that a core runs, once all have taken their kicks.
    pub fn running(&mut self, core: usize) -> Option<usize> {
        while let Some(kicked) = self.board.kicked.get().first() {
            self.step(kicked.index());
        }
        self.step(core)
    }

    pub fn pass(&mut self, microseconds: u64) {
        self.board.now.update(|now| now + microseconds);
    }

    pub fn home(&self, thread: usize) -> usize {
        self.specs[thread].core as usize
    }

    /// The cores that hold a thread.
    pub fn holders(&self, thread: usize) -> Vec<usize> {
        let holds = |&core: &usize| self.cores[core].state(id(thread)) != State::Elsewhere;
        (0..CORES).filter(holds).collect()
    }

    pub fn state(&self, thread: usize) -> State {
        self.cores[self.holders(thread)[0]].state(id(thread))
    }

    pub fn frame(&mut self, thread: usize) -> &mut Frame {
        let holder = self.holders(thread)[0];
        &mut self.cores[holder].thread(id(thread)).unwrap().registers
    }

    pub fn message(&mut self, thread: usize) -> Received {
        let frame = *self.frame(thread);
        let rest = self.buffers[thread][REGISTER_WORDS..]
            .iter()
            .map(|word| word.load(Relaxed));
        let words = frame.words.into_iter().chain(rest).take(frame.info.count());
        received(frame.slot, frame.info.label(), &Vec::from_iter(words))
    }

    pub fn notes(&self) -> Vec<Note> {
        self.board.notes.take()
    }

    /// Has a thread make a system call, without looking whether its core has chosen it.
    pub fn trap(
        &mut self,
        thread: usize,
        number: i64,
        slot: usize,
        info: MessageInfo,
        words: &[u64],
    ) {
        for (word, &value) in self.buffers[thread].iter().zip(words) {
            word.store(value, Relaxed);
        }
        let frame = self.frame(thread);
        (frame.number, frame.slot, frame.info) = (number, slot as u64, info);
        (frame.words.iter_mut().zip(words)).for_each(|(register, &word)| *register = word);
        frame.pc += STEP;
        let home = self.home(thread);
        self.cores[home].system_call(number);
    }

    /// The same for a thread that must be running.
    #[track_caller]
    pub fn syscall(&mut self, thread: usize, number: i64, slot: usize, label: u64, words: &[u64]) {
        assert_eq!(self.running(self.home(thread)), Some(thread));
        self.trap(
            thread,
            number,
            slot,
            MessageInfo::new(label, words.len()),
            words,
        );
    }

    #[track_caller]
    pub fn receive(&mut self, thread: usize) {
        self.syscall(thread, syscall::RECV, slot::INPUT, 0, &[]);
    }

    #[track_caller]
    pub fn reply(&mut self, thread: usize, label: u64, words: &[u64]) {
        self.syscall(thread, syscall::REPLY_RECV, slot::INPUT, label, words);
    }

    #[track_caller]
    pub fn notify(&mut self, thread: usize, other: usize) {
        self.syscall(thread, syscall::SEND, slot::NOTIFY + other, 0, &[]);
    }

    #[track_caller]
    pub fn call(&mut self, thread: usize, server: usize, label: u64, words: &[u64]) {
        self.syscall(thread, syscall::CALL, slot::CALL + server, label, words);
    }

    /// Invokes a child's thread, and gives the reply.
    #[track_caller]
    pub fn control(&mut self, parent: usize, child: usize, label: u16, words: &[u64]) -> Received {
        self.invoke(parent, slot::CHILD_TCB + child, label.into(), words)
    }

    #[track_caller]
    pub fn invoke(&mut self, thread: usize, slot: usize, label: u64, words: &[u64]) -> Received {
        self.syscall(thread, syscall::CALL, slot, label, words);
        self.running(self.home(thread));
        self.message(thread)
    }

    /// Has a running thread fault at a stray address.
    #[track_caller]
    pub fn fault(&mut self, thread: usize) {
        let home = self.home(thread);
        assert_eq!(self.running(home), Some(thread));
        let report = Report {
            operand: 9,
            ..Report::new(Fault::Vm, [1, 2, 3, 4])
        };
        self.cores[home].fault(id(thread), report);
    }
}

//! An architecture that only takes notes.

use std::cell::{Cell, RefCell};

use septum_inbox::Inbox;
use septum_kernel_core::{
    Arch, Capability, Core, Invocation, Objects, Outcome, Registers, Tenants, Thread,
};
use septum_protocols::boot::BootInfo;
use septum_protocols::id::{CoreId, Set, ThreadId};
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::{Error, Fault};
use septum_protocols::sel4::{MessageInfo, REGISTER_WORDS, context};
use zerocopy::FromZeros;

/// The length of every instruction.
pub const STEP: u64 = 4;

#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub number: i64,
    /// The slot on the way in, and the badge on the way out.
    pub slot: u64,
    pub second_slot: u64,
    pub info: MessageInfo,
    pub words: [u64; REGISTER_WORDS],
    pub operand: u64,
    pub pc: u64,
    /// The register and the value of the last emulated instruction.
    pub completed: Option<(u64, u64)>,
    /// The last write to another register than the pc: its position, its value, and whether to a vCPU.
    pub written: Option<(usize, u64, bool)>,
}

impl Registers for Frame {
    const EXCEPTION_WORDS: usize = REGISTER_WORDS;

    fn syscall(&self) -> i64 {
        self.number
    }

    fn slot(&self) -> u64 {
        self.slot
    }

    fn second_slot(&self) -> u64 {
        self.second_slot
    }

    fn info(&self) -> MessageInfo {
        self.info
    }

    fn words(&mut self) -> &mut [u64; REGISTER_WORDS] {
        &mut self.words
    }

    fn set_received(&mut self, badge: u64, info: MessageInfo) {
        (self.slot, self.info) = (badge, info);
    }

    fn set_operand(&mut self, operand: u64) {
        self.operand = operand;
    }

    fn pc(&self) -> u64 {
        self.pc
    }

    fn repeat_call(&mut self) {
        self.pc -= STEP;
    }

    fn complete(&mut self, register: u64, value: u64) {
        (self.pc, self.completed) = (self.pc + STEP, Some((register, value)));
    }

    fn read(&self, position: usize) -> u64 {
        if position == context::PC { self.pc } else { 0 }
    }

    fn write(&mut self, position: usize, value: u64, is_vcpu: bool) {
        match position {
            context::PC => self.pc = value,
            _ => self.written = Some((position, value, is_vcpu)),
        }
    }

    fn listed(_: Fault) -> &'static [u8] {
        &[context::PC as u8]
    }
}

/// What a core has asked of its hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    Unhandled(Fault),
    /// This core has carried out a request to a vCPU, with this label.
    Invoked(usize, u64),
    Acknowledged(usize),
    Interrupted(u64),
    /// The domain with this tag has the core.
    Tenant(u8),
    Flushed,
    Printed(u8),
}

/// What the cores share.
pub struct Board {
    pub info: BootInfo,
    pub inboxes: Vec<Inbox<Thread<Frame>>>,
    /// In microseconds.
    pub now: Cell<u64>,
    /// The cores that have yet to take their kick.
    pub kicked: Cell<Set<CoreId>>,
    pub kicks: Cell<usize>,
    pub notes: RefCell<Vec<Note>>,
}

#[derive(FromZeros)]
pub struct Fake {
    pub board: Option<&'static Board>,
    pub alarm: u64,
}

impl Fake {
    fn board(&self) -> &'static Board {
        self.board.unwrap()
    }

    fn note(&self, note: Note) {
        self.board().notes.borrow_mut().push(note);
    }
}

impl Arch for Fake {
    type Registers = Frame;

    fn info(&self) -> &'static BootInfo {
        &self.board().info
    }

    fn now(&self) -> u64 {
        self.board().now.get()
    }

    fn set_alarm(&mut self, time: u64) {
        self.alarm = time;
    }

    fn inbox(&self, core: CoreId) -> &'static Inbox<Thread<Frame>> {
        &self.board().inboxes[core.index()]
    }

    fn kick(&self, core: CoreId) {
        self.board().kicked.update(|others| others | Set::of(core));
        self.board().kicks.update(|count| count + 1);
    }

    fn change_over(&mut self, _: Tenants, to: Tenants, flushes: bool) {
        if flushes {
            self.note(Note::Flushed);
        }
        self.note(Note::Tenant(to.runs.tag));
    }

    fn report_unhandled(&self, _: &Thread<Frame>, fault: Fault, _: u64) {
        self.note(Note::Unhandled(fault));
    }

    fn put_char(&self, byte: u8) {
        self.note(Note::Printed(byte));
    }
}

impl Objects for Fake {
    fn invoke(core: &mut Core<Self>, object: Capability, call: Invocation) -> Outcome {
        if !matches!(object, Capability::Vcpu { .. }) {
            return Err(Error::IllegalOperation);
        }
        core.arch.note(Note::Invoked(core.id().index(), call.label));
        let [word] = core.arguments(call)?;
        core.answer(call, [word + 1])
    }

    fn post(_: &mut Core<Self>, _: ThreadId, _: Invocation) -> bool {
        false
    }

    fn acknowledge(core: &mut Core<Self>, line: WiredIrq) {
        core.arch.note(Note::Acknowledged(line.index()));
    }

    fn interrupt(core: &mut Core<Self>, _: ThreadId, [first, ..]: [u64; 3]) {
        core.arch.note(Note::Interrupted(first));
    }
}

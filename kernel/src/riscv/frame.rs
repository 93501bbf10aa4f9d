//! A thread's saved registers, and what the system-call convention puts in them.

use core::cell::Cell;

use septum_protocols::riscv::context;
use septum_protocols::riscv::instruction::register;
use septum_protocols::sel4::{MessageInfo, REGISTER_WORDS};

use crate::thread::Thread;

pub const SP: usize = register(2) as usize;
const T0: usize = register(5) as usize;
const A0: usize = register(10) as usize;

/// In [`Frame::step`]: the instruction is an SBI call.
pub const SBI_CALL: u64 = 0;

/// The layout is that of the entry code.
#[repr(C)]
pub struct Frame {
    /// x1 to x31.
    pub x: [Cell<u64>; 31],
    /// The next instruction: after a PD's system call, and at one that has faulted.
    pub pc: Cell<u64>,
    /// `mstatus`, with the thread's mode in `MPP`. Only the kernel sets that.
    pub status: Cell<u64>,
    /// The length of the instruction that is being emulated, or [`SBI_CALL`].
    pub step: Cell<u64>,
}

impl Frame {
    /// One of a0 to a7.
    #[inline(always)]
    pub fn a(&self, number: usize) -> &Cell<u64> {
        &self.x[A0 + number]
    }

    #[inline(always)]
    pub fn syscall(&self) -> i64 {
        self.a(7).get() as i64
    }

    #[inline(always)]
    pub fn slot(&self) -> u64 {
        self.a(0).get()
    }

    /// Where `NBSendRecv` sends.
    #[inline(always)]
    pub fn second_slot(&self) -> u64 {
        self.x[T0].get()
    }

    #[inline(always)]
    pub fn message_info(&self) -> MessageInfo {
        MessageInfo(self.a(1).get())
    }

    /// The registers that hold the first words of a message.
    #[inline(always)]
    pub fn words(&self) -> &[Cell<u64>; REGISTER_WORDS] {
        self.x[A0 + 2..].first_chunk().expect("there are 31")
    }

    #[inline(always)]
    pub fn set_received(&self, badge: u64, info: MessageInfo) {
        self.a(0).set(badge);
        self.a(1).set(info.0);
    }

    #[inline(always)]
    pub fn set_operand(&self, operand: u64) {
        self.a(6).set(operand);
    }

    pub fn pc(&self) -> u64 {
        self.pc.get()
    }

    /// Steps back to the system call that the thread has just made.
    pub fn repeat_call(&self) {
        self.pc.set(self.pc.get().wrapping_sub(4));
    }

    /// A register, as [`register`] numbers it.
    #[inline(always)]
    pub fn register(&self, number: u8) -> u64 {
        self.x.get(usize::from(number)).map_or(0, Cell::get)
    }

    /// Sets the results of an SBI call from its value or error.
    #[inline(always)]
    pub fn set_outcome(&self, outcome: u64) {
        let error = (outcome as i64).min(0) as u64;
        self.a(0).set(error);
        self.a(1).set(outcome ^ error);
    }

    /// Finishes an emulated instruction, whose result goes to `register`, or an SBI call.
    #[inline(always)]
    pub fn complete(&self, register: usize, value: u64) {
        let mut step = self.step.get();
        if step == SBI_CALL {
            self.set_outcome(value);
            step = 4;
        } else if let Some(register) = self.x.get(register) {
            register.set(value);
        }
        self.pc.set(self.pc.get().wrapping_add(step));
    }

    /// Leaves the kernel.
    #[inline(always)]
    pub fn resume(&'static self) -> ! {
        // SAFETY: the saved mode is below M, and the thread's PMP entries and address space are
        // loaded. The kernel's stack holds nothing that is needed again.
        unsafe { core::arch::asm!("j resume", in("a1") self, options(noreturn)) }
    }

    /// The register at a position in seL4's order.
    fn at(&self, index: usize) -> Option<&Cell<u64>> {
        match context::NUMBERS.get(index)? {
            0 => Some(&self.pc),
            number => self.x.get(usize::from(number - 1)),
        }
    }
}

/// A register as `ReadRegisters` reports it.
pub fn read_context(thread: &Thread, index: usize) -> u64 {
    let value = thread.frame.at(index).map_or(0, Cell::get);
    if index == 0 && thread.is_in_call() {
        value.wrapping_sub(4)
    } else {
        value
    }
}

/// Sets a register for `WriteRegisters`. None of them bears on the thread's privilege.
pub fn write_context(thread: &Thread, index: usize, value: u64) {
    if let Some(register) = thread.frame.at(index) {
        register.set(value);
    }
}

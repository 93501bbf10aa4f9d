//! Invocations of kernel objects. Each is carried out on the core that has its object.

use septum_protocols::extension::label;
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;
use septum_protocols::sel4::{MessageInfo, context, syscall};

use crate::arch::Arch;
use crate::capability::Capability;
use crate::state::{Core, State};
use crate::thread::{Errand, Registers};

/// The length of the instruction that makes a system call.
const CALL_LENGTH: u64 = 4;

/// The number of words in the reply, or why there is none.
pub type Outcome = Result<usize, Error>;

/// A request to an object. The core holds the caller.
#[derive(Clone, Copy, Debug)]
pub struct Invocation {
    /// Who asks.
    pub caller: ThreadId,
    /// What it asks for.
    pub label: u64,
}

impl Invocation {
    /// Whether it has one of seL4's labels.
    pub fn is(self, label: u16) -> bool {
        self.label == label.into()
    }
}

/// The objects that an architecture adds.
pub trait Objects: Arch + Sized {
    /// Invokes anything but a thread, and acknowledges nothing. A vCPU is one of this core's.
    fn invoke(core: &mut Core<Self>, object: Capability, call: Invocation) -> Outcome;

    /// Leaves a request for another core's vCPU, so that the caller need not travel there. Says
    /// whether the request is of a kind that can be left.
    fn post(core: &mut Core<Self>, vcpu: ThreadId, call: Invocation) -> bool;

    /// Lets a line interrupt again.
    fn acknowledge(core: &mut Core<Self>, line: WiredIrq);

    /// Does the part of [`septum_protocols::extension::WAIT`] that interrupts a vCPU of this core.
    fn interrupt(core: &mut Core<Self>, vcpu: ThreadId, words: [u64; 3]);
}

impl<A: Objects> Core<A> {
    /// The first `N` words of a request.
    pub fn arguments<const N: usize>(&mut self, call: Invocation) -> Result<[u64; N], Error> {
        let caller = self.thread(call.caller);
        let caller = caller.filter(|caller| caller.registers.info().count() >= N);
        let caller = caller.ok_or(Error::TruncatedMessage)?;
        Ok(core::array::from_fn(|at| caller.word(at)))
    }

    /// Sets the words of the reply.
    pub fn answer<const N: usize>(&mut self, call: Invocation, words: [u64; N]) -> Outcome {
        let caller = self.thread(call.caller).ok_or(Error::IllegalOperation)?;
        (0..)
            .zip(words)
            .for_each(|(at, word)| caller.set_word(at, word));
        Ok(N)
    }

    /// Carries out the invocation of a thread that this core holds, or sends that on to its object.
    pub(crate) fn invoke(&mut self, id: ThreadId) {
        if self.is_ending() {
            return self.postpone(id);
        }
        let Some(caller) = self.thread(id) else {
            return;
        };
        let object = caller.capability(caller.registers.slot());
        let call = Invocation {
            caller: id,
            label: caller.registers.info().label(),
        };
        let outcome = match object {
            Capability::Tcb {
                extended: false, ..
            }
            | Capability::Vcpu {
                extended: false, ..
            }
            | Capability::Irq {
                extended: false, ..
            } if call.label >= label::LIST => Err(Error::IllegalOperation),
            Capability::Tcb { thread, .. } if self.state(thread) == State::Elsewhere => {
                return self.hand_over(id, Errand::Invoke, self.seats[thread].trail);
            }
            Capability::Tcb { thread, .. } => self.invoke_thread(thread, call),
            Capability::Vcpu { vcpu, extended } if !self.seats[vcpu].is_at_home() => {
                if !(extended && A::post(self, vcpu, call)) {
                    return self.hand_over(id, Errand::Invoke, self.seats[vcpu].home);
                }
                Ok(0)
            }
            _ => A::invoke(self, object, call),
        };
        self.finish(id, outcome);
    }

    /// Gives a caller its outcome, and sends it home if it has travelled.
    #[inline(always)]
    pub(crate) fn finish(&mut self, id: ThreadId, outcome: Outcome) {
        let Some(caller) = self.thread(id) else {
            return;
        };
        if caller.registers.syscall() == syscall::CALL {
            let info = match outcome {
                Ok(count) => MessageInfo::new(0, count),
                Err(error) => MessageInfo::new(error.number(), 0),
            };
            caller.registers.set_received(0, info);
        }
        if self.state(id) == State::Invoking {
            self.wake(id);
        }
    }

    #[inline(never)]
    fn invoke_thread(&mut self, id: ThreadId, call: Invocation) -> Outcome {
        let labels = &self.arch.info().labels;
        let is_running = self.state(id) == State::Running;
        if id == call.caller {
            // No thread is given a capability for itself.
            return Err(Error::IllegalOperation);
        } else if call.is(labels.tcb_suspend) {
            self.stop(id);
        } else if call.is(labels.tcb_resume) {
            if !is_running {
                self.stop(id);
                self.wake(id);
            }
        } else if call.is(labels.tcb_read_registers) {
            return self.read_registers(id, call);
        } else if call.is(labels.tcb_write_registers) {
            return self.write_registers(id, call, is_running);
        } else if call.label == label::COMPLETE && !is_running {
            let [register, value] = self.arguments(call)?;
            self.stop(id);
            let target = self.thread(id).ok_or(Error::IllegalOperation)?;
            target.registers.complete(register, value);
            self.wake(id);
        } else {
            return Err(Error::IllegalOperation);
        }
        Ok(0)
    }

    fn read_registers(&mut self, id: ThreadId, call: Invocation) -> Outcome {
        let [suspend, count] = self.arguments(call)?;
        if !(1..=context::WORDS as u64).contains(&count) {
            return Err(Error::Range);
        } else if suspend & 1 != 0 {
            self.stop(id);
        }
        let is_in_call = self.is_in_call(id);
        let [target, caller] = self
            .pair([id, call.caller])
            .ok_or(Error::IllegalOperation)?;
        (0..count as usize).for_each(|at| caller.set_word(at, target.registers.read(at)));
        if is_in_call {
            // The pc is where a restart would begin.
            caller.set_word(context::PC, target.registers.pc().wrapping_sub(CALL_LENGTH));
        }
        Ok(count as usize)
    }

    fn write_registers(&mut self, id: ThreadId, call: Invocation, is_running: bool) -> Outcome {
        /// The words before the registers.
        const HEAD: usize = 2;
        let [resume, count] = self.arguments::<HEAD>(call)?;
        let sent = self
            .thread(call.caller)
            .map_or(0, |it| it.registers.info().count());
        if count > sent.saturating_sub(HEAD) as u64 {
            return Err(Error::TruncatedMessage);
        }
        let restarts = resume & 1 != 0 && !is_running;
        if restarts {
            self.stop(id);
        }
        let [target, caller] = self
            .pair([id, call.caller])
            .ok_or(Error::IllegalOperation)?;
        for at in 0..context::WORDS.min(count as usize) {
            target.write_register(at, caller.word(HEAD + at));
        }
        if restarts {
            self.wake(id);
        }
        Ok(0)
    }
}

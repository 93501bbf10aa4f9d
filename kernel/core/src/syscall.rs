//! A PD's system calls.

use septum_protocols::boot::Cap;
use septum_protocols::extension::{self, reply};
use septum_protocols::id::ThreadId;
use septum_protocols::label::{Error, Fault};
use septum_protocols::sel4::{MessageInfo, slot, syscall};

use crate::capability::Capability;
use crate::invoke::Objects;
use crate::ipc::Found;
use crate::state::{Core, State};
use crate::thread::{Registers, Report, Request, Thread};

const INPUT: u64 = slot::INPUT as u64;
const REPLY: u64 = slot::REPLY as u64;

/// A PD that makes a system call, with the slot that it names.
#[derive(Clone, Copy)]
struct Caller {
    id: ThreadId,
    slot: u64,
    table: &'static [Cap; slot::COUNT],
}

impl Caller {
    #[inline(always)]
    fn capability(self) -> Capability {
        Capability::at(self.table, self.slot)
    }
}

impl<A: Objects> Core<A> {
    /// Carries out a system call of the current thread, which is a PD.
    ///
    /// An architecture compiles this once more for each `number` that lies on a measured path.
    #[inline(always)]
    pub fn system_call(&mut self, number: i64) {
        let id = self.current;
        let Some(pd) = self.thread(id) else { return };
        let (slot, second_slot) = (pd.registers.slot(), pd.registers.second_slot());
        let table = &pd.spec.caps;
        let caller = Caller { id, slot, table };
        match number {
            extension::WAIT => self.wait(caller),
            syscall::CALL | syscall::SEND => self.call_or_send(caller, number == syscall::CALL),
            syscall::NB_SEND => self.send_without_blocking(caller),
            syscall::RECV | syscall::WAIT => {
                self.receive(caller);
                // It may have left a notification deferred: see `send_without_blocking`.
                self.seats[id]
                    .parent
                    .get()
                    .into_iter()
                    .for_each(|it| self.rouse(it));
            }
            syscall::REPLY_RECV => {
                self.reply(id);
                self.receive(caller);
            }
            syscall::NB_SEND_RECV => {
                self.send_without_blocking(Caller {
                    slot: second_slot,
                    ..caller
                });
                self.receive(caller);
            }
            _ => self.rare_call(number),
        }
    }

    fn running(&mut self) -> Option<&mut Thread<A::Registers>> {
        self.thread(self.current)
    }

    #[cold]
    fn rare_call(&mut self, number: i64) {
        let id = self.current;
        let Some(pd) = self.running() else { return };
        let (slot, extra) = (pd.registers.slot(), pd.capability(extension::SLOT as u64));
        let is_debug = self.arch.info().debug != 0;
        if let (extension::ALARM, Capability::Alarm { channel }) = (number, extra) {
            return self.wake_at(slot, channel);
        }
        match number {
            syscall::NB_RECV | syscall::NB_WAIT if slot != INPUT => self.bad_capability(slot, true),
            syscall::NB_RECV | syscall::NB_WAIT => {
                if self.poll(id) == Found::Nothing
                    && let Some(pd) = self.thread(id)
                {
                    pd.registers.set_received(0, MessageInfo(0));
                }
            }
            syscall::YIELD => self.give_up(),
            syscall::DEBUG_PUT_CHAR if is_debug => self.arch.put_char(slot as u8),
            syscall::DEBUG_NAME_THREAD if is_debug => {}
            _ => self.refuse_call(|_| Report::new(Fault::UnknownSyscall, [0; 4])),
        }
    }

    #[inline(always)]
    fn receive(&mut self, Caller { id, slot, .. }: Caller) {
        if slot != INPUT {
            self.bad_capability(slot, true);
        } else if self.poll(id) == Found::Nothing {
            self.block(id, State::Receiving);
        }
    }

    #[inline(always)]
    fn call_or_send(&mut self, caller: Caller, is_call: bool) {
        match caller.capability() {
            Capability::Endpoint { pd, channel } if is_call => {
                self.send(caller.id, pd, Request::Call(channel))
            }
            Capability::Notification { pd, channel } => self.notify(pd, 1 << channel.index()),
            Capability::Irq { line, .. } if self.is_acknowledgement(caller.id) => {
                A::acknowledge(self, line);
                self.finish(caller.id, Ok(0));
            }
            _ => self.invoke_or_refuse(caller.slot),
        }
    }

    fn is_acknowledgement(&mut self, id: ThreadId) -> bool {
        let label = self.arch.info().labels.irq_ack.into();
        self.thread(id)
            .is_some_and(|pd| pd.registers.info().label() == label)
    }

    /// Any other `Send` or `Call`.
    #[inline(never)]
    fn invoke_or_refuse(&mut self, slot: u64) {
        let id = self.current;
        match self
            .running()
            .map_or(Capability::None, |pd| pd.capability(slot))
        {
            // A passive PD tells the monitor that it has started, which changes nothing here.
            Capability::Monitor => {}
            Capability::None if slot == REPLY => self.reply(id),
            Capability::None if slot < slot::COUNT as u64 => {
                self.finish(id, Err(Error::InvalidCapability))
            }
            // Microkit only ever calls an endpoint.
            Capability::None | Capability::Endpoint { .. } => self.bad_capability(slot, false),
            _ => self.invoke(id),
        }
    }

    /// What Microkit sends without blocking: notifications, and acknowledgements of interrupts.
    #[inline(always)]
    fn send_without_blocking(&mut self, caller: Caller) {
        match caller.capability() {
            // A VMM that has yet to see a newer offer would wake its broker for nothing.
            Capability::Notification { pd, channel }
                if self.seats[caller.id].notified != 0 && self.is_dozing_parent(caller.id, pd) =>
            {
                self.defer(pd, 1 << channel.index());
            }
            Capability::Notification { pd, channel } => self.notify(pd, 1 << channel.index()),
            Capability::Irq { line, .. } if self.is_acknowledgement(caller.id) => {
                A::acknowledge(self, line)
            }
            _ if caller.slot == REPLY => self.invoke_or_refuse(REPLY),
            _ => {}
        }
    }

    fn is_dozing_parent(&self, id: ThreadId, pd: ThreadId) -> bool {
        self.state(pd) == State::Dozing && self.seats[id].parent.get() == Some(pd)
    }

    /// See [`extension::WAIT`].
    #[inline(always)]
    fn wait(&mut self, caller: Caller) {
        let id = caller.id;
        let Some(pd) = self.thread(id) else { return };
        let Capability::Wait { vcpu } = pd.capability(extension::SLOT as u64) else {
            return self.rare_call(extension::WAIT);
        };
        let (how, [value, interrupts @ ..]) = (pd.registers.info().0, *pd.registers.words());
        if interrupts[0] != 0 {
            A::interrupt(self, vcpu, interrupts);
        }
        if how != reply::NONE {
            self.resume_caller(id, how, value);
        }
        match self.poll(id) {
            Found::Nothing => self.block(id, State::Receiving),
            Found::Message => {}
            // Signalled now and again at the next wait, the other PD would be woken twice.
            Found::Notification => return self.hand_back(caller),
        }
        if caller.slot != 0
            && let Capability::Notification { pd, channel } = caller.capability()
        {
            self.notify(pd, 1 << channel.index());
        }
    }

    /// Lets a PD's caller go on: where it was, or after an emulated instruction.
    #[inline(always)]
    fn resume_caller(&mut self, id: ThreadId, how: u64, value: u64) {
        if let Some(caller) = self.seats[id].caller.take()
            && let Some(vcpu) = self.thread(caller)
        {
            if let Some(register) = how.checked_sub(reply::COMPLETE) {
                vcpu.registers.complete(register, value);
            }
            vcpu.unanswered = None;
            self.wake(caller);
        }
    }

    /// Gives a PD back the slot that its wait has not signalled.
    fn hand_back(&mut self, Caller { id, slot, .. }: Caller) {
        if let Some(pd) = self.thread(id) {
            (pd.registers).set_received(pd.registers.slot(), MessageInfo(slot));
        }
    }

    #[cold]
    fn bad_capability(&mut self, slot: u64, is_receiving: bool) {
        const MISSING_CAPABILITY: u64 = 2;
        self.refuse_call(|pc| {
            Report::new(
                Fault::Cap,
                [pc, slot, is_receiving.into(), MISSING_CAPABILITY],
            )
        });
    }

    /// Has the current PD fault at its system call, whose address `report` gets.
    fn refuse_call(&mut self, report: impl FnOnce(u64) -> Report) {
        let Some(pd) = self.running() else { return };
        pd.registers.repeat_call();
        let report = report(pd.registers.pc());
        self.fault(self.current, report);
    }
}

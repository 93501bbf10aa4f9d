//! Notifications, protected calls and faults. Each PD receives all three in one place.

use septum_protocols::id::ThreadId;
use septum_protocols::sel4::{BADGE_CALL, MessageInfo};

use crate::arch::Arch;
use crate::link::Link;
use crate::message;
use crate::state::{Core, State};
use crate::thread::{Errand, Registers, Report, Request};

/// What a PD has found waiting for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Nothing,
    Notification,
    Message,
}

impl<A: Arch> Core<A> {
    /// Notifies a PD of any core, on the channels whose bits are set.
    #[inline(always)]
    pub fn notify(&mut self, id: ThreadId, channels: u64) {
        let seat = &mut self.seats[id];
        if seat.state == State::Receiving
            && let Some(pd) = &mut seat.thread
        {
            pd.registers.set_received(channels, MessageInfo(0));
            self.make_ready(id);
        } else if seat.is_at_home() {
            seat.notified |= channels;
            self.rouse(id);
        } else {
            self.notify_afar(id, channels);
        }
    }

    /// Notifies a PD that waits on this core without waking it, and says whether it was waiting.
    /// The next notification wakes it with both. A call or a fault wakes it with this one first.
    #[inline(always)]
    pub fn defer(&mut self, id: ThreadId, channels: u64) -> bool {
        let seat = &mut self.seats[id];
        let is_waiting = matches!(seat.state, State::Receiving | State::Dozing);
        if is_waiting {
            (seat.state, seat.notified) = (State::Dozing, seat.notified | channels);
        }
        is_waiting
    }

    /// Wakes a PD with what has been deferred, if anything has.
    #[inline(always)]
    pub(crate) fn rouse(&mut self, id: ThreadId) {
        let seat = &mut self.seats[id];
        if seat.state == State::Dozing
            && let Some(pd) = &mut seat.thread
        {
            (pd.registers).set_received(core::mem::take(&mut seat.notified), MessageInfo(0));
            self.make_ready(id);
        }
    }

    /// Takes back notifications that this core has given one of its own PDs.
    pub fn withdraw(&mut self, id: ThreadId, channels: u64) {
        self.seats[id].notified &= !channels;
    }

    /// Stops a thread that this core holds, and tells its parent why.
    #[inline(always)]
    pub fn fault(&mut self, id: ThreadId, report: Report) {
        match self.seats[id].parent.get() {
            Some(parent) => self.send(id, parent, Request::Fault(report)),
            None => {
                self.block(id, State::Stopped);
                if let Some((thread, arch)) = self.thread_and_arch(id) {
                    arch.report_unhandled(thread, report.fault, report.words[1]);
                }
            }
        }
    }

    /// Blocks a thread that this core holds, until `server` has received and answered it.
    #[inline(always)]
    pub(crate) fn send(&mut self, sender: ThreadId, server: ThreadId, request: Request) {
        if self.state(server) == State::Receiving {
            self.make_ready(server);
            self.deliver(sender, server, request);
        } else if let Some(thread) = self.thread(sender) {
            thread.request = Some(request);
            self.wait_for(sender, server);
        }
    }

    /// Puts a sender in the queue of a busy server, or sends it to that one's core.
    #[cold]
    fn wait_for(&mut self, sender: ThreadId, server: ThreadId) {
        if self.seats[server].is_at_home() {
            self.rouse(server);
            self.block(sender, State::Sending);
            self.seats[sender].server = server;
            self.enqueue(sender, server);
        } else {
            self.hand_over(sender, Errand::Send(server), self.seats[server].home);
        }
    }

    #[inline(always)]
    fn deliver(&mut self, sender: ThreadId, server: ThreadId, request: Request) {
        self.block(sender, State::AwaitingReply);
        self.seats[sender].server = server;
        self.seats[server].caller = Link::to(sender);
        let takes_operands = self.seats[server].takes_operands;
        let Some([from, to]) = self.pair([sender, server]) else {
            return;
        };
        match request {
            Request::Call(channel) => message::transfer(from, to, BADGE_CALL | u64::from(channel)),
            Request::Fault(report) => {
                from.unanswered = Some(report.fault);
                if takes_operands {
                    to.registers.set_operand(report.operand);
                }
                message::describe(from, to, report);
            }
        }
    }

    /// Gives a running PD the next thing that waits for it. A caller that it has not answered is
    /// stopped, as on seL4.
    #[inline(always)]
    pub(crate) fn poll(&mut self, id: ThreadId) -> Found {
        if let Some(unanswered) = self.seats[id].caller.get() {
            self.stop(unanswered);
        }
        let seat = &mut self.seats[id];
        if seat.notified != 0 {
            let from_afar = self.arch.inbox(self.id).channels(id).take();
            let channels = core::mem::take(&mut seat.notified) | from_afar;
            if let Some(pd) = &mut seat.thread {
                pd.registers.set_received(channels, MessageInfo(0));
            }
            Found::Notification
        } else if let Some(sender) = seat.first_sender.get() {
            self.admit(sender, id);
            Found::Message
        } else {
            Found::Nothing
        }
    }

    /// Takes a sender out of its server's queue, and delivers what it has sent.
    #[cold]
    fn admit(&mut self, sender: ThreadId, server: ThreadId) {
        self.dequeue(sender, server);
        if let Some(request) = self.thread(sender).and_then(|it| it.request.take()) {
            self.deliver(sender, server, request);
        }
    }

    /// Answers a running PD's caller, if it has one.
    #[inline(always)]
    pub(crate) fn reply(&mut self, server: ThreadId) {
        let Some(caller) = self.seats[server].caller.take() else {
            return;
        };
        let Some([from, to]) = self.pair([server, caller]) else {
            return;
        };
        let unanswered = to.unanswered;
        match unanswered {
            None => message::transfer(from, to, 0),
            Some(fault) if message::answer(from, to, fault) => {}
            Some(_) => return self.block(caller, State::Stopped),
        }
        self.wake(caller);
    }

    /// Whether a thread is blocked in a system call, which it would make again if it were restarted.
    pub(crate) fn is_in_call(&self, id: ThreadId) -> bool {
        let seat = &self.seats[id];
        !matches!(seat.state, State::Stopped | State::Running)
            && seat.thread.as_ref().is_some_and(|it| !it.has_faulted())
    }

    /// Stops a thread, if this core holds it, and withdraws it from whatever it waits for.
    #[cold]
    pub fn stop(&mut self, id: ThreadId) {
        let is_in_call = self.is_in_call(id);
        let Some(thread) = self.thread(id) else {
            return;
        };
        if is_in_call {
            thread.registers.repeat_call();
        }
        (thread.unanswered, thread.request) = (None, None);
        let server = self.seats[id].server;
        match self.state(id) {
            State::AwaitingReply => self.seats[server].caller = Link::NONE,
            State::Sending => self.dequeue(id, server),
            _ => {}
        }
        self.block(id, State::Stopped);
    }
}

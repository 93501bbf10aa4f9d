//! Threads and notifications that come to this core: at boot, and from other cores.

use septum_inbox::Inbox;
use septum_protocols::boot::flag;
use septum_protocols::id::ThreadId;
use septum_protocols::label::Fault;

use crate::invoke::Objects;
use crate::state::{Core, State};
use crate::thread::{Errand, Report, Request, Thread};

impl<A: Objects> Core<A> {
    /// Gives the core one of its own threads, once all threads have been introduced. A PD starts,
    /// unless it is held, and a vCPU waits for its parent.
    pub fn adopt(&mut self, id: ThreadId, thread: &'static mut Thread<A::Registers>) {
        let filler = ThreadId::new(self.arch.info().filler.into());
        let flags = thread.spec.flags;
        (self.seats[id].thread, self.seats[id].state) = (Some(thread), State::Stopped);
        if let Some(filler) = filler.filter(|_| flags & flag::WAITS != 0) {
            // It is left as a fault would have left it, had the filler been its parent.
            self.send(id, filler, Request::Fault(Report::new(Fault::Vm, [0; 4])));
        } else if flags & (flag::VCPU | flag::HELD) == 0 {
            self.make_ready(id);
        }
    }

    /// Takes in what other cores have left.
    #[inline(always)]
    pub fn collect(&mut self) {
        let inbox = self.arch.inbox(self.id);
        // Most kicks are for a vCPU's interrupt, and leave nothing here.
        if !inbox.is_empty() {
            self.take_from(inbox);
        }
    }

    #[inline(never)]
    fn take_from(&mut self, inbox: &Inbox<Thread<A::Registers>>) {
        inbox.take_notified(|id| {
            self.rouse(id);
            // A PD that is busy, or out of budget, takes them when it next receives. Until then no
            // further notification interrupts this core.
            let channels = match self.state(id) {
                State::Receiving => inbox.channels(id).take(),
                _ => inbox.channels(id).peek(),
            };
            if channels != 0 {
                self.notify(id, channels);
            }
        });
        inbox.take_threads(|id, thread| self.welcome(id, thread));
    }

    fn welcome(&mut self, id: ThreadId, thread: &'static mut Thread<A::Registers>) {
        let (errand, request, seat) = (thread.errand, thread.request.take(), &mut self.seats[id]);
        (seat.thread, seat.state) = (Some(thread), State::Stopped);
        if !(self.queue.away & seat.own).is_empty() {
            self.queue.away = self.queue.away - seat.own;
            self.queue.update_paused();
        }
        match (errand, request) {
            (Errand::Send(server), Some(request)) => self.send(id, server, request),
            (Errand::Invoke, _) => {
                seat.state = State::Invoking;
                self.invoke(id);
            }
            _ => self.make_ready(id),
        }
    }
}

//! Which thread runs: the most urgent, and among equals the one that has waited longest.

use septum_protocols::id::{Set, ThreadId};

use crate::arch::Arch;
use crate::state::{Core, Metering, Rank, State};
use crate::thread::Thread;

/// The thread to run.
pub struct Next<'a, A: Arch> {
    /// Its number.
    pub id: ThreadId,
    /// The thread.
    pub thread: &'a mut Thread<A::Registers>,
    /// The hardware on which to run it.
    pub arch: &'a mut A,
}

impl<A: Arch> Core<A> {
    /// Chooses the thread to run, and charges it from now on. With none, the core should sleep.
    #[inline(always)]
    pub fn schedule(&mut self) -> Option<Next<'_, A>> {
        self.stop_charging();
        let rank = self.runnable().first()?;
        let mut id = self.by_rank[rank];
        let metering = self.seats[id].metering;
        match metering {
            Metering::None => {}
            Metering::Own if self.start_charging(id, rank) => {}
            _ => id = self.choose_with_care()?,
        }
        self.current = id;
        let (thread, arch) = self.thread_and_arch(id)?;
        Some(Next { id, thread, arch })
    }

    pub(crate) fn runnable(&self) -> Set<Rank> {
        self.queue.ready - self.queue.paused
    }

    /// Chooses among threads that have peers, borrow their time, or have none left. Each round that
    /// does not end the loop throttles a thread or refills its time slice.
    #[cold]
    fn choose_with_care(&mut self) -> Option<ThreadId> {
        self.heed_lender();
        loop {
            let first = &self.seats[self.by_rank[self.runnable().first()?]];
            let equals = ((first.peers | first.own) & self.runnable()).map(|it| self.by_rank[it]);
            let id = equals.min_by_key(|&id| self.seats[id].ticket)?;
            if self.seats[id].metering == Metering::None
                || self.start_charging(id, self.payer_for(id))
            {
                return Some(id);
            }
        }
    }

    /// Lets a thread run that is at home and held here.
    pub(crate) fn make_ready(&mut self, id: ThreadId) {
        let seat = &mut self.seats[id];
        seat.state = State::Running;
        self.queue.ready = self.queue.ready | seat.own;
        if !seat.peers.is_empty() {
            self.queue.send_to_back(seat);
        }
    }

    /// Takes a thread out of the running. It is in no queue of senders, and awaits no reply.
    pub fn block(&mut self, id: ThreadId, state: State) {
        let seat = &mut self.seats[id];
        seat.state = state;
        self.queue.ready = self.queue.ready - seat.own;
    }

    /// Keeps a vCPU of this core from running whatever its state, or lets it run again.
    pub fn set_frozen(&mut self, id: ThreadId, is_frozen: bool) {
        let (others, own) = (self.queue.frozen, self.seats[id].own);
        self.queue.frozen = if is_frozen {
            others | own
        } else {
            others - own
        };
        self.queue.update_paused();
    }

    /// Puts a thread of this core behind the others of its priority, and says whether it has any.
    pub fn give_way(&mut self, id: ThreadId) -> bool {
        self.queue.send_to_back(&mut self.seats[id]);
        !self.seats[id].peers.is_empty()
    }
}

//! Budgets, time slices and PDs' alarms, which share the core's one timer with its schedule.

use septum_protocols::id::ThreadId;

use crate::arch::Arch;
use crate::capability::ChannelId;
use crate::link::Link;
use crate::state::{Core, NEVER, Rank};

impl<A: Arch> Core<A> {
    /// The account from which a thread of this core runs.
    pub(crate) fn payer_for(&self, id: ThreadId) -> Rank {
        let mut payer = &self.seats[id];
        // Calls go to strictly higher priorities, so this chain ends.
        while payer.is_passive
            && let Some(caller) = payer.caller.get()
            && self.seats[caller].is_at_home()
        {
            payer = &self.seats[caller];
        }
        payer.rank
    }

    /// Starts to charge for a thread, and says whether it may run. If not, it has been set aside.
    pub(crate) fn start_charging(&mut self, id: ThreadId, payer: Rank) -> bool {
        let now = self.arch.now();
        let account = &mut self.accounts[payer];
        if now >= account.refill_at {
            account.refill_at = now + account.period;
            account.left = account.budget;
        }
        if account.left == 0 {
            self.set_aside(id, payer);
            return false;
        }
        self.clock.payer = Link::to(payer);
        self.clock.deadline = now + account.left;
        (self.arch).set_alarm(self.clock.deadline.min(self.clock.next_release));
        true
    }

    /// Takes the time since [`Self::start_charging`] from the account.
    pub(crate) fn stop_charging(&mut self) {
        if let Some(payer) = self.clock.payer.get() {
            self.clock.payer = Link::NONE;
            self.accounts[payer].left = self.clock.deadline.saturating_sub(self.arch.now());
            self.arch.set_alarm(self.clock.next_release);
        }
    }

    /// A thread's account is empty. It waits for its peers, or for the refill.
    #[cold]
    fn set_aside(&mut self, id: ThreadId, payer: Rank) {
        self.queue.send_to_back(&mut self.seats[id]);
        let account = &mut self.accounts[payer];
        match account.refill_at {
            NEVER => account.left = account.budget,
            refill => self.throttle(id, refill),
        }
    }

    /// Has the current thread forfeit the rest of its own budget or time slice.
    pub(crate) fn give_up(&mut self) {
        self.stop_charging();
        let seat = &mut self.seats[self.current];
        self.accounts[seat.rank].left = 0;
        self.queue.send_to_back(seat);
    }

    /// Keeps a thread of this core from running before `time`, or before any later time that holds
    /// for it already.
    pub fn throttle(&mut self, id: ThreadId, time: u64) {
        let seat = &mut self.seats[id];
        if seat.is_at_home() {
            seat.release_at = seat.release_at.max(time);
            self.queue.throttled.insert(seat.rank);
            self.release();
        }
    }

    /// See [`septum_protocols::extension::ALARM`].
    pub(crate) fn wake_at(&mut self, time: u64, channel: ChannelId) {
        let rank = self.seats[self.current].rank;
        self.alarms[rank] = [time, 1 << channel.index()];
        self.clock.waiting.insert(rank);
        self.release();
    }

    /// Handles the alarm. The scheduler will find out whether the current thread may go on.
    pub fn alarm(&mut self) {
        if self.arch.now() >= self.windows.next_turn {
            self.turn();
        }
        self.release();
    }

    /// Releases the throttled threads, and notifies the PDs, whose time has come and whose window it is.
    pub(crate) fn release(&mut self) {
        let (now, mut next) = (self.arch.now(), self.windows.next_turn);
        for rank in self.queue.throttled - self.queue.outside {
            match self.seats[self.by_rank[rank]].release_at {
                due if due <= now => self.queue.throttled.remove(rank),
                later => next = next.min(later),
            }
        }
        for rank in self.clock.waiting - self.queue.outside {
            let [time, channel] = self.alarms[rank];
            if time <= now {
                self.clock.waiting.remove(rank);
                self.notify(self.by_rank[rank], channel);
            } else {
                next = next.min(time);
            }
        }
        self.queue.update_paused();
        self.clock.next_release = next;
        self.arch.set_alarm(next);
    }
}

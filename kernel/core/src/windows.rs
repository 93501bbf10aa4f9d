//! Time windows, in which a core runs the threads of one domain and no others.
//!
//! All that concerns another domain waits for that one's window: its threads, their alarms, their
//! lines, and what other cores have left for them.

use septum_protocols::id::{Set, ThreadId};
use septum_protocols::schedule::{Domain, MARGIN, Table};

use crate::arch::{Arch, Tenants};
use crate::state::{Core, Metering, Rank};
use crate::thread::Errand;

const MICROSECONDS: u64 = 1_000_000;

impl<A: Arch> Core<A> {
    /// Has the core keep to a schedule from now on. It has all its threads, and none has run.
    pub fn follow(&mut self, table: &'static Table) {
        let [idle, others @ ..] = &table.domains;
        for domain in others {
            (self.arch).change_over(Tenants::alone(domain), Tenants::alone(idle), false);
        }
        if table.background != 0 {
            // Each choice of a thread then looks whether the lender wants its time back.
            (self.seats.iter_mut()).for_each(|seat| seat.metering = Metering::Shared);
        }
        (self.windows.table, self.windows.runs) = (Some(table), Some(idle));
        self.windows.margin = self.ticks(MARGIN);
        self.turn();
        self.release();
    }

    /// The first tick at which the counter shows that much time.
    fn ticks(&self, microseconds: u64) -> u64 {
        let hertz = self.clock.hertz;
        let rest = (microseconds % MICROSECONDS * hertz).div_ceil(MICROSECONDS);
        microseconds / MICROSECONDS * hertz + rest
    }

    fn microseconds(&self) -> u64 {
        let (now, hertz) = (self.arch.now(), self.clock.hertz.max(1));
        now / hertz * MICROSECONDS + now % hertz * MICROSECONDS / hertz
    }

    /// Gives the core to the domain whose window it is. That follows from the time alone, so a late
    /// start moves no later one.
    pub(crate) fn turn(&mut self) -> Option<()> {
        let table = self.windows.table?;
        let (slot, end) = table.at(self.microseconds())?;
        let end = self.ticks(end);
        let is_new = core::mem::replace(&mut self.windows.end, end) != end;
        self.windows.next_turn = end;
        let owner = table.domains.get(usize::from(slot.domain))?;
        self.install(table, Tenants::alone(owner), Set::EMPTY);
        let (listener, channel) = slot.listener.get().filter(|_| is_new)?;
        self.notify(listener, channel);
        Some(())
    }

    /// Lets only the threads of some tenants run, less those that are `asleep`.
    fn install(&mut self, table: &Table, to: Tenants, asleep: Set<Rank>) {
        let lender = core::mem::replace(&mut self.windows.lender, to.lender);
        if let Some(runs) = self.windows.runs.replace(to.runs)
            && (!core::ptr::eq(runs, to.runs) || lender.is_some())
        {
            (self.arch).change_over(Tenants { runs, lender }, to, table.flushes != 0);
        }
        let (one, other) = (to.runs, to.lender.unwrap_or(to.runs));
        self.queue.outside = Set::from_bits(one.outside & other.outside) | asleep;
        self.queue.update_paused();
        let closed = core::array::from_fn(|at| one.closed[at] & other.closed[at]);
        if self.arch.inbox(self.id).close(closed) {
            self.arch.kick(self.id);
        }
    }

    /// Whether the window has too little time left for anything long.
    #[inline(always)]
    pub fn is_ending(&self) -> bool {
        self.windows.table.is_some() && self.is_within_margin(self.windows.end)
    }

    fn is_within_margin(&self, time: u64) -> bool {
        self.arch.now() + self.windows.margin >= time
    }

    /// Lets nothing more run in this window.
    pub fn forfeit(&mut self) {
        self.queue.outside = Set::ALL;
        self.queue.update_paused();
    }

    /// Leaves a thread's invocation for its next window.
    #[cold]
    pub(crate) fn postpone(&mut self, id: ThreadId) {
        _ = self.arch.inbox(self.id).close([u64::MAX; 2]);
        self.hand_over(id, Errand::Invoke, self.id);
    }

    /// Whether a thread of this core is in the domain that has it now.
    pub fn is_tenant(&self, id: ThreadId) -> bool {
        let is_outside = |runs: &Domain| runs.outside & self.seats[id].own.bits() != 0;
        !self.windows.runs.is_some_and(is_outside)
    }

    /// The domain that has the core sleeps, and wants it back `until` a time. Gives it to the
    /// background if there is one, and says whether it has.
    pub fn lend(&mut self, until: u64) -> bool {
        let lender = self.windows.runs.filter(|it| it.lends != 0);
        let Some((table, _)) = self.windows.table.zip(lender) else {
            return false;
        };
        let background = table.domains.get(usize::from(table.background));
        let Some(runs) = background.filter(|_| !self.is_ending() && !self.is_within_margin(until))
        else {
            return false;
        };
        self.install(table, Tenants { runs, lender }, self.runnable());
        if until < self.windows.end {
            // Early, so that the change is over by then.
            self.windows.next_turn = until - self.windows.margin;
        }
        self.release();
        true
    }

    /// Whether the background runs in another's window.
    pub fn is_on_loan(&self) -> bool {
        self.windows.lender.is_some()
    }

    /// Ends such a loan.
    #[cold]
    pub fn reclaim(&mut self) {
        if self.is_ending() {
            return self.forfeit();
        }
        self.turn();
        self.release();
    }

    /// Ends it if one of the lender's threads can run.
    pub(crate) fn heed_lender(&mut self) {
        if let Some(lender) = self.windows.lender
            && !(self.runnable() - Set::from_bits(lender.outside)).is_empty()
        {
            self.reclaim();
        }
    }
}

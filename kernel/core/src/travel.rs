//! Threads that leave this core.
//!
//! To call a PD or invoke an object elsewhere, a blocked thread is handed to that core. The answer
//! hands it back. So a core never waits for another, and cores that share no channel share no state.

use septum_protocols::id::{CoreId, ThreadId};

use crate::arch::Arch;
use crate::state::{Core, State};
use crate::thread::Errand;

impl<A: Arch> Core<A> {
    /// Hands a thread that this core holds to another.
    #[inline(never)]
    pub(crate) fn hand_over(&mut self, id: ThreadId, errand: Errand, to: CoreId) {
        self.block(id, State::Elsewhere);
        let seat = &mut self.seats[id];
        let Some(thread) = seat.thread.take() else {
            return;
        };
        (thread.errand, seat.trail) = (errand, to);
        if errand == Errand::Invoke {
            self.queue.away = self.queue.away | seat.own;
            self.queue.update_paused();
        }
        self.arch.inbox(to).hand_over(id, thread);
        self.kick_for(id, to);
    }

    /// Has a core take what has been left there for a thread, unless that must wait for its window.
    #[inline(always)]
    fn kick_for(&self, id: ThreadId, core: CoreId) {
        if !(self.seats[id].is_windowed && self.arch.inbox(core).is_closed(id)) {
            self.arch.kick(core);
        }
    }

    /// Notifies a PD of another core.
    #[inline(never)]
    pub(crate) fn notify_afar(&self, id: ThreadId, channels: u64) {
        let home = self.seats[id].home;
        if self.arch.inbox(home).notify(id, channels) {
            self.kick_for(id, home);
        }
    }

    /// Lets a thread that this core holds run again, at home.
    #[inline(always)]
    pub fn wake(&mut self, id: ThreadId) {
        match self.seats[id].is_at_home() {
            true => self.make_ready(id),
            false => self.hand_over(id, Errand::Return, self.seats[id].home),
        }
    }
}

//! A core, and its fixed-priority scheduler.

use core::cell::Cell;
use core::ptr;

use septum_protocols::Bits;
use septum_protocols::boot::{self, MAX_THREADS_PER_CORE};

use crate::arch;
use crate::budget::Clock;
use crate::thread::{Link, State, Thread};
use crate::travel::Inbox;

/// What a switch must do for a thread beyond its registers and address space. Most PDs need none.
pub mod extra {
    pub const VCPU: u32 = 1 << 0;
    pub const FPU: u32 = 1 << 1;
    pub const TIMER: u32 = 1 << 2;
    pub const METERED: u32 = 1 << 3;
    /// A vCPU that is lent its core's interrupt controller.
    #[cfg(target_arch = "aarch64")]
    pub const DIRECT: u32 = 1 << 4;
    /// A passive PD that is metered: its caller pays.
    pub const BORROWS: u32 = 1 << 5;

    /// Those of an ordinary vCPU.
    pub const GUEST: u32 = VCPU | FPU;
}

/// The extras of the thread that leaves the processor, and of the one that comes.
pub type Switch = (u32, u32);

/// A core's state. All zeros is a valid value. Other cores touch only its atomics and what boot set.
#[repr(C)]
pub struct Cpu {
    /// The threads in [`State::Running`] that are at home, as bits.
    ready: Cell<u64>,
    /// Those that may not run although they are ready: see [`Self::update_paused`].
    paused: Cell<u64>,
    /// The thread whose address space and extras are loaded.
    current: Link,
    /// The extras that are loaded.
    loaded: Cell<u32>,
    pub number: Cell<u32>,
    tickets: Cell<u64>,
    /// The vCPU's bit while its broker holds it.
    held: Cell<u64>,
    /// The threads that are invoking an object on another core, as bits.
    away: Cell<u64>,
    pub clock: Clock,
    pub arch: arch::Core,
    /// By bit. The last entry stays empty, and is what an empty mask selects.
    pub threads: [Link; MAX_THREADS_PER_CORE + 1],
    pub inbox: Inbox,
    pub routes: arch::Routes,
}

const _: () = assert!(size_of::<Cpu>() as u64 <= boot::CORE_STATE_SIZE);

impl Cpu {
    /// The core with a number from the tool's tables.
    pub fn get(number: usize) -> &'static Self {
        // SAFETY: the tool maps zeroed state for each core that its tables name.
        unsafe { &*(arch::layout::core(number) as *const Self) }
    }

    /// This core's threads with the given bits.
    pub fn each(&self, bits: u64) -> impl Iterator<Item = &'static Thread> {
        Bits(bits).filter_map(|bit| self.threads[bit].get())
    }

    /// Lets a thread run that is at home here.
    #[inline(always)]
    pub fn make_ready(&self, thread: &Thread) {
        thread.state.set(State::Running);
        self.ready.set(self.ready.get() | thread.bit.get());
        if thread.peers.get() != 0 {
            self.send_to_back(thread);
        }
    }

    /// Wakes a receiving PD of this core in place of `from`, and leaves the kernel. The PD is usually the most urgent thread,
    /// which takes no search to find out. `expected` is as for [`Self::switch_to`].
    #[inline(always)]
    pub fn hand_over(
        &'static self,
        from: Option<&Thread>,
        to: &'static Thread,
        expected: Switch,
    ) -> ! {
        to.state.set(State::Running);
        to.receiving.set(false);
        let (bit, rivals) = (to.bit.get(), to.rivals.get());
        let ready = self.ready.get() & !from.map_or(0, |from| from.bit.get()) | bit;
        let is_first = ready & !self.paused.get() & rivals == bit;
        self.ready.set(ready);
        if !is_first {
            self.queue_and_run(to)
        }
        self.switch_to(to, expected)
    }

    #[inline(never)]
    fn queue_and_run(&'static self, thread: &Thread) -> ! {
        self.send_to_back(thread);
        self.run_again()
    }

    /// Takes a thread of this core off the processor.
    #[inline(always)]
    pub fn block(&self, thread: &Thread, state: State) {
        thread.state.set(state);
        self.ready.set(self.ready.get() & !thread.bit.get());
    }

    /// Puts a thread behind the others of its priority.
    #[inline(always)]
    pub fn send_to_back(&self, thread: &Thread) {
        thread.ticket.set(self.tickets.get());
        self.tickets.set(self.tickets.get() + 1);
    }

    /// Keeps the threads with these bits, and no others, from running for a broker's sake.
    pub fn hold(&self, bits: u64) {
        self.held.set(bits);
        self.update_paused();
    }

    /// An invocation does not block, as far as a PD can tell: less urgent threads wait for it.
    pub fn set_away(&self, thread: &Thread, away: bool) {
        let (others, bit) = (self.away.get() & !thread.bit.get(), thread.bit.get());
        self.away.set(if away { others | bit } else { others });
        self.update_paused();
    }

    pub fn update_paused(&self) {
        let behind_away = self.away.get() | self.away.get().wrapping_neg();
        self.paused
            .set(self.held.get() | self.clock.throttled.get() | behind_away);
    }

    /// Leaves the kernel for the most urgent thread that can run, sleeping until there is one.
    #[inline(always)]
    pub fn run(&'static self) -> ! {
        let runnable = self.ready.get() & !self.paused.get();
        let Some(next) = self.threads[runnable.trailing_zeros() as usize].get() else {
            self.idle()
        };
        if next.peers.get() & runnable != 0 {
            self.run_longest_waiting((next.peers.get() | next.bit.get()) & runnable)
        }
        self.run_thread(next)
    }

    #[inline(never)]
    fn run_longest_waiting(&'static self, equals: u64) -> ! {
        match self.each(equals).min_by_key(|equal| equal.ticket.get()) {
            Some(next) => self.run_thread(next),
            None => self.idle(),
        }
    }

    #[inline(always)]
    fn run_thread(&'static self, next: &'static Thread) -> ! {
        const TO_GUEST: Switch = (0, extra::GUEST);
        let (old, new) = (self.loaded.get(), next.extras.get());
        if (old, new) == TO_GUEST && !self.arch.vcpu.has_events() {
            self.switch(next, TO_GUEST)
        } else if new & extra::VCPU != 0 && self.arch.vcpu.has_events() {
            arch::report_event(self, next)
        } else if self.current.get().is_some_and(|it| ptr::eq(it, next)) {
            next.frame.resume()
        }
        self.switch_to(next, (0, 0))
    }

    /// Leaves the kernel for a thread other than the current one. The code for the switch that the
    /// caller expects is compiled in place, with every test of an extra folded away.
    #[inline(always)]
    fn switch_to(&'static self, next: &'static Thread, expected: Switch) -> ! {
        if (self.loaded.get(), next.extras.get()) == expected {
            self.switch(next, expected)
        }
        self.switch_in_any_state(next)
    }

    #[inline(never)]
    fn switch_in_any_state(&'static self, next: &'static Thread) -> ! {
        self.switch(next, (self.loaded.get(), next.extras.get()))
    }

    #[inline(always)]
    fn switch(&'static self, next: &'static Thread, (old, new): Switch) -> ! {
        self.unload_extras(old);
        if new != 0 {
            if new & extra::METERED != 0 && !self.clock.start(self, next, new) {
                self.set_aside(next);
            }
            arch::load_extras(self, next, new);
            self.loaded.set(new);
        }
        arch::load_address_space(next);
        self.current.set(Some(next));
        next.frame.resume()
    }

    #[cold]
    #[inline(never)]
    fn set_aside(&'static self, thread: &'static Thread) -> ! {
        self.current.set(None);
        self.clock.set_aside(self, thread);
        self.run_again()
    }

    /// [`Self::run`], for paths where its size matters more than a call.
    #[inline(never)]
    pub fn run_again(&'static self) -> ! {
        // Every caller has just taken a thread out of the running, or handled an interrupt, and
        // has nothing left to do: start from the top of the stack, so that it cannot grow.
        arch::with_fresh_stack(self, Self::run_from_the_top)
    }

    extern "C" fn run_from_the_top(&'static self) -> ! {
        self.run()
    }

    #[cold]
    fn idle(&'static self) -> ! {
        self.unload();
        arch::wait_for_interrupt(self)
    }

    /// Saves all that the hardware holds of the current thread, and charges it for its time.
    pub fn unload(&self) {
        self.unload_extras(self.loaded.get());
        self.current.set(None);
    }

    #[inline(always)]
    fn unload_extras(&self, extras: u32) {
        if extras != 0 {
            self.loaded.set(0);
            if extras & extra::METERED != 0 {
                self.clock.stop();
            }
            arch::unload_extras(self, extras);
        }
    }
}

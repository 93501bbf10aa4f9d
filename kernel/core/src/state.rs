//! All that one core knows.

use septum_protocols::boot::{MAX_THREADS_PER_CORE, NO_PARENT, ThreadSpec, flag};
use septum_protocols::extension;
use septum_protocols::id::{CoreId, Set, ThreadId};
use septum_protocols::schedule::{Domain, Table};
use zerocopy::FromZeros;

use crate::arch::Arch;
use crate::capability::Capability;
use crate::link::Link;
use crate::thread::Thread;

/// A time that never comes.
pub const NEVER: u64 = u64::MAX;

septum_protocols::bounded! {
    /// A thread's position among those of its home core. The most urgent come first.
    #[derive(FromZeros)]
    pub(crate) struct Rank(u8) < MAX_THREADS_PER_CORE;
}

/// What a thread is doing, as the core that holds it knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromZeros)]
#[repr(u8)]
pub enum State {
    /// Another core holds it.
    Elsewhere,
    /// Nothing, until it is resumed.
    Stopped,
    /// It runs, or is ready to.
    Running,
    /// It waits at home for a call, a fault or a notification.
    Receiving,
    /// The same, although it has been notified: see [`Core::defer`].
    Dozing,
    /// It waits for its server to receive its call or fault.
    Sending,
    /// It waits for its server to reply.
    AwaitingReply,
    /// It has come to invoke an object.
    Invoking,
}

/// One core's state. Only that core has a reference to it.
///
/// It starts as zeros. [`Self::init`], [`Self::introduce`] and [`Self::adopt`] then prepare it.
#[derive(FromZeros)]
#[repr(C)]
pub struct Core<A: Arch> {
    /// Its hardware.
    pub arch: A,
    pub(crate) id: CoreId,
    /// The thread that was last chosen to run.
    pub(crate) current: ThreadId,
    pub(crate) queue: Queue,
    pub(crate) clock: Clock,
    pub(crate) windows: Windows,
    pub(crate) by_rank: [ThreadId; Rank::COUNT],
    pub(crate) accounts: [Account; Rank::COUNT],
    pub(crate) seats: [Seat<A::Registers>; ThreadId::COUNT],
    /// The time of each PD's alarm, and the bit of its channel.
    pub(crate) alarms: [[u64; 2]; Rank::COUNT],
}

/// What a core knows of a thread, its own or another's.
#[derive(FromZeros)]
#[repr(C, align(64))]
pub(crate) struct Seat<R: 'static> {
    /// The thread, while this core holds it.
    pub thread: Option<&'static mut Thread<R>>,
    pub state: State,
    /// While it is elsewhere, the core to ask: the one to which it was last sent, or its home.
    pub trail: CoreId,
    pub home: CoreId,
    pub parent: Link,
    pub priority: u8,
    /// The PD to which it is sending, or whose reply it awaits.
    pub server: ThreadId,
    /// The sender behind it in that PD's queue.
    pub next_sender: Link,
    /// Whether it is in a domain of some core's schedule.
    pub is_windowed: bool,

    // The rest is used only on its home core.
    /// Its rank, as a set. On another core this is empty.
    pub own: Set<Rank>,
    /// The other threads of its priority.
    pub peers: Set<Rank>,
    /// When it last went behind its peers.
    pub ticket: u64,
    /// When it may run again, if it is throttled.
    pub release_at: u64,
    /// The channels on which it has been notified, as bits.
    pub notified: u64,
    pub rank: Rank,
    /// The first of those that wait to send to it, most urgent first.
    pub first_sender: Link,
    /// Whom it owes a reply.
    pub caller: Link,
    pub metering: Metering,
    /// Whether a caller on the same core pays for its time.
    pub is_passive: bool,
    /// Whether it may `WAIT`, and so gets the operand of each fault.
    pub takes_operands: bool,
}

/// How a thread's time is measured.
#[derive(Clone, Copy, PartialEq, Eq, FromZeros)]
#[repr(u8)]
pub(crate) enum Metering {
    /// Not at all: it has no budget and no peers.
    None,
    /// It pays for itself, and has no peers. A VMM is such a one.
    Own,
    /// It takes turns with its peers, or its caller may have to pay.
    Shared,
}

/// Which of a core's own threads can run.
#[derive(FromZeros)]
pub(crate) struct Queue {
    /// Those that are running and at home.
    pub ready: Set<Rank>,
    /// Those that the next four sets keep from running.
    pub paused: Set<Rank>,
    /// Those whose window it is not.
    pub outside: Set<Rank>,
    /// vCPUs that must wait although they are ready.
    pub frozen: Set<Rank>,
    /// Those that are out of budget.
    pub throttled: Set<Rank>,
    /// Those that are invoking an object on another core. All less urgent threads wait for them,
    /// since on seL4 an invocation does not block.
    pub away: Set<Rank>,
    pub next_ticket: u64,
}

/// A core's alarm, in ticks of the counter.
#[derive(FromZeros)]
pub(crate) struct Clock {
    pub hertz: u64,
    /// The account that is being charged.
    pub payer: Link<Rank>,
    /// When that runs out.
    pub deadline: u64,
    /// The earliest release of a throttled thread, alarm of a PD, or turn of the schedule.
    pub next_release: u64,
    /// The PDs that have set an alarm.
    pub waiting: Set<Rank>,
}

/// Where a core is in its schedule, if it has one. Times are in ticks of the counter.
#[derive(FromZeros)]
pub(crate) struct Windows {
    pub table: Option<&'static Table>,
    /// See [`crate::Tenants`].
    pub runs: Option<&'static Domain>,
    pub lender: Option<&'static Domain>,
    /// When the window ends.
    pub end: u64,
    /// That, or the end of a loan.
    pub next_turn: u64,
    /// [`septum_protocols::schedule::MARGIN`].
    pub margin: u64,
}

/// A thread's budget, in ticks of the counter. It is refilled whole, one period after its first use.
#[derive(FromZeros)]
#[repr(C)]
pub(crate) struct Account {
    /// [`NEVER`] for a time slice, which is refilled whenever it runs out.
    pub refill_at: u64,
    pub left: u64,
    pub budget: u64,
    pub period: u64,
}

impl<A: Arch> Core<A> {
    /// Tells the core which it is, and its counter's frequency.
    pub fn init(&mut self, id: CoreId, hertz: u64) {
        self.id = id;
        self.clock.hertz = hertz;
        self.clock.next_release = NEVER;
        self.windows.next_turn = NEVER;
    }

    /// Tells it of a thread of any core. Gives `None` if a number in `spec` is past its limit.
    pub fn introduce(&mut self, id: ThreadId, spec: &ThreadSpec) -> Option<()> {
        let seat = &mut self.seats[id];
        seat.home = CoreId::new(spec.core.into())?;
        seat.trail = seat.home;
        if spec.parent != NO_PARENT {
            seat.parent = Link::to(ThreadId::new(spec.parent.into())?);
        }
        seat.priority = spec.priority.try_into().ok()?;
        seat.is_windowed = spec.flags & flag::WINDOWED != 0;
        if seat.home != self.id {
            return Some(());
        }
        seat.rank = Rank::new(spec.rank)?;
        seat.own = Set::of(seat.rank);
        seat.peers = Set::from_bits(spec.peers);
        seat.metering = if spec.peers != 0 || spec.flags & flag::BORROWS != 0 {
            Metering::Shared
        } else if spec.flags & flag::METERED != 0 {
            Metering::Own
        } else {
            Metering::None
        };
        seat.is_passive = spec.flags & flag::PASSIVE != 0;
        let extra_call = Capability::at(&spec.caps, extension::SLOT as u64);
        seat.takes_operands = matches!(extra_call, Capability::Wait { .. });
        self.by_rank[seat.rank] = id;

        let ticks = |microseconds| {
            let ticks = u128::from(microseconds) * u128::from(self.clock.hertz) / 1_000_000;
            // The sum of a time and a period must not overflow.
            ticks.min(u128::from(NEVER / 4)) as u64
        };
        self.accounts[seat.rank] = Account {
            refill_at: if spec.budget < spec.period { 0 } else { NEVER },
            left: ticks(spec.budget),
            budget: ticks(spec.budget),
            period: ticks(spec.period),
        };
        Some(())
    }

    /// Which core this is.
    pub fn id(&self) -> CoreId {
        self.id
    }

    /// The thread that was last chosen to run. After a trap, it is the one that has trapped.
    pub fn current(&self) -> ThreadId {
        self.current
    }

    /// The core on which a thread runs.
    pub fn home_of(&self, id: ThreadId) -> CoreId {
        self.seats[id].home
    }

    /// Whether a thread shares its core in time windows.
    pub fn is_windowed(&self, id: ThreadId) -> bool {
        self.seats[id].is_windowed
    }

    /// What a thread is doing.
    pub fn state(&self, id: ThreadId) -> State {
        self.seats[id].state
    }

    /// A thread, if this core holds it.
    pub fn thread(&mut self, id: ThreadId) -> Option<&mut Thread<A::Registers>> {
        self.seats[id].thread.as_deref_mut()
    }

    /// The same, together with the hardware.
    pub fn thread_and_arch(&mut self, id: ThreadId) -> Option<(&mut Thread<A::Registers>, &mut A)> {
        Some((self.seats[id].thread.as_deref_mut()?, &mut self.arch))
    }

    /// Two different threads, if this core holds both.
    pub(crate) fn pair(&mut self, ids: [ThreadId; 2]) -> Option<[&mut Thread<A::Registers>; 2]> {
        let [first, second] = self.seats.get_disjoint_mut(ids.map(ThreadId::index)).ok()?;
        Some([first.thread.as_deref_mut()?, second.thread.as_deref_mut()?])
    }
}

impl<R> Seat<R> {
    pub fn is_at_home(&self) -> bool {
        !self.own.is_empty()
    }
}

impl Queue {
    /// Comes after each change to one of the sets that pause threads.
    pub fn update_paused(&mut self) {
        let away = (self.away - self.outside).bits();
        let from_first_away = Set::from_bits(away | away.wrapping_neg());
        self.paused = self.outside | self.frozen | self.throttled | from_first_away;
    }

    /// Puts a thread behind its peers.
    pub fn send_to_back<R>(&mut self, seat: &mut Seat<R>) {
        seat.ticket = self.next_ticket;
        self.next_ticket += 1;
    }
}

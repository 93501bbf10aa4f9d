//! One partition's life.

use core::mem::take;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_health::{Backoff, Debt, Slots};
use septum_protocols::config::Supervised;
use septum_protocols::id::PartitionId;
use septum_protocols::journal::Reason::{StrayDma, Unconfirmed, VmmStalled, Watchdog};
use septum_protocols::journal::{Kind, Reason, WORDS};
use septum_protocols::operation::{Operation, Phase, Progress, Request};
use septum_protocols::status::{Alarm, Cause, Order, Status, Stop, Strays};
use septum_protocols::vmm::ToVmm;
use septum_protocols::wiring::{MAX_VCPUS, STRIDE, health as wiring};
use septum_runtime::memory::PdAddress;
use septum_runtime::{Channel, Message, memory, time};

use crate::dma::{self, IOMMU};
use crate::report::report;

/// A time that never comes.
pub const NEVER: u64 = u64::MAX;
/// The microseconds between looks at devices that are still busy.
const DRAIN_POLL: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It waits for the critical partitions to start, or for the `iommu` PD.
    Queued,
    /// Its broker is loading it.
    Starting,
    Running,
    /// Its broker has been told to stop it, or is to be, for this reason.
    Stopping(Reason),
    /// It is to start at this time.
    Resting(u64),
    /// The operator has stopped it, and may start it again.
    Paused,
    /// It has ended. Once all have, the board powers off.
    Over,
}

pub struct Partition {
    id: PartitionId,
    config: &'static Supervised,
    status: &'static Status,
    strays: &'static Strays,
    operation: &'static Operation,
    state: State,
    slots: Slots,
    /// How long a guest on trial has to confirm.
    patience: u64,
    faults: u16,
    /// The numbers of starts and stops that have been dealt with.
    starts: u32,
    stops: u32,
    started_at: u64,
    backoff: Backoff,
    /// For each vCPU: its offer, and its exit.
    debts: [[Debt; 2]; MAX_VCPUS],
    /// The order that the broker has yet to carry out.
    order: Option<Order>,
    wants_counts: bool,
    /// Whether the counts are to be reported when they come.
    shows_counts: bool,
    /// Whether the next order is to begin with a dump, and whether the last did.
    wants_dump: bool,
    is_dumping: bool,
    /// Until then somebody is reading the last dump.
    dump_held: u64,
    /// Whether its next start has had to wait for its devices.
    is_draining: bool,
    /// Whether it is never to start again: the board is powering off, or its broker has crashed.
    retired: bool,
    /// Whether its broker has crashed, and so takes no orders and has taken its counts with it.
    is_orphaned: bool,
}

impl Partition {
    pub fn new(id: PartitionId, config: &'static Supervised) -> Self {
        let page = wiring::STATUS + id.index() as u64 * STRIDE;
        Self {
            id,
            config,
            status: memory::atomics(PdAddress(page)),
            strays: memory::atomics(PdAddress(page + Strays::OFFSET)),
            operation: memory::atomics(PdAddress(page + Operation::OFFSET)),
            slots: Slots::default(),
            patience: 0,
            faults: 0,
            state: if config.starts_first != 0 && config.has_dma == 0 {
                State::Starting
            } else {
                State::Queued
            },
            starts: 0,
            stops: 0,
            started_at: 0,
            backoff: Backoff::default(),
            debts: Default::default(),
            order: None,
            wants_counts: false,
            shows_counts: false,
            wants_dump: false,
            is_dumping: false,
            dump_held: 0,
            is_draining: false,
            retired: false,
            is_orphaned: false,
        }
    }

    fn report(&self, kind: Kind, words: &[u64]) {
        report(self.id.index(), kind, words);
    }

    /// The channel to its steward, if it has one.
    pub fn steward(&self) -> Option<Channel> {
        (self.config.steward != 0).then(|| Channel::new(self.config.steward.into()))
    }

    /// Does as its steward asks.
    pub fn serve(&mut self, message: Message) {
        let words @ [first, second, ..]: [u64; WORDS] = core::array::from_fn(|at| message.word(at));
        match Request::from_number(message.label()) {
            Some(Request::Stop) => self.stop(),
            Some(Request::Start) => self.start(false),
            Some(Request::Restart) => self.start(true),
            Some(Request::Count) => self.wants_counts = !self.is_orphaned,
            Some(Request::Try) => {
                (self.slots.next, self.patience) = (first as u8, time::ticks(second));
                self.start(true);
            }
            Some(Request::Confirm) if self.state == State::Running => {
                self.slots.good = self.slots.current;
            }
            Some(Request::Hold) => self.dump_held = time::now().saturating_add(time::ticks(first)),
            Some(Request::Note) => self.report(Kind::Note, &words),
            _ => {}
        }
    }

    pub fn holds_others_back(&self) -> bool {
        self.config.starts_first != 0
            && self.state != State::Over
            && self.status.starts.load(Acquire) == 0
    }

    pub fn is_over(&self) -> bool {
        self.state == State::Over && self.order.is_none()
    }

    pub fn ask_for_counts(&mut self) {
        match self.is_orphaned {
            true => self.report_counts(),
            false => (self.wants_counts, self.shows_counts) = (true, true),
        }
    }

    pub fn stop(&mut self) {
        if !self.retired {
            self.stop_for(Reason::Pause, State::Paused);
        }
    }

    pub fn retire(&mut self) {
        self.retired = true;
        self.stop_for(Reason::PowerOff, State::Over);
    }

    /// Starts a guest that is not running, or with `again` any guest.
    pub fn start(&mut self, again: bool) {
        if self.retired {
            self.report(Kind::Retired, &[]);
        } else if again || matches!(self.state, State::Resting(_) | State::Paused | State::Over) {
            self.stop_for(Reason::Restart, State::Resting(0));
        } else {
            self.report(Kind::Running, &[]);
        }
    }

    fn stop_for(&mut self, reason: Reason, if_stopped: State) {
        self.state = match self.state {
            State::Starting | State::Running | State::Stopping(_) => State::Stopping(reason),
            _ => if_stopped,
        };
    }

    pub fn broker_crashed(&mut self) {
        (self.state, self.order, self.retired) = (State::Over, None, true);
        (self.is_orphaned, self.wants_counts, self.wants_dump) = (true, false, false);
        if self.config.has_dma != 0 {
            self.status.dma.abandoned.store(1, Relaxed);
            IOMMU.notify();
        }
    }

    /// Looks at the guest's aborts and at what the VMM owes, and has an IOMMU that cannot interrupt
    /// looked at.
    pub fn poll(&mut self) {
        self.report_strays();
        if self.config.has_dma != 0 {
            IOMMU.notify();
        }
        let page: &ToVmm =
            memory::atomics(PdAddress(wiring::TO_VMM + self.id.index() as u64 * STRIDE));
        for (mailbox, [offer, exit]) in page.vcpus.iter().zip(&mut self.debts) {
            let offered = (mailbox.offer.load(Relaxed) != 0).then(|| mailbox.served.load(Relaxed));
            let asked = mailbox.exit().map(|_| mailbox.exit_serial.load(Relaxed));
            if (offer.is_overdue(offered) | exit.is_overdue(asked)) && self.state == State::Running
            {
                self.state = State::Stopping(Reason::VmmStalled);
            }
        }
    }

    /// Catches up with the broker and gives it its next order. Returns when next to look.
    pub fn review(&mut self, now: u64, others_start: u64) -> u64 {
        let status = self.status;
        let obeyed = status.obeyed.load(Acquire) == status.ordered.load(Relaxed);
        let (stops, starts) = (status.stops.load(Acquire), status.starts.load(Acquire));
        if core::mem::replace(&mut self.starts, starts) != starts {
            self.started_at = now;
            if self.state == State::Starting {
                self.state = State::Running;
            }
        }
        if self.config.has_dma != 0 {
            self.hear_of_devices();
        }
        if core::mem::replace(&mut self.stops, stops) != stops {
            self.stopped(now);
        }
        if obeyed && self.order.take() == Some(Order::Count) && take(&mut self.shows_counts) {
            self.report_counts();
        }

        let watchdog = time::ticks(self.config.watchdog);
        let mut due = match self.state {
            State::Queued if self.config.starts_first != 0 => 0,
            State::Queued => others_start,
            State::Resting(until) => until,
            State::Running if watchdog != 0 => status.fed_at.load(Relaxed).saturating_add(watchdog),
            _ => NEVER,
        };
        let mut reason = Reason::Watchdog;
        let verdict = self.started_at.saturating_add(self.patience);
        if self.state == State::Running && self.slots.is_on_trial() && verdict < due {
            (due, reason) = (verdict, Reason::Unconfirmed);
        }
        if due <= now && self.state == State::Running {
            self.state = State::Stopping(reason);
        } else if due <= now && self.config.has_dma != 0 {
            due = self.await_devices(now);
        }
        if self.order.is_none() {
            if matches!(self.state, State::Stopping(_)) {
                self.give(Order::Stop);
            } else if due <= now {
                self.state = State::Starting;
                self.slots.start();
                self.give(Order::Start);
            } else if take(&mut self.wants_counts) || self.wants_dump {
                self.give(Order::Count);
            }
        }
        self.publish();
        // What is due and must wait for the broker comes up again when that notifies.
        let broker = Channel::new(wiring::BROKERS + self.id.index());
        let alarm = Alarm(&status.alarm).ring(now, || broker.notify());
        alarm
            .unwrap_or(NEVER)
            .min(if due <= now { NEVER } else { due })
    }

    fn hear_of_devices(&mut self) {
        match (dma::hear(self.id.index(), &self.status.dma), self.state) {
            (Some(trouble), _) if trouble.is_final() => self.retire(),
            (Some(_), State::Starting | State::Running) => {
                self.state = State::Stopping(Reason::StrayDma)
            }
            _ => {}
        }
    }

    /// When a start that is due can be: now, or at a later look if its devices are not idle.
    #[inline(never)]
    fn await_devices(&mut self, now: u64) -> u64 {
        let is_busy = self.status.dma.ready.load(Acquire) == 0;
        let was_busy = core::mem::replace(&mut self.is_draining, is_busy);
        if !is_busy {
            return now;
        }
        if !was_busy && self.starts != 0 {
            self.report(Kind::Draining, &[]);
        }
        // That PD has no timer. It notifies only with news, so the two cannot keep each other up.
        IOMMU.notify();
        now + time::ticks(DRAIN_POLL)
    }

    fn give(&mut self, order: Order) {
        (self.order, self.is_dumping) = (Some(order), take(&mut self.wants_dump));
        self.publish();
        self.status.order.store(order.number(), Relaxed);
        self.status.ordered.fetch_add(1, Release);
        Channel::new(wiring::BROKERS + self.id.index()).notify();
    }

    /// Says how things stand, for the broker and the steward.
    fn publish(&self) {
        let phase = match self.state {
            State::Queued | State::Starting | State::Resting(_) => Phase::Starting,
            State::Running => Phase::Running,
            State::Stopping(_) => Phase::Stopping,
            _ if self.retired => Phase::Retired,
            State::Paused => Phase::Stopped,
            State::Over => Phase::Ended,
        };
        let progress: u64 = zerocopy::transmute!(Progress {
            phase: phase.number(),
            is_busy: self.order.is_some().into(),
            dumps: self.is_dumping.into(),
            slot: self.slots.current,
            good: self.slots.good,
            next: self.slots.next,
            faults: self.faults,
        });
        if self.operation.progress.swap(progress, Release) != progress {
            self.steward().into_iter().for_each(Channel::notify);
        }
    }

    /// The words of a [`Kind::Stopped`].
    fn describe(&self, stop: &Stop, reason: Option<Reason>) -> [u64; WORDS] {
        let [cause, vcpu] = [&stop.cause, &stop.vcpu].map(|it| it.load(Relaxed).into());
        let [pc, detail] = [&stop.pc, &stop.detail].map(|it| it.load(Relaxed));
        let (reason, slot) = (reason.map_or(0, Reason::number), self.slots.current);
        [cause, reason.into(), vcpu, pc, detail, slot.into(), 0]
    }

    fn report_strays(&self) {
        if self.strays.count.load(Acquire) != 0 {
            let mut words = self.describe(&self.strays.first, None);
            // From here on the broker may describe another.
            words[WORDS - 1] = self.strays.count.swap(0, Release);
            self.report(Kind::Aborted, &words);
        }
    }

    fn stopped(&mut self, now: u64) {
        self.report_strays();
        let stop = &self.status.stop;
        let cause = Cause::ALL.get(stop.cause.load(Relaxed) as usize);
        let reason = match self.state {
            State::Stopping(reason) => Some(reason),
            _ => None,
        };
        let (kind, has_failed) = match (cause, reason) {
            (Some(Cause::Ordered), Some(Watchdog | VmmStalled | Unconfirmed)) => {
                (Kind::Faulted, true)
            }
            // That fault is on record. A quick reset does not get it out of `on_fault`.
            (Some(Cause::Ordered | Cause::Reset), Some(StrayDma)) => (Kind::Stopped, true),
            (Some(Cause::PoweredOff), _) if stop.detail.load(Relaxed) != 0 => (Kind::Faulted, true),
            (Some(Cause::Ordered | Cause::PoweredOff | Cause::Reset), _) => (Kind::Stopped, false),
            _ => (Kind::Faulted, true),
        };
        self.report(kind, &self.describe(stop, reason));
        let mut restart = cause == Some(&Cause::Reset) && self.config.restart_on_reset != 0;
        if has_failed {
            let registers = self
                .operation
                .registers
                .each_ref()
                .map(|it| it.load(Relaxed));
            (registers.chunks(WORDS)).for_each(|words| self.report(Kind::Registers, words));
            self.wants_dump = self.config.dumps != 0 && now >= self.dump_held;
            self.faults = self.faults.wrapping_add(1);
            restart = self.config.restart_on_fault != 0;
        }
        let was_on_trial = self.slots.stop();
        self.state = match reason {
            _ if self.retired => State::Over,
            Some(Reason::Pause) => State::Paused,
            _ if was_on_trial || reason == Some(Reason::Restart) => self.rest(now, 0),
            _ if restart => {
                let lived = now.saturating_sub(self.started_at) / time::ticks(1_000).max(1);
                let delay = self.backoff.delay(lived);
                self.rest(now, delay)
            }
            _ => State::Over,
        };
    }

    fn rest(&self, now: u64, milliseconds: u64) -> State {
        self.report(Kind::Restarting, &[milliseconds]);
        State::Resting(now + time::ticks(milliseconds * 1_000))
    }

    pub fn report_counts(&self) {
        if self.is_orphaned {
            return self.report(Kind::NoCounts, &[]);
        }
        let counts = &self.status.counts;
        let refused = counts.refused.each_ref().map(|count| count.load(Relaxed));
        let [recorded, delivered] =
            [&counts.recorded, &counts.delivered].map(|it| it.load(Relaxed));
        self.report(Kind::Counts, &[recorded, delivered, refused.iter().sum()]);
        for (reason, count) in (0..).zip(refused).filter(|&(_, count)| count != 0) {
            self.report(Kind::Refused, &[reason, count]);
        }
    }
}

//! One partition's life.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_health::{Backoff, Debt};
use septum_protocols::config::Supervised;
use septum_protocols::id::PartitionId;
use septum_protocols::status::{Alarm, Cause, Order, Refusal, Status, Stop, Strays};
use septum_protocols::vmm::ToVmm;
use septum_protocols::wiring::{MAX_VCPUS, STRIDE, health as wiring};
use septum_runtime::memory::PdAddress;
use septum_runtime::{Channel, memory, time};

use crate::dma::{self, IOMMU};
use crate::place::Place;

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

/// Why health stops a guest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    Pause,
    Restart,
    PowerOff,
    Watchdog,
    VmmStalled,
    StrayDma,
}

pub struct Partition {
    id: PartitionId,
    config: &'static Supervised,
    status: &'static Status,
    strays: &'static Strays,
    state: State,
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
    /// Whether its next start has had to wait for its devices.
    is_draining: bool,
    /// Whether it is never to start again: the board is powering off, or its broker has crashed.
    retired: bool,
    /// Whether its broker has crashed, and so takes no orders and has taken its counts with it.
    is_orphaned: bool,
}

fn cause_of(stop: &Stop) -> Cause {
    let cause = Cause::ALL.get(stop.cause.load(Relaxed) as usize);
    cause.copied().unwrap_or(Cause::Ordered)
}

impl Partition {
    pub fn new(id: PartitionId, config: &'static Supervised) -> Self {
        let page = wiring::STATUS + id.index() as u64 * STRIDE;
        Self {
            id,
            config,
            status: memory::atomics(PdAddress(page)),
            strays: memory::atomics(PdAddress(page + Strays::OFFSET)),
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
            is_draining: false,
            retired: false,
            is_orphaned: false,
        }
    }

    fn name(&self) -> &'static str {
        septum_protocols::name(&self.config.name)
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
            false => self.wants_counts = true,
        }
    }

    pub fn stop(&mut self) {
        self.stop_for(Reason::Pause, State::Paused);
    }

    pub fn retire(&mut self) {
        self.retired = true;
        self.stop_for(Reason::PowerOff, State::Over);
    }

    /// Starts a guest that is not running, or with `again` any guest.
    pub fn start(&mut self, again: bool) {
        if self.retired {
            report!(self.name(), "cannot be started");
        } else if again || matches!(self.state, State::Resting(_) | State::Paused | State::Over) {
            self.stop_for(Reason::Restart, State::Resting(0));
        } else {
            report!(self.name(), "is running already");
        }
    }

    fn stop_for(&mut self, reason: Reason, if_stopped: State) {
        self.state = match self.state {
            State::Starting | State::Running | State::Stopping(_) => State::Stopping(reason),
            _ => if_stopped,
        };
    }

    pub fn broker_crashed(&mut self, pc: u64) {
        report_fault!(self.name(), "broker crashed, pc {pc:#x}");
        (self.state, self.order, self.retired) = (State::Over, None, true);
        (self.is_orphaned, self.wants_counts) = (true, false);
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
        if obeyed && self.order.take() == Some(Order::Count) {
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
        if due <= now && self.state == State::Running {
            self.state = State::Stopping(Reason::Watchdog);
        }
        if self.config.has_dma != 0 && due <= now && self.state != State::Stopping(Reason::Watchdog)
        {
            due = self.await_devices(now);
        }
        if self.order.is_none() {
            if matches!(self.state, State::Stopping(_)) {
                self.give(Order::Stop);
            } else if due <= now {
                self.state = State::Starting;
                self.give(Order::Start);
            } else if core::mem::take(&mut self.wants_counts) {
                self.give(Order::Count);
            }
        }
        // What is due and must wait for the broker comes up again when that notifies.
        let broker = Channel::new(wiring::BROKERS + self.id.index());
        let alarm = Alarm(&status.alarm).ring(now, || broker.notify());
        alarm
            .unwrap_or(NEVER)
            .min(if due <= now { NEVER } else { due })
    }

    fn hear_of_devices(&mut self) {
        match (dma::hear(self.name(), &self.status.dma), self.state) {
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
            report!(self.name(), "waiting for its devices to come to rest");
        }
        // That PD has no timer. It notifies only with news, so the two cannot keep each other up.
        IOMMU.notify();
        now + time::ticks(DRAIN_POLL)
    }

    fn give(&mut self, order: Order) {
        self.order = Some(order);
        self.status.order.store(order.number(), Relaxed);
        self.status.ordered.fetch_add(1, Release);
        Channel::new(wiring::BROKERS + self.id.index()).notify();
    }

    fn report_strays(&self) {
        let first = &self.strays.first;
        if self.strays.count.load(Acquire) != 0 {
            let (words, address) = (cause_of(first).words(), first.detail.load(Relaxed));
            let place = Place(self.config, first);
            report!(self.name(), "abort: {words} at {address:#x}, {place}");
            // From here on the broker may describe another.
            if let more @ 2.. = self.strays.count.swap(0, Release) {
                report!(self.name(), "  and {} more", more - 1);
            }
        }
    }

    fn stopped(&mut self, now: u64) {
        self.report_strays();
        let (name, stop) = (self.name(), &self.status.stop);
        let cause = cause_of(stop);
        let (detail, words, place) = (
            stop.detail.load(Relaxed),
            cause.words(),
            Place(self.config, stop),
        );
        let reason = match self.state {
            State::Stopping(reason) => Some(reason),
            _ => None,
        };
        let mut restart = self.config.restart_on_fault != 0;
        match (cause, reason) {
            (Cause::Ordered, Some(Reason::Watchdog)) => {
                report_fault!(name, "watchdog expired, {place}")
            }
            (Cause::Ordered, Some(Reason::VmmStalled)) => {
                report_fault!(name, "VMM stalled, {place}")
            }
            // A quick reset does not get it out of `on_fault`.
            (Cause::Ordered | Cause::Reset, Some(Reason::StrayDma)) => {
                report!(name, "{words}, {place}")
            }
            (Cause::PoweredOff, _) if detail != 0 => report_fault!(name, "{words} after a failure"),
            (Cause::Ordered | Cause::PoweredOff | Cause::Reset, _) => {
                report!(name, "{words}");
                restart = cause == Cause::Reset && self.config.restart_on_reset != 0;
            }
            (Cause::VmmCrashed, _) => {
                report_fault!(
                    name,
                    "{words} at {detail:#x}, its pc {:#x}",
                    stop.pc.load(Relaxed)
                );
            }
            (Cause::Trap, _) => report_fault!(name, "{words} (syndrome {detail:#x}), {place}"),
            _ => report_fault!(name, "{words} at {detail:#x}, {place}"),
        }
        self.state = match reason {
            _ if self.retired => State::Over,
            Some(Reason::Pause) => State::Paused,
            Some(Reason::Restart) => self.rest(now, 0),
            _ if restart => {
                let lived = now.saturating_sub(self.started_at) / time::ticks(1_000).max(1);
                let delay = self.backoff.delay(lived);
                self.rest(now, delay)
            }
            _ => State::Over,
        };
    }

    fn rest(&self, now: u64, milliseconds: u64) -> State {
        match milliseconds {
            0 => report!(self.name(), "restarting"),
            _ => report!(self.name(), "restarting in {milliseconds} ms"),
        }
        State::Resting(now + time::ticks(milliseconds * 1_000))
    }

    pub fn report_counts(&self) {
        if self.is_orphaned {
            return report!(self.name(), "no counts: its broker has crashed");
        }
        let (name, counts) = (self.name(), &self.status.counts);
        let (recorded, delivered) = (
            counts.recorded.load(Relaxed),
            counts.delivered.load(Relaxed),
        );
        let refusals = || counts.refused.iter().map(|count| count.load(Relaxed));
        let refused: u64 = refusals().sum();
        report!(
            name,
            "recorded {recorded}, delivered {delivered}, refused {refused}"
        );
        for (reason, count) in Refusal::ALL
            .iter()
            .zip(refusals())
            .filter(|&(_, count)| count != 0)
        {
            report!(name, "  {count} refused: {}", reason.words());
        }
    }
}

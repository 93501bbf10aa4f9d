//! The core of the PDs that all partitions share, and how much of it they may take from a
//! partition that has it too. `docs/threat-model.md` states these bounds.

use std::cmp::Reverse;

use septum_microkit::Schedule;
use septum_model::{Model, Tenant};
use septum_protocols::wiring::{self, broker, console, vmm};
use septum_source::{Diagnostics, Span};

use crate::draft::Draft;

/// A budget and its period, in microseconds.
type Share = (u64, u64);

const WHOLE: Share = (wiring::TIME_SLICE, wiring::TIME_SLICE);
const QUARTER: Share = (2_500, 10_000);
/// On a critical core. In a period a UART at 115,200 baud sends about as much as its FIFO holds,
/// and the budget is enough to fill that.
const CONSOLE_SLIVER: Share = (8, 3_000);
/// seL4 refuses budgets that short.
const SEL4_CONSOLE_SLIVER: Share = (40, 10_000);
const IOMMU_SLIVER: Share = (8, 4_000);

/// On seL4 a VMM has the same share of its core, in periods this many times shorter. Microkit leaves
/// seL4 room for one refill to come, which each run puts off by a period. So a VMM that runs in every
/// period, however briefly, uses its whole budget up, and its guest then waits for the rest of one.
const SEL4_PIECES: u64 = 50;

/// The least time between the alarms of a doorbell's `interval`, in microseconds, where health's
/// core is another partition's.
const ALARM_SPACING: u64 = 200;
const CRITICAL_ALARM_SPACING: u64 = 4_000;

fn schedule(priority: u8, (budget, period): Share) -> Schedule {
    Schedule {
        priority,
        budget,
        period,
    }
}

/// Whose time shared PDs would take on a core, the least harmful first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Time {
    Free,
    /// That of a partition that is not critical, with whether its broker is there.
    Ordinary(bool),
    /// So many millionths of a schedule, which are in no window.
    Idle(Reverse<u64>),
    /// The windows of a partition that is not critical.
    OrdinaryWindows,
    Critical(bool),
    /// Plain PDs have it all.
    None,
}

/// That for a core, and the partition whose it is.
fn time_on(model: &Model, core: usize) -> (Time, Option<usize>) {
    let (partitions, schedule) = (&model.partitions, model.schedule_of(core));
    let share =
        |tenant| schedule.map_or(1, |it| it.share_of(&tenant) * 1_000_000 / it.period.value);
    if schedule.is_some() && share(Tenant::Nobody) != 0 {
        return (Time::Idle(Reverse(share(Tenant::Nobody))), None);
    }
    let is_here = |&index: &usize| {
        partitions[index].cpus.value.contains(&core) && share(Tenant::Partition(index)) != 0
    };
    let owner = ((0..partitions.len()).filter(is_here)).min_by_key(|&it| {
        (
            partitions[it].critical,
            Reverse(share(Tenant::Partition(it))),
        )
    });
    let time = match (owner.map(|index| &partitions[index]), schedule) {
        (None, None) => Time::Free,
        (None, Some(_)) => Time::None,
        (Some(owner), _) if owner.critical => Time::Critical(owner.cpus.value[0] == core),
        (Some(owner), None) => Time::Ordinary(owner.cpus.value[0] == core),
        (Some(_), Some(_)) => Time::OrdinaryWindows,
    };
    (time, owner)
}

/// The core where shared PDs disturb least.
pub fn shared_core(model: &Model) -> usize {
    let plain = model.plain.all_pds();
    let harm = |core: &usize| {
        (
            model.direct_owner(*core).is_some(),
            time_on(model, *core).0,
            plain.iter().any(|pd| pd.cpu as usize == *core),
        )
    };
    let cores = model.board.usable_cores();
    cores.min_by_key(harm).unwrap_or_default()
}

impl Draft<'_> {
    /// Warns of a partition that can write health's timer: seL4 lets everything on a core do so.
    pub fn warn_of_timer_rival(&self, report: &mut Diagnostics) {
        let is_exposed = self.setting.is_sel4() && self.ttc().is_none() && self.guests.len() > 1;
        let Some(rival) = self.host().filter(|_| is_exposed) else {
            return;
        };
        let rival = &self.model.partitions[rival];
        let message = format!(
            "on seL4, `{}` can stop health's timer, and so every watchdog and delayed restart",
            rival.name.value
        );
        report
            .warning(rival.cpus.span, message)
            .help("leave one core without a partition, for health");
    }

    /// The partition in whose time the shared PDs run, if they run in any's.
    pub fn host(&self) -> Option<usize> {
        time_on(self.model, shared_core(self.model)).1
    }

    /// Warns of a partition whose windows are not its alone, because there is no other time.
    pub fn warn_of_lodgers(&self, report: &mut Diagnostics) {
        let schedule = self.model.schedule_of(shared_core(self.model));
        if let Some((schedule, host)) = schedule.zip(self.host()) {
            let name = &self.model.partitions[host].name.value;
            let message = format!("health and the other shared PDs run in the windows of `{name}`");
            (report.warning(schedule.period.span, message))
                .help("leave a core free, or some of this period idle");
        }
    }

    /// Whether the host is critical, if it has a neighbour of which `can_flood` is true.
    fn exposed_host(&self, can_flood: impl Fn(usize) -> bool) -> Option<bool> {
        let (host, partitions) = (self.host()?, &self.model.partitions);
        let mut neighbours = (0..partitions.len()).filter(|&index| index != host);
        neighbours
            .any(can_flood)
            .then_some(partitions[host].critical)
    }

    /// Whether the console serves others from the core of this partition's broker.
    fn shares_with_console(&self, index: usize) -> bool {
        self.model.partitions[index].cpus.value[0] == shared_core(self.model)
            && self
                .exposed_host(|other| self.has_terminal(other))
                .is_some()
    }

    /// The priorities of a partition's broker and VMM. Between them they could use all of their
    /// core, so they give way to a console that other partitions wait for.
    pub fn priorities(&self, index: usize) -> [u8; 2] {
        let step = u8::from(self.shares_with_console(index));
        [broker::PRIORITY - step, vmm::PRIORITY - step]
    }

    pub fn console_schedule(&self) -> Schedule {
        let priority = match self.host().is_some_and(|it| self.shares_with_console(it)) {
            true => broker::PRIORITY,
            false => console::PRIORITY,
        };
        let share = match self.exposed_host(|other| self.has_terminal(other)) {
            None => WHOLE,
            Some(false) => QUARTER,
            Some(true) if self.setting.is_sel4() => SEL4_CONSOLE_SLIVER,
            Some(true) => CONSOLE_SLIVER,
        };
        schedule(priority, share)
    }

    /// Only by attaching, or by setting MSIs up, can a partition call the `iommu` PD as often as it likes.
    pub fn iommu_schedule(&self) -> Schedule {
        let calls = |other: usize| {
            let partition = &self.model.partitions[other];
            let attaches = partition.masters().any(|owned| owned.attachable.is_some());
            attaches || partition.senders().next().is_some()
        };
        let share = match self.exposed_host(calls) {
            Some(true) => IOMMU_SLIVER,
            _ => QUARTER,
        };
        schedule(septum_protocols::iommu::wiring::PRIORITY, share)
    }

    /// The core of a partition's gate, and its share of that. A back end can notify it at any rate, so it
    /// needs a budget, which nothing could enforce beside a direct guest.
    pub fn gate_place(&self, index: usize) -> (usize, Schedule) {
        match self.gate_keeps_away(index) {
            true => (
                shared_core(self.model),
                self.device_schedule(console::PRIORITY),
            ),
            false => {
                let core = self.model.partitions[index].cpus.value[0];
                (core, schedule(self.priorities(index)[1], self.half()))
            }
        }
    }

    fn gate_keeps_away(&self, index: usize) -> bool {
        let has_own_time = self.model.windows_of(index).is_some();
        !has_own_time && (self.model.partitions[index].critical || self.model.is_direct(index))
    }

    pub fn back_end_schedule(&self) -> Schedule {
        self.device_schedule(wiring::MAX_USER_PRIORITY)
    }

    /// That of a gate, a back end or a steward on the shared core. Together they take a quarter of a partition's.
    fn device_schedule(&self, priority: u8) -> Schedule {
        let has_gate = |&index: &usize| !self.guests[index].view.virtio.is_empty();
        let gates = (0..self.guests.len()).filter(has_gate);
        let count = gates.filter(|&it| self.gate_keeps_away(it)).count()
            + self.served_pds()
            + self.model.stewarded().count();
        let share = match self.host() {
            None => self.half(),
            Some(_) => (QUARTER.0 / count as u64, QUARTER.1),
        };
        schedule(priority, share)
    }

    /// A VMM's share, which a gate or a back end may have too.
    pub fn half(&self) -> Share {
        let pieces = if self.setting.is_sel4() {
            SEL4_PIECES
        } else {
            1
        };
        (vmm::BUDGET / pieces, vmm::PERIOD / pieces)
    }

    /// Reports shared devices that could run only on a critical or a direct partition's core.
    pub fn check_device_core(&self, report: &mut Diagnostics) {
        if let Some(device) = self.model.shared_devices.first() {
            self.check_service_core(device.name.span, "shared devices", report);
        }
    }

    /// The same for any things that other partitions can keep busy.
    pub fn check_service_core(&self, span: Span, things: &str, report: &mut Diagnostics) {
        let Some(host) = self.host() else {
            return;
        };
        let partition = &self.model.partitions[host];
        if partition.critical || self.model.is_direct(host) {
            let message = format!(
                "{things} would take their time from `{}`",
                partition.name.value
            );
            (report.error(span, message))
                .also(partition.cpus.span, "its cores are here")
                .help("they need one core that no critical or direct partition has");
        }
    }

    /// See [`septum_protocols::doorbell::Table::alarm_spacing`]. A relay has no `partition`.
    pub fn alarm_spacing(&self, partition: Option<usize>) -> u64 {
        match self.host().filter(|&host| Some(host) != partition) {
            None => 0,
            Some(host) if self.model.partitions[host].critical => CRITICAL_ALARM_SPACING,
            Some(_) => ALARM_SPACING,
        }
    }
}

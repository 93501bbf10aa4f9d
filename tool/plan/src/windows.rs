//! Time windows: which PDs run in whose, and what each kernel is told of that.

use septum_install::WIDE_BROKER;
use septum_link::{Tenancy, Timetable, Turn};
use septum_microkit::{Domains, Pd};
use septum_model::{Schedule, Tenant};
use septum_protocols::config::Doorbell;
use septum_source::{Diagnostics, Span};

use crate::broker::Broker;
use crate::draft::{Draft, window};
use crate::role::{Duty, Serves};
use crate::sharing::shared_core;

/// `KernelNumDomains` in the SDK's kernels.
const SEL4_DOMAINS: usize = 16;

impl Draft<'_> {
    /// Whether a partition has a PLIC's contexts on several harts in turn with others.
    pub fn shares_harts(&self, index: usize) -> bool {
        !self.model.board.injects_interrupts()
            && self.model.windows_of(index).is_some()
            && self.model.partitions[index].cpus.value.len() > 1
    }

    /// Gives a broker, which has its other doorbells, the one that the kernel rings as a window starts.
    pub fn window_bell(&mut self, broker: &mut Broker) {
        if self.shares_harts(broker.index) {
            broker.pd.program.path = self.setting.install.pd(WIDE_BROKER);
        }
        let Some(bell) = &self.guests[broker.index].view.window_bell else {
            return;
        };
        let channel = broker.channel();
        self.window_channels.insert(broker.index, channel as u8);
        broker.doorbells.push(Doorbell {
            window: window(bell.registers),
            rings: 0,
            rung_by: 1u64.checked_shl(channel as u32).unwrap_or_default(),
            intid: bell.irq.into(),
        });
    }

    /// In whose windows a PD runs, on any core that has a schedule.
    fn tenant_for(&self, pd: &Pd) -> Tenant {
        let served = self.relayed_pds.get(&pd.name).unwrap_or(&pd.name);
        let mut plain = self.model.plain.all_pds().into_iter();
        if let Some(pd) = plain.find(|it| it.name == *served) {
            return self.model.tenant_for(pd).unwrap_or(Tenant::Nobody);
        }
        let role = self.roles.of(&pd.name);
        let own = role.and_then(|role| match role.serves {
            Serves::Partition(index) if role.duty != Duty::Steward => Some(index),
            _ => None,
        });
        // That leaves out the gate of a partition that has a core to itself.
        let own = own.filter(|&index| self.model.windows_of(index).is_some());
        let host = self.host();
        let host = host.filter(|_| pd.cpu as usize == shared_core(self.model));
        own.or(host).map_or(Tenant::Nobody, Tenant::Partition)
    }

    /// Gives the embedded kernel's schedules, or turns the one for seL4 into its domains. The system
    /// has all its PDs and channels.
    pub fn timetables(&mut self, report: &mut Diagnostics) -> Vec<Timetable> {
        let schedules = &self.model.schedules;
        (schedules.iter()).for_each(|it| self.check_channels(it, report));
        match schedules.first() {
            Some(schedule) if self.setting.is_sel4() => self.domains(schedule),
            _ => return Vec::from_iter(schedules.iter().map(|it| self.timetable(it, report))),
        }
        Vec::new()
    }

    fn timetable(&self, schedule: &Schedule, report: &mut Diagnostics) -> Timetable {
        let (tenants, core) = (schedule.tenants(), schedule.cpu.value);
        let number = |tenant: &Tenant| tenants.iter().position(|it| it == tenant);
        let background = schedule.background.map(|it| Tenant::Partition(it.value));
        let mut tenancies = Vec::from_iter(tenants.iter().map(|tenant| {
            self.tenancy(tenant, background.as_ref().is_some_and(|it| it != tenant))
        }));
        for pd in self.system.all_pds() {
            match number(&self.tenant_for(pd)) {
                Some(own @ 1..) => tenancies[own].pds.push(pd.name.clone()),
                _ if pd.cpu as usize == core && schedule.share_of(&Tenant::Nobody) == 0 => {
                    let message = format!("Septum's `{}` has no time on core {core}", pd.name);
                    (report.error(schedule.period.span, message)).help("leave some idle time");
                }
                _ => {}
            }
        }
        let turns = schedule.windows.iter().map(|window| Turn {
            end: window.time.end as u32,
            tenancy: number(&window.tenant.value).unwrap_or(0),
            listener: match &window.tenant.value {
                Tenant::Nobody => None,
                Tenant::Pd(name) => window.notice.map(|id| (name.clone(), id.value as u8)),
                &Tenant::Partition(index) => self.listener(index, core, window.time.start),
            },
        });
        Timetable {
            core: core as u32,
            tenancies,
            turns: turns.collect(),
            background: background.as_ref().and_then(number).unwrap_or(0),
            flushes: schedule.flush.is_some(),
        }
    }

    fn tenancy(&self, tenant: &Tenant, lends: bool) -> Tenancy {
        let &Tenant::Partition(index) = tenant else {
            return Tenancy {
                lends,
                ..Tenancy::default()
            };
        };
        let partition = &self.model.partitions[index];
        // What its other cores leave for a vCPU would not end the loan.
        let lends = lends && partition.cpus.value.len() == 1;
        Tenancy {
            pds: Vec::new(),
            lends,
            // The bit that traps a sleep is then the firmware's, or would bear on the guest's VMs.
            lends_sleep: lends
                && partition.firmware.is_none()
                && !self.model.board.lets_guests_run_vms(),
            tag: index as u8 + 1,
        }
    }

    /// A partition's broker, if this is its core, and the file marks a window of its that starts then.
    fn listener(&self, index: usize, core: usize, start: u64) -> Option<(String, u8)> {
        let mut windows = self.model.schedules.iter().flat_map(|it| &it.windows);
        let is_marked = windows.any(|it| {
            it.tenant.value == Tenant::Partition(index)
                && it.time.start == start
                && it.notice.is_some()
        });
        let channel = *self.window_channels.get(&index)?;
        (is_marked && self.model.partitions[index].cpus.value[0] == core)
            .then(|| (self.roles.broker(index).into(), channel))
    }

    /// Reports an `id` that its PD has for something else.
    fn check_channels(&self, schedule: &Schedule, report: &mut Diagnostics) {
        for pd in self.system.all_pds() {
            let ends = self.system.ends_of(pd).map(|(own, _)| (own.id, own.span));
            let taken = Vec::from_iter(ends.chain(pd.irqs.iter().map(|it| (it.id, it.span))));
            let windows = schedule.windows.iter();
            let own = windows.filter(|it| it.tenant.value == Tenant::Pd(pd.name.clone()));
            for id in own.filter_map(|it| it.notice) {
                if let Some(&(_, other)) = taken.iter().find(|it| it.0 == id.value) {
                    let message = format!("`{}` already has a channel {}", pd.name, id.value);
                    report.error(id.span, message).also(other, "it is here");
                }
            }
        }
    }

    /// Reports each schedule whose promises the kernel cannot keep.
    pub fn check_schedules(&self, report: &mut Diagnostics) {
        let Some((schedule, place)) = self
            .model
            .schedules
            .first()
            .zip(self.setting.lacks_extensions())
        else {
            return;
        };
        if let Some((span, what, help)) = self.beyond_domains(schedule) {
            (report.error(
                span,
                format!("a <schedule> {what} is not supported {place}"),
            ))
            .help(help)
            .help("the embedded kernel has it, without `--portable`");
        }
    }

    /// The first thing in the system that seL4's domain scheduler cannot keep in its windows.
    fn beyond_domains(&self, schedule: &Schedule) -> Option<(Span, &str, &str)> {
        let (model, here) = (self.model, Some(schedule.cpu.span));
        let pds = model.plain.all_pds();
        let irq = pds.iter().flat_map(|pd| &pd.irqs).next();
        let is_alone = schedule.cpu.value == 0 && model.plain.cores_needed() == 1;
        let limits = [
            (
                here.filter(|_| model.has_health()),
                "beside a partition or a <device>",
                "a vCPU does not inherit its parent's domain, so a guest would leave its windows",
            ),
            (
                here.filter(|_| !is_alone || model.schedules.len() > 1),
                "on any core but 0, or beside another core,",
                "seL4's domain scheduler runs on one core",
            ),
            (
                irq.and_then(|it| it.span.or(here)),
                "with an <irq>",
                "seL4 takes an interrupt in whichever window it comes",
            ),
            (
                schedule.background.map(|it| it.span).or(schedule.flush),
                "with `background` or `flush`",
                "seL4's domains have no such option",
            ),
            (
                schedule.windows.iter().find_map(|it| Some(it.notice?.span)),
                "with an `id`",
                "seL4 tells nobody of a domain's turn",
            ),
            (
                here.filter(|_| schedule.tenants().len() > SEL4_DOMAINS),
                "for so many PDs",
                "the SDK's kernels have 16 domains, and one is for the idle time",
            ),
        ];
        (limits.into_iter()).find_map(|(span, what, help)| Some((span?, what, help)))
    }

    fn domains(&mut self, schedule: &Schedule) {
        let tenants = schedule.tenants();
        let name = |tenant: &Tenant| {
            let number = tenants.iter().position(|it| it == tenant);
            format!("window{}", number.unwrap_or(0))
        };
        let turns = schedule.windows.iter().map(|window| {
            let length = window.time.end - window.time.start;
            Some((name(&window.tenant.value), format!("{length} us")))
        });
        self.system.domains = Some(Domains {
            domains: (0..)
                .zip(&tenants)
                .map(|(id, it)| (name(it), Some(id)))
                .collect(),
            schedule: turns.collect(),
            span: Some(schedule.cpu.span),
            ..Domains::default()
        });
        let mut waiting = Vec::from_iter(&mut self.system.pds);
        while let Some(pd) = waiting.pop() {
            pd.domain = self.model.tenant_for(pd).as_ref().map(name);
            waiting.extend(&mut pd.children);
        }
    }
}

//! Who may have windows on which core, and what cannot go with a schedule.

use septum_board::pci::MsiKind;
use septum_microkit::Pd;
use septum_protocols::schedule::MAX_DOMAINS;
use septum_source::Diagnostics;

use crate::elements::partition::Partition;
use crate::elements::schedule::{Schedule, Tenant, duration};
use crate::model::Model;

impl Model {
    /// The schedule of a core, if it has one.
    pub fn schedule_of(&self, core: usize) -> Option<&Schedule> {
        self.schedules.iter().find(|it| it.cpu.value == core)
    }

    /// That of a partition's first core. It has the same windows on any others.
    pub fn windows_of(&self, index: usize) -> Option<&Schedule> {
        self.schedule_of(*self.partitions[index].cpus.value.first()?)
    }

    /// Whether an interrupt marks the start of any of a partition's windows.
    pub fn hears_of_windows(&self, index: usize) -> bool {
        let mut windows = self.schedules.iter().flat_map(|it| &it.windows);
        windows.any(|it| it.tenant.value == Tenant::Partition(index) && it.notice.is_some())
    }

    /// In whose windows a plain PD runs, if its core has a schedule: its own, or its nearest ancestor's.
    pub fn tenant_for(&self, pd: &Pd) -> Option<Tenant> {
        let (tenants, all) = (
            self.schedule_of(pd.cpu as usize)?.tenants(),
            self.plain.all_pds(),
        );
        let parent = |child: &&Pd| {
            let is_parent = |it: &&Pd| it.children.iter().any(|it| it.name == child.name);
            all.iter().copied().find(is_parent)
        };
        // Two PDs of one name could make each its own ancestor. That is reported later.
        let family = std::iter::successors(Some(pd), parent).take(all.len());
        let mut family = family.map(|it| Tenant::Pd(it.name.clone()));
        Some((family.find(|it| tenants.contains(it))).unwrap_or(Tenant::Nobody))
    }

    /// As a map names a tenant.
    pub fn tenant_name<'a>(&'a self, tenant: &'a Tenant) -> Option<&'a str> {
        match tenant {
            Tenant::Nobody => None,
            Tenant::Partition(index) => Some(&self.partitions[*index].name.value),
            Tenant::Pd(name) => Some(name),
        }
    }
}

pub fn check(model: &Model, report: &mut Diagnostics) {
    for schedule in &model.schedules {
        let first = model.schedule_of(schedule.cpu.value).unwrap_or(schedule);
        if first.cpu.span != schedule.cpu.span {
            let message = format!("core {} has two schedules", schedule.cpu.value);
            (report.error(schedule.cpu.span, message)).also(first.cpu.span, "the first is here");
            return;
        }
        check_board(model, schedule, report);
        check_tenants(model, schedule, report);
        check_pds(model, schedule, report);
    }
    for (index, partition) in model.partitions.iter().enumerate() {
        let mut cores = partition.cpus.value.iter();
        if let Some(schedule) = cores.find_map(|&core| model.schedule_of(core)) {
            check_windows(model, index, schedule, report);
            check_features(model, index, schedule, report);
        }
    }
}

fn check_board(model: &Model, schedule: &Schedule, report: &mut Diagnostics) {
    let board = &model.board;
    if board.interrupt_controller.aplic().is_some() {
        let message = format!("<schedule> is not supported on `{}`", board.name);
        (report.error(schedule.cpu.span, message))
            .help("a hart has one IMSIC file for S-mode, and nothing holds its messages back");
    }
    if let Some(span) = schedule.flush.filter(|_| !board.can_flush_cores()) {
        let message = format!("`flush` is not supported on {}", board.family());
        (report.error(span, message)).help("no instruction there empties a hart's caches");
    }
    if let Some(domains) = &model.plain.domains {
        (report.error(domains.span, "<domains> cannot stand beside a <schedule>"))
            .also(schedule.cpu.span, "that is here");
    }
}

fn check_tenants(model: &Model, schedule: &Schedule, report: &mut Diagnostics) {
    let core = schedule.cpu.value;
    let background = schedule.background.map(|it| it.map(Tenant::Partition));
    let tenants = schedule.windows.iter().map(|it| &it.tenant);
    for tenant in tenants.chain(&background) {
        let (is_here, place) = match &tenant.value {
            Tenant::Nobody => continue,
            Tenant::Partition(index) => {
                let cpus = &model.partitions[*index].cpus;
                (cpus.value.contains(&core), Some(cpus.span))
            }
            Tenant::Pd(name) => {
                let pd = model
                    .plain
                    .all_pds()
                    .into_iter()
                    .find(|it| it.name == *name);
                let is_here = pd.is_some_and(|pd| pd.cpu as usize == core);
                (is_here, pd.and_then(|pd| pd.span))
            }
        };
        if !is_here {
            let name = model.tenant_name(&tenant.value).unwrap_or_default();
            (report.error(tenant.span, format!("`{name}` does not run on core {core}")))
                .also(place, "its cores are here");
        }
    }
    if schedule.tenants().len() > MAX_DOMAINS {
        let message = format!(
            "at most {} partitions and PDs share a core",
            MAX_DOMAINS - 1
        );
        report.error(schedule.cpu.span, message);
    }
    if let Some(background) = schedule.background {
        let partition = &model.partitions[background.value];
        if partition.cpus.value.len() > 1 {
            (report.error(background.span, "a `background` has only one core"))
                .help("its cores would not be free at the same times");
        } else if partition.confidential().next().is_some() {
            let message = "a `background` cannot have a `confidential` device";
            report.error(background.span, message);
        }
    }
}

fn check_pds(model: &Model, schedule: &Schedule, report: &mut Diagnostics) {
    let core = schedule.cpu.value as u32;
    for pd in model.plain.all_pds() {
        let mut vcpus = pd.vcpus().iter().map(|vcpu| vcpu.cpu.unwrap_or(pd.cpu));
        if let Some(vm) = &pd.vm
            && (pd.cpu == core || vcpus.any(|it| it == core))
        {
            let message = "a <virtual_machine> cannot be on a core with a <schedule>";
            (report.error(vm.span, message)).help("make it a <partition>");
        }
        let is_idler = pd.cpu == core && model.tenant_for(pd) == Some(Tenant::Nobody);
        if is_idler && schedule.share_of(&Tenant::Nobody) == 0 {
            let name = &pd.name;
            (report.error(pd.span, format!("`{name}` could never run on core {core}")))
                .also(schedule.period.span, "the windows fill this period")
                .help(format!("add a <window pd=\"{name}\">, or leave idle time"));
        }
    }
}

/// A partition needs time, and the same time on each of its cores.
fn check_windows(model: &Model, index: usize, first: &Schedule, report: &mut Diagnostics) {
    let (partition, tenant) = (&model.partitions[index], Tenant::Partition(index));
    let (name, cpus) = (&partition.name.value, &partition.cpus);
    if !first.tenants().contains(&tenant) {
        let message = format!("`{name}` has no window on core {}", first.cpu.value);
        (report.error(cpus.span, message)).also(first.cpu.span, "its schedule is here");
        return;
    }
    let times = |it: &Schedule| (it.period.value, it.times_of(&tenant));
    let differs = |&&core: &&usize| model.schedule_of(core).map(times) != Some(times(first));
    if let Some(&other) = cpus.value.iter().find(differs) {
        let core = first.cpu.value;
        let message = format!("the schedules of cores {core} and {other} disagree on `{name}`");
        let place = model.schedule_of(other).map(|it| it.cpu.span);
        (report.error(cpus.span, message))
            .also(first.cpu.span, "one is here")
            .also(place, "the other is here")
            .help("each of its cores needs a schedule, with the same period and windows for it")
            .help("a <window> that names nobody puts a gap before the next");
    }
    if let Some(watchdog) = partition.watchdog {
        let why = match first.longest_wait(&tenant) {
            Some(wait) if u128::from(wait) < watchdog.value.as_micros() => return,
            Some(wait) => format!("it waits {} between two", duration(wait)),
            None => "it has none, and only runs in time that others leave".into(),
        };
        let message = format!("the watchdog of `{name}` must expire outside its windows");
        (report.warning(watchdog.span, message))
            .also(first.period.span, "its schedule is here")
            .help(why);
    }
}

fn check_features(model: &Model, index: usize, schedule: &Schedule, report: &mut Diagnostics) {
    let partition = &model.partitions[index];
    let has_its = model.msi().is_some_and(|msi| msi.kind == MsiKind::Its);
    let is_injected = model.board.injects_interrupts();
    let is_shared = |other: &Partition| {
        !std::ptr::eq(other, partition) && other.cpus.value.contains(&schedule.cpu.value)
    };
    let wishes = [
        (
            model.is_direct(index).then_some(partition.cpus.span),
            "`delivery=\"direct\"`",
            "the guest would get the interrupt that ends its window; use `fast`",
        ),
        (
            (partition.attachable().find_map(|it| it.attachable)).filter(|_| is_injected),
            "`attachable`",
            "the lines that wait for a window are fixed when the image is built",
        ),
        (
            (partition.senders().next().map(|_| partition.name.span)).filter(|_| has_its),
            "`msi` through an ITS",
            "the distributor cannot hold an LPI back; use the device's wired line",
        ),
        (
            (partition.cache_ways.as_ref().map(|it| it.span))
                .filter(|_| model.partitions.iter().any(is_shared)),
            "`cache_ways`",
            "a hart has one way mask, which all its partitions would share",
        ),
    ];
    for (span, wish, help) in wishes {
        if let Some(span) = span {
            let message = format!("{wish} is not supported on a core with a <schedule>");
            (report.error(span, message))
                .also(schedule.cpu.span, "that is here")
                .help(help);
        }
    }
}

//! The cores whose time is divided into windows.

use septum_model::Tenant;
use serde::Serialize;

use crate::survey::Survey;

/// One core's. Times are in microseconds.
#[derive(Serialize)]
pub struct Schedule {
    pub cpu: usize,
    pub period: u64,
    pub background: Option<String>,
    pub flush: bool,
    pub windows: Vec<Window>,
    pub tenants: Vec<Share>,
}

#[derive(Serialize)]
pub struct Window {
    /// None has the idle time.
    pub tenant: Option<String>,
    pub start: u64,
    pub duration: u64,
}

#[derive(Serialize)]
pub struct Share {
    pub name: Option<String>,
    /// Its time in each period.
    pub time: u64,
    /// The longest that an interrupt of its waits for a window. A background may have none.
    pub worst_wait: Option<u64>,
    /// The core's PDs that run in that time.
    pub pds: Vec<String>,
}

impl Survey<'_> {
    pub fn schedules(&self) -> Vec<Schedule> {
        let all = self.planned.model.schedules.iter();
        all.map(|it| self.schedule(it)).collect()
    }

    /// In whose time a PD runs, if its core has a schedule.
    pub fn tenant_for(&self, pd: &septum_microkit::Pd) -> Option<Tenant> {
        let model = &self.planned.model;
        let mut tables = self.planned.plan.additions.timetables.iter();
        let Some(table) = tables.find(|it| it.core == pd.cpu) else {
            return model.tenant_for(pd);
        };
        let mut tenants = model.schedule_of(pd.cpu as usize)?.tenants().into_iter();
        tenants.nth(table.tenancy_of(&pd.name))
    }

    fn schedule(&self, schedule: &septum_model::Schedule) -> Schedule {
        let (model, cpu) = (&self.planned.model, schedule.cpu.value);
        let name = |tenant: &Tenant| model.tenant_name(tenant).map(String::from);
        let windows = schedule.windows.iter().map(|it| Window {
            tenant: name(&it.tenant.value),
            start: it.time.start,
            duration: it.time.end - it.time.start,
        });
        let share = |tenant: &Tenant| {
            let here = self.pds.iter().filter(|pd| pd.cpu as usize == cpu);
            let own = here.filter(|pd| self.tenant_for(pd).as_ref() == Some(tenant));
            Share {
                name: name(tenant),
                time: schedule.share_of(tenant),
                worst_wait: schedule.longest_wait(tenant),
                pds: own.map(|pd| pd.name.clone()).collect(),
            }
        };
        let mut tenants = Vec::from_iter(schedule.tenants().iter().map(share));
        tenants.rotate_left(1);
        tenants.retain(|it| it.name.is_some() || it.time != 0);
        Schedule {
            cpu,
            period: schedule.period.value,
            background: (schedule.background).and_then(|it| name(&Tenant::Partition(it.value))),
            flush: schedule.flush.is_some(),
            windows: windows.collect(),
            tenants,
        }
    }
}

//! `<schedule>`: a core's period, divided into windows. Times are in microseconds.

use std::ops::Range;

use septum_board::Board;
use septum_microkit::System;
use septum_protocols::schedule::{MARGIN, MAX_WINDOWS};
use septum_source::kind::{FLAG, NUMBER, TEXT, TIME};
use septum_source::{Child, Diagnostics, Element, Field, Shape, Span, Spanned, value};

use super::channel::channel;
use super::names::NAME;
use super::partition::{self, Partition};
use super::shared_memory::look_up;

/// A switch, the kernel's margin at the end, and a little time to run.
const SHORTEST: u64 = 2 * MARGIN;
/// Health takes a VMM that has not run for two seconds to have stalled.
const LONGEST: u64 = 1_000_000;

pub static SCHEDULE: Shape = Shape {
    name: "Timetable",
    about: "Divides a core's time into windows, which repeat.",
    attributes: &[
        Field::required("cpu", NUMBER).about("The core."),
        Field::required("period", TIME).about("What its windows leave of this is idle."),
        Field::optional("background", NAME).about("The partition that gets all unused time."),
        Field::optional("flush", FLAG)
            .about("Each switch empties the core's own caches and predictors."),
    ],
    children: &[Child::new("window", &WINDOW)],
    ..Shape::EMPTY
};

static WINDOW: Shape = Shape {
    name: "Window",
    about: "A time in which the core works for one partition or PD, or is idle.",
    attributes: &[
        Field::optional("partition", NAME).about("Whose it is."),
        Field::optional("pd", TEXT).about("Whose it is, with that PD's children."),
        Field::required("duration", TIME).about("Its length."),
        Field::optional("notify", FLAG).about("An interrupt tells the partition of its start."),
        Field::optional("id", NUMBER)
            .about("The channel on which the PD is notified of its start."),
    ],
    ..Shape::EMPTY
};

/// A `<schedule>`.
pub struct Schedule {
    /// The core.
    pub cpu: Spanned<usize>,
    /// The length of its cycle.
    pub period: Spanned<u64>,
    /// They fill the period: what the file leaves over is a last one, which is nobody's.
    pub windows: Vec<Window>,
    /// The partition that gets the time which others leave unused.
    pub background: Option<Spanned<usize>>,
    /// Where the file asks that each switch empty the core's caches, if it does.
    pub flush: Option<Span>,
}

/// A `<window>`.
pub struct Window {
    /// Whose it is.
    pub tenant: Spanned<Tenant>,
    /// When in the period.
    pub time: Range<u64>,
    /// If its tenant hears of its start: a PD's channel, or 0.
    pub notice: Option<Spanned<u64>>,
}

/// Whose a window is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tenant {
    /// Only the core's PDs that have no window run then.
    Nobody,
    /// The partition with this index.
    Partition(usize),
    /// The plain PD of this name.
    Pd(String),
}

impl Schedule {
    /// Everyone that has time here, each once. [`Tenant::Nobody`] comes first, with or without any.
    pub fn tenants(&self) -> Vec<Tenant> {
        let mut all = vec![Tenant::Nobody];
        let named = self
            .windows
            .iter()
            .map(|window| window.tenant.value.clone());
        for tenant in named.chain(self.background.map(|it| Tenant::Partition(it.value))) {
            if !all.contains(&tenant) {
                all.push(tenant);
            }
        }
        all
    }

    /// When a tenant has the core. Windows that touch are one.
    pub fn times_of(&self, tenant: &Tenant) -> Vec<Range<u64>> {
        let runs = (self.windows).chunk_by(|a, b| a.tenant.value == b.tenant.value);
        let own = runs.filter(|run| run[0].tenant.value == *tenant);
        (own.map(|run| run[0].time.start..run[run.len() - 1].time.end)).collect()
    }

    /// How much of each period that is.
    pub fn share_of(&self, tenant: &Tenant) -> u64 {
        let times = self.times_of(tenant).into_iter();
        times.map(|time| time.end - time.start).sum()
    }

    /// The longest time from the end of one of its windows to the start of the next, if it has any.
    pub fn longest_wait(&self, tenant: &Tenant) -> Option<u64> {
        let times = self.times_of(tenant);
        let again = times.first()?.start + self.period.value;
        let starts = times.iter().skip(1).map(|time| time.start).chain([again]);
        let waits = times.iter().zip(starts);
        waits.map(|(time, next)| next - time.end).max()
    }
}

/// As a message or a map shows a time.
pub fn duration(microseconds: u64) -> String {
    format!("{:?}", std::time::Duration::from_micros(microseconds)).replace('µ', "u")
}

fn microseconds(text: &str) -> Result<u64, String> {
    let time = value::time(text)?;
    match u64::try_from(time.as_micros()) {
        _ if time.subsec_nanos() % 1000 != 0 => Err("it must be whole microseconds".into()),
        Ok(..SHORTEST) => Err(format!(
            "it is shorter than a switch between windows; the least is {SHORTEST}us"
        )),
        Ok(time @ ..=LONGEST) => Ok(time),
        _ => Err(format!("the most is {}", duration(LONGEST))),
    }
}

/// `None` if any of it is in error.
pub fn read(
    element: Element,
    board: &Board,
    (partitions, plain): (&[Partition], &System),
    report: &mut Diagnostics,
) -> Option<Schedule> {
    element.check_attributes(report);
    let one_core = |text: &str| partition::cpus(&value::number(text)?.to_string(), board);
    let cpu = element.get("cpu", one_core, report);
    let period = element.get("period", microseconds, report);
    let flush = element.get("flush", value::boolean, report);
    let names = Vec::from_iter(partitions.iter().map(|it| it.name.value.as_str()));
    let background =
        (element.attribute("background")).map(|it| it.parse(|text| position(text, &names), report));

    let children = element.children(report);
    if children.is_empty() || children.len() > MAX_WINDOWS {
        let message = format!("a <schedule> has from 1 to {MAX_WINDOWS} of <window>");
        report.error(element.span(), message);
        return None;
    }
    let mut end = 0;
    let windows = (children.iter()).map(|&it| window(it, &mut end, (&names, plain), report));
    let windows = Vec::from_iter(windows);
    let (period, mut windows) = (period?, windows.into_iter().collect::<Option<Vec<_>>>()?);
    if let Some(late) = windows.iter().position(|it| it.time.end > period.value) {
        let (all, most) = (duration(end), duration(period.value));
        let message = format!("the windows take {all}, and overflow their period of {most}");
        (report.error(children[late].span(), message)).also(period.span, "the period is here");
        return None;
    }
    match period.value - end {
        0 => {}
        rest @ ..SHORTEST => {
            let message = format!("the windows leave {rest}us, which is shorter than a switch");
            (report.error(period.span, message)).help("add that to a window");
        }
        _ => windows.push(Window {
            tenant: period.map(|_| Tenant::Nobody),
            time: end..period.value,
            notice: None,
        }),
    }
    Some(Schedule {
        cpu: cpu?.map(|cores| cores[0]),
        period,
        windows,
        background: background.map_or(Some(None), |it| it.map(Some))?,
        flush: flush.and_then(|it| it.value.then_some(it.span)),
    })
}

fn position(name: &str, partitions: &[&str]) -> Result<usize, String> {
    let choices = Vec::from_iter(partitions.iter().copied().zip(0..));
    value::choice(&choices)(name)
}

/// Reads the window that starts at `end`, and moves that on.
fn window(
    element: Element,
    end: &mut u64,
    (partitions, plain): (&[&str], &System),
    report: &mut Diagnostics,
) -> Option<Window> {
    element.children(report);
    let length = element.get("duration", microseconds, report);
    let (tenant, notice) = if element.attribute("partition").is_some() {
        element.check_attributes_without(&["pd", "id"], report);
        let notify = element.get("notify", value::boolean, report);
        let index = look_up(element, "partition", partitions, report);
        let notice = notify.filter(|it| it.value).map(|it| it.map(|_| 0));
        (index?.map(Tenant::Partition), notice)
    } else if element.attribute("pd").is_some() {
        element.check_attributes_without(&["partition", "notify"], report);
        let notice = element.get("id", channel, report);
        let names = Vec::from_iter(plain.all_pds().into_iter().map(|pd| pd.name.as_str()));
        let index = look_up(element, "pd", &names, report);
        (index?.map(|at| Tenant::Pd(names[at].into())), notice)
    } else {
        element.check_attributes_without(&["notify", "id"], report);
        (length?.map(|_| Tenant::Nobody), None)
    };
    let time = *end..*end + length?.value;
    *end = time.end;
    Some(Window {
        tenant,
        time,
        notice,
    })
}

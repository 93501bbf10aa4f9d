//! The Trace Event Format, which Perfetto opens. A partition is a process, and a vCPU a thread.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use septum_compile::Planned;
use septum_model::Tenant;
use serde::Serialize;

use super::events::{Event, Trace, What, line_name};

/// The thread for what concerns the whole partition. vCPUs follow it, and then the lines.
const BROKER: u64 = 0;
const WINDOWS: u64 = 999;
const FIRST_LINE: u64 = 1000;
/// Threads' numbers are unique in the whole file.
const THREADS: u64 = 100_000;
/// The most windows that are drawn for a partition: the last ones.
const MOST_WINDOWS: usize = 50_000;

/// One of the file's entries. Each phase, `ph`, has only some of the keys.
#[derive(Default, Serialize)]
struct Entry<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Arguments>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cat: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    name: &'a str,
    ph: &'a str,
    pid: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    s: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tid: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ts: Option<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Arguments {
    Name(String),
    Detail(String),
}

/// Where an event is drawn.
#[derive(Clone, Copy)]
enum Track {
    Broker,
    Vcpu(u64),
    Line(u64),
    /// A line that each vCPU has its own of, since their slices may overlap.
    PrivateLine {
        line: u64,
        vcpu: u64,
    },
}

impl Track {
    fn thread(self) -> u64 {
        match self {
            Self::Broker => BROKER,
            Self::Vcpu(vcpu) => 1 + vcpu,
            Self::Line(line) => FIRST_LINE + line % 1024,
            Self::PrivateLine { line, vcpu } => FIRST_LINE + 1024 + 32 * vcpu + line,
        }
    }

    fn name(self, planned: &Planned, partition: usize) -> String {
        match self {
            Self::Broker => "broker".into(),
            Self::Vcpu(vcpu) => format!("vCPU {vcpu}"),
            Self::Line(line) => line_name(planned, partition, line),
            Self::PrivateLine { line, vcpu } => {
                format!("{}, vCPU {vcpu}", line_name(planned, partition, line))
            }
        }
    }
}

pub fn render(planned: &Planned, trace: &Trace) -> Result<String> {
    let naming = |what, name, pid, tid| Entry {
        ph: "M",
        name: what,
        args: Some(Arguments::Name(name)),
        pid,
        tid,
        ..Entry::default()
    };
    let mut entries = Vec::new();
    let mut add = |entry: Entry| serde_json::to_string(&entry).map(|text| entries.push(text));
    for (pid, partition) in (1..).zip(&planned.model.partitions) {
        add(naming(
            "process_name",
            partition.name.value.clone(),
            pid,
            None,
        ))?;
    }
    let mut named = HashSet::new();
    for event in &trace.events {
        let (track, entry) = describe(planned, event);
        let pid = event.partition as u64 + 1;
        let tid = Some(pid * THREADS + track.thread());
        if named.insert(tid) {
            add(naming(
                "thread_name",
                track.name(planned, event.partition),
                pid,
                tid,
            ))?;
        }
        add(Entry { pid, tid, ..entry })?;
    }
    for (pid, index) in (1..).zip(0..planned.model.partitions.len()) {
        let tid = Some(pid * THREADS + WINDOWS);
        for (at, time) in windows(planned, trace, index).into_iter().enumerate() {
            if at == 0 {
                add(naming("thread_name", "windows".into(), pid, tid))?;
            }
            add(Entry {
                ph: "X",
                cat: Some("window"),
                name: "window",
                ts: Some(time.start as f64),
                dur: Some((time.end - time.start) as f64),
                pid,
                tid,
                ..Entry::default()
            })?;
        }
    }
    let entries = entries.join(",\n");
    Ok(format!(
        "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{entries}\n]}}\n"
    ))
}

/// A partition's windows from the first event to the last, in microseconds. They follow from the time.
fn windows(planned: &Planned, trace: &Trace, index: usize) -> Vec<Range<u64>> {
    let ends = trace.events.first().zip(trace.events.last());
    let Some((schedule, (first, last))) = planned.model.windows_of(index).zip(ends) else {
        return Vec::new();
    };
    let (times, period) = (
        schedule.times_of(&Tenant::Partition(index)),
        schedule.period.value,
    );
    let periods = first.time / 1000 / period..=last.time / 1000 / period;
    let starts = periods.rev().map(|number| number * period);
    let all = starts.flat_map(|at| times.iter().rev().map(move |it| at + it.start..at + it.end));
    let mut all = Vec::from_iter(all.take(MOST_WINDOWS));
    all.reverse();
    all
}

fn describe(planned: &Planned, event: &Event) -> (Track, Entry<'static>) {
    let microseconds = |nanoseconds: u64| Some(nanoseconds as f64 / 1000.0);
    let instant = |category, name| Entry {
        ph: "i",
        s: Some("t"),
        cat: Some(category),
        name,
        ts: microseconds(event.time),
        ..Entry::default()
    };
    let vcpu = event.vcpu as u64 % 256;
    let track = |line| match planned.model.board.is_private_line(line) {
        true => Track::PrivateLine { line, vcpu },
        false => Track::Line(line),
    };
    match event.what {
        What::Interrupt(line) => (track(line), instant("interrupt", "interrupt")),
        What::Injection {
            line,
            latency: None,
        } => (track(line), instant("injection", "injection")),
        What::Injection {
            line,
            latency: Some(latency),
        } => {
            let slice = Entry {
                ph: "X",
                cat: Some("injection"),
                name: "until injection",
                ts: microseconds(event.time - latency),
                dur: microseconds(latency),
                ..Entry::default()
            };
            (track(line), slice)
        }
        What::Exit(kind, detail) => {
            let args = Some(Arguments::Detail(format!("{detail:#x}")));
            (
                Track::Vcpu(vcpu),
                Entry {
                    args,
                    ..instant("exit", kind)
                },
            )
        }
        What::Refusal(why) => (Track::Broker, instant("refusal", why)),
        What::Start { again: false } => (Track::Broker, instant("life", "start")),
        What::Start { again: true } => (Track::Broker, instant("life", "restart")),
        What::Stop(why) => (Track::Broker, instant("life", why)),
    }
}

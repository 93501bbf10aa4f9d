//! The commands that only look.

use septum_linux::tree::Memory;
use septum_management::Phase;
use septum_management::answers::{Standing, Status};

use crate::error::Error;
use crate::managed::{KIND, Managed};
use crate::output::{Commas, Output, Quoted};

fn word(phase: Phase) -> &'static str {
    match phase {
        Phase::Starting => "starting",
        Phase::Running => "running",
        Phase::Stopping => "stopping",
        Phase::Stopped => "stopped",
        Phase::Ended => "ended",
        Phase::Retired => "retired",
    }
}

pub fn list(out: &mut Output) {
    let (mut partitions, is_json) = (Commas::default(), out.is_json);
    write!(out, "{}", if is_json { "[" } else { "" });
    Memory::find_kind(KIND, |it| {
        let (may, mut commas) = (it.property("may")?, Commas::default());
        let rights = str::from_utf8(&may).ok()?.split_terminator('\0');
        if is_json {
            write!(
                out,
                r#"{}{{"partition":{},"may":["#,
                partitions.next(),
                Quoted(&it.name)
            );
            rights.for_each(|right| write!(out, "{}{}", commas.next(), Quoted(right)));
            write!(out, "]}}");
        } else {
            write!(out, "{}: ", it.name);
            rights.for_each(|right| write!(out, "{}{right}", commas.next()));
            writeln!(out);
        }
        None::<()>
    });
    write!(out, "{}", if is_json { "]\n" } else { "" });
}

/// Prints a line, or the start of an object.
fn begin(name: &str, standing: Standing, out: &mut Output) {
    let Standing {
        starts,
        version,
        good_version,
        ..
    } = standing;
    let (state, is_on_trial) = (word(standing.phase()), standing.is_on_trial());
    if out.is_json {
        write!(
            out,
            r#"{{"partition":{},"state":"{state}","starts":{starts},"#,
            Quoted(name)
        );
        write!(
            out,
            r#""version":{version},"on_trial":{is_on_trial},"good_version":{good_version}"#
        );
    } else {
        let trial = if is_on_trial { " on trial" } else { "" };
        writeln!(
            out,
            "{name}: {state}, version {version}{trial}, starts {starts}"
        );
    }
}

pub fn standing(name: &str, standing: Standing, out: &mut Output) {
    begin(name, standing, out);
    if out.is_json {
        writeln!(out, "}}");
    }
}

pub fn status(managed: &mut Managed, out: &mut Output) -> Result<(), Error> {
    let mut report = heapless::Vec::<u8, 4096>::new();
    let status = managed.calls(|it| it.status(|piece| _ = report.extend_from_slice(piece)))?;
    let Status {
        changes,
        faults,
        fault_time,
        fault_version,
        dumps,
        recorded,
        delivered,
        refused,
        ..
    } = status;
    let lines = str::from_utf8(&report).unwrap_or_default().lines();
    let mut lines = lines.map(|line| line.split_once(": ").map_or(line, |(_, rest)| rest));
    let fault = lines.next().map(|line| line.trim_start_matches("fault: "));
    let (seconds, rest) = (fault_time / 1_000, fault_time % 1_000);
    begin(managed.name(), status.standing, out);
    if !out.is_json {
        writeln!(out, "faults {faults}, dumps {dumps}, changes {changes}");
        writeln!(
            out,
            "recorded {recorded}, delivered {delivered}, refused {refused}"
        );
        if let Some(fault) = fault {
            writeln!(
                out,
                "last fault, of version {fault_version} at {seconds}.{rest:03} s: {fault}"
            );
        }
        lines.for_each(|line| writeln!(out, "{line}"));
        return Ok(());
    }
    write!(
        out,
        r#","faults":{faults},"dumps":{dumps},"changes":{changes},"#
    );
    write!(
        out,
        r#""counts":{{"recorded":{recorded},"delivered":{delivered},"refused":{refused}}},"#
    );
    let Some(fault) = fault.map(Quoted) else {
        writeln!(out, r#""last_fault":null}}"#);
        return Ok(());
    };
    write!(
        out,
        r#""last_fault":{{"time":{seconds}.{rest:03},"version":{fault_version},"#
    );
    write!(out, r#""report":{fault},"registers":{{"#);
    let mut commas = Commas::default();
    for (name, value) in lines
        .flat_map(str::split_whitespace)
        .filter_map(|it| it.split_once('='))
    {
        write!(out, "{}{}:{}", commas.next(), Quoted(name), Quoted(value));
    }
    writeln!(out, "}}}}}}");
    Ok(())
}

pub fn log(managed: &mut Managed, out: &mut Output) -> Result<(), Error> {
    let (mut line, mut commas, is_json) = (
        heapless::String::<512>::new(),
        Commas::default(),
        out.is_json,
    );
    let mut take = |&byte: &u8| {
        if byte != b'\n' {
            let _ = line.push(byte.into());
            return;
        }
        match line.split_once(' ').filter(|_| is_json) {
            Some((time, rest)) => {
                let start = if commas.next().is_empty() { '[' } else { ',' };
                write!(out, r#"{start}{{"time":{time},"text":{}}}"#, Quoted(rest));
            }
            None => writeln!(out, "{line}"),
        }
        line.clear();
    };
    managed.calls(|it| it.log(0, |piece| piece.iter().for_each(&mut take)))?;
    if is_json {
        writeln!(out, "{}]", if commas.next().is_empty() { "[" } else { "" });
    }
    Ok(())
}

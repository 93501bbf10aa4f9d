//! The trial of a real board: an image that needs no QEMU, and the tables from its log.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use septum_compile::loader;
use septum_host::{Size, files};

use super::rig::Rig;
use super::table::{Figures, Table};

pub const NAME: &str = "trial";
pub const TITLE: &str =
    "cycles, as the median and (_max) the worst of 51; and what a rival got through";

/// The rows that count a breach of isolation.
const BREACHES: [&str; 4] = [
    "foreign_stores_made",
    "own_stores_refused",
    "words_changed",
    "stray_interrupts",
];
/// The upper half of a guest's RAM.
const LARGEST_SWEEP: u64 = 8 << 20;
const LARGEST_LOG: u64 = 64 << 20;

/// Writes the image, with a meter for each of `columns`, or for the usual deliveries that fit.
pub fn write(rig: &Rig, columns: &[String], output: &Path) -> Result<()> {
    let (board, room) = (&rig.board, rig.cores().len().saturating_sub(1));
    let usual: &[_] = if rig.has_plic() {
        &["direct"]
    } else {
        &["checked", "fast"]
    };
    let mut columns = Vec::from_iter(columns.iter().map(String::as_str));
    if columns.is_empty() {
        columns.extend(usual.iter().take(room.max(1)));
    }
    let known = &rig.deliveries(0)[1..];
    for (at, column) in columns.iter().enumerate() {
        ensure!(
            known.contains(column),
            "`{}` has no delivery `{}`; it has {}",
            board.name,
            column.escape_debug(),
            known.join(", ")
        );
        ensure!(!columns[..at].contains(column), "`{column}` is named twice");
    }
    let count = columns.len();
    ensure!(
        count <= room,
        "the trial needs {} cores, one for each delivery and one for the rival; `{}` has {}",
        count + 1,
        board.name,
        room + 1
    );

    let (sweep, ram) = (
        (2 * board.cache.size).clamp(1 << 20, LARGEST_SWEEP),
        board.memory,
    );
    let workload = format!("rival {sweep} {} {}", ram.base, ram.end());
    let delivery = if rig.has_plic() { "direct" } else { "fast" };
    let mut system = rig.partition(
        delivery,
        "rival",
        count..count + 1,
        "on_stray='abort'",
        &workload,
        "",
    );
    for (at, column) in columns.iter().enumerate() {
        system += &rig.partition(
            column,
            column,
            at..at + 1,
            "",
            &format!("meter {sweep}"),
            "",
        );
        system += &format!(
            "<shared_memory name='{column}_link' size='4KiB'><member partition='{column}' perms='rw'/>\
             <member partition='rival' perms='rw'/></shared_memory>\n"
        );
    }
    let mut job = rig.job(&system);
    job.counter_hertz = None;
    let (bytes, how) = loader::file(job.build()?.1, board);
    files::replace_with(output, |file| bytes.write_to(file))?;
    eprintln!("{}: {}, {how}", output.display(), Size(bytes.len() as u64));
    Ok(())
}

/// The table of the last trial in a terminal's log.
pub fn read(log: &Path) -> Result<Table> {
    let bytes = files::read(log, LARGEST_LOG)?;
    parse(&encoding_rs::UTF_8.decode(&bytes).0).with_context(|| format!("in {}", log.display()))
}

fn parse(log: &str) -> Result<Table> {
    let (_, report) = (log.rsplit_once("trial begins"))
        .context("no trial begins; boot the image of `septum bench --image`")?;
    ensure!(
        report.contains("trial ends"),
        "the last trial has not ended; the log is cut short, or the board has stopped"
    );
    let mut table = Table::default();
    for (column, name, value) in report.split(['\n', '\r']).filter_map(figure) {
        if !table.columns.iter().any(|(other, _)| other == column) {
            table.columns.push((column.into(), Figures::default()));
        }
        let own = table
            .columns
            .iter_mut()
            .filter(|(other, _)| other == column);
        own.for_each(|(_, figures)| figures.push(name, Some(value)));
    }
    ensure!(!table.columns.is_empty(), "the last trial has no figures");
    for (column, figures) in &table.columns {
        for name in BREACHES {
            ensure!(
                figures.get(name).is_some(),
                "the line with `{column} {name}` is missing or garbled"
            );
        }
    }
    Ok(table)
}

/// The words of a line `trial COLUMN NAME VALUE`, whatever the terminal has put round them.
fn figure(line: &str) -> Option<(&str, &str, i64)> {
    let is_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let mut words = line.rsplit_once("trial ")?.1.split(|it| !is_word(it));
    Some((words.next()?, words.next()?, words.next()?.parse().ok()?))
}

/// Fails if the rival has got anything through.
pub fn judge(table: &Table) -> Result<()> {
    for (column, figures) in &table.columns {
        let breach = BREACHES
            .into_iter()
            .find(|name| figures.get(name) != Some(0));
        if let Some(name) = breach {
            bail!("isolation has failed: `{name}` is not 0 for `{column}`");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(changed: u32) -> String {
        let rows = BREACHES
            .map(|name| format!("12:00 \x1b[32m[fast]\x1b[0m trial fast {name} 0\x1b[0m\r\n"));
        let rows = rows
            .concat()
            .replace("words_changed 0", &format!("words_changed {changed}"));
        format!("\u{fffd}U-Boot\ntrial begins\n{rows}trial fast timer 41\ntrial ends\n")
    }

    #[test]
    fn the_last_whole_trial_is_read_and_judged() {
        let table = parse(&(log(1) + &log(0))).unwrap();
        assert_eq!(
            (table.get("fast", "timer"), judge(&table).is_ok()),
            (Some(41), true)
        );
        let failure = judge(&parse(&log(3)).unwrap()).unwrap_err().to_string();
        assert!(failure.contains("`words_changed` is not 0 for `fast`"));
    }

    #[test]
    fn a_log_that_could_hide_a_breach_is_refused() {
        for (log, complaint) in [
            (String::new(), "no trial begins"),
            (log(0) + "trial begins", "has not ended"),
            (
                log(0).replace("stray_int", "stray_\0nt"),
                "`fast stray_interrupts` is missing",
            ),
        ] {
            assert!(parse(&log).is_err_and(|it| it.to_string().contains(complaint)));
        }
    }
}

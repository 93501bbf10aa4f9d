//! A map for a terminal. It leaves out Septum's own regions and channels.

use super::map::Map;
use super::tables::{Cell, Piece, Table};

/// A longer cell pushes the rest of its own row along, and no other.
const WIDEST_COLUMN: usize = 48;

pub fn render(map: &Map) -> String {
    let mut out = format!("{}: {}\n", plain(&map.system), plain(&map.summary()));
    for partition in &map.partitions {
        let critical = if partition.critical {
            " (critical)"
        } else {
            ""
        };
        out += &format!("\nPartition {}{critical}\n", partition.name);
        for (name, value) in partition.facts() {
            out += &format!("  {name:<12}{}\n", plain(&value));
        }
        out += &format!("\n{}", table(&partition.trust()));
    }
    out += &format!("\nCores\n{}", table(&map.core_table()));
    for schedule in &map.schedules {
        let (title, rows) = (schedule.title(), table(&schedule.table(true)));
        out += &format!("\nSchedule of {title}\n{rows}");
    }
    for (title, rows) in [
        ("Memory", map.memory_table(false)),
        ("Devices", map.device_table(true)),
        ("Interrupts", map.interrupt_table()),
        ("Cache colours", map.color_table()),
        ("Channels", map.channel_table(false)),
        ("Stacks", map.stack_table()),
        ("Missing bounds", map.unbounded_table()),
    ] {
        if !rows.rows.is_empty() {
            out += &format!("\n{title}\n{}", table(&rows));
        }
    }
    out
}

/// The user's text must neither drive the terminal nor start a line.
fn plain(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn cell(cell: &Cell) -> String {
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) | Piece::Code(text) | Piece::Party(text) => plain(text),
        Piece::Warning(text) => format!("{} (!)", plain(text)),
    };
    cell.iter().map(piece).collect()
}

fn table(table: &Table) -> String {
    let header = table
        .header
        .iter()
        .map(|name| name.to_uppercase())
        .collect();
    let body = table.rows.iter().map(|row| row.iter().map(cell).collect());
    let rows: Vec<Vec<String>> = [header].into_iter().chain(body).collect();
    let width = |column: usize| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.max().unwrap_or(0).min(WIDEST_COLUMN)
    };
    let widths: Vec<_> = (0..table.header.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let cells: String = cells
            .map(|(cell, &width)| format!("  {cell:width$}"))
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

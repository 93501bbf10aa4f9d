//! `septum bench`: runs the probe on bare QEMU and under Septum.

use std::io::{Write, stdout};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use septum_source::Source;
use serde_json::{Map, Value, json};

use crate::board::{BUILT_IN, Board};
use crate::build::{Image, Job};
use crate::cli::{BenchArgs, Kernel, RunArgs, TargetArgs};
use crate::install::Install;
use crate::{files, run};

const COLUMNS: [&str; 3] = ["bare", "fast", "checked"];

/// The probe's figures in its own order. `None` means that an interrupt never came.
type Figures = Vec<(String, Option<u64>)>;

pub fn bench(args: &BenchArgs) -> Result<()> {
    let names = args
        .target
        .board
        .as_deref()
        .map_or(BUILT_IN.map(|(name, _)| name).to_vec(), |name| vec![name]);
    // On more than one core health would move off the probe's, and that needs seL4's SMP kernel.
    let cores = (args.target.cores).or((args.target.kernel == Kernel::Sel4).then_some(1));
    let mut boards = Map::new();
    for name in names {
        let board = Board::find(name, Path::new(""))?.cut_to(cores)?;
        if args.target.board.is_none()
            && args.target.kernel == Kernel::Sel4
            && board.microkit.is_none()
        {
            continue;
        }
        if board.riscv.is_some() {
            continue;
        }
        let target = TargetArgs {
            board: Some(name.into()),
            cores,
            ..args.target.clone()
        };
        let columns = COLUMNS.iter().map(|column| {
            measure(&board, &target, column)
                .with_context(|| format!("the `{column}` run on {} failed", board.name))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if args.json {
            let object = |figures: Figures| Value::from_iter(figures);
            boards.insert(
                board.name,
                COLUMNS
                    .into_iter()
                    .zip(columns.into_iter().map(object))
                    .collect(),
            );
        } else {
            if let Some(cores) = cores {
                writeln!(stdout(), "cores: {cores}")?;
            }
            writeln!(stdout(), "{}", table(&board.name, &columns))?;
        }
    }
    if args.json {
        let kernel = if args.target.kernel == Kernel::Sel4 {
            "sel4"
        } else {
            "embedded"
        };
        let all = json!({ "kernel": kernel, "cores": cores, "portable": args.target.portable, "unit": "instructions", "boards": boards });
        writeln!(stdout(), "{all:#}")?;
    }
    Ok(())
}

fn measure(board: &Board, target: &TargetArgs, column: &str) -> Result<Figures> {
    let is_bare = column == COLUMNS[0];
    let image = if is_bare {
        let bytes = files::read(&Install::locate(board)?.probe(board)?, board.memory.size)?;
        Image {
            bytes,
            load_addr: board.memory.base,
            has_header: true,
            spins: false,
            log: None,
            kernel_faults: None,
        }
    } else {
        let system = format!(
            "<system>\n<partition name='probe' cpus='0' memory='16MiB' critical='true' delivery='{column}'>\n\
             <kernel path='builtin:probe'/>\n<device name='uart0'/>\n<device name='rtc0'/>\n</partition>\n</system>\n"
        );
        Job::new(Source::new("bench.xml", system), target, &[])
            .build()?
            .1
    };
    let options = RunArgs {
        until: Some("probe done".into()),
        timeout: Some(Duration::from_secs(300)),
        count_instructions: true,
        ..RunArgs::default()
    };
    Ok(figures(&run::capture(board, &image, !is_bare, &options)?))
}

fn figures(output: &str) -> Figures {
    let figure = |line: &str| {
        let (name, value) = line.trim().strip_prefix("probe ")?.split_once(' ')?;
        (!["counter_hz", "priority_order"].contains(&name))
            .then(|| (name.to_owned(), value.parse().ok()))
    };
    output.lines().filter_map(figure).collect()
}

fn table(board: &str, columns: &[Figures]) -> String {
    let row = |name: &str, cells: Vec<String>| {
        cells.iter().fold(format!("{name:<26}"), |row, cell| {
            format!("{row}{cell:>12}")
        }) + "\n"
    };
    let mut text = row(board, COLUMNS.map(String::from).into());
    for (name, _) in &columns[0] {
        let cell = |figures: &Figures| {
            let value = figures
                .iter()
                .find(|(other, _)| other == name)
                .and_then(|(_, value)| *value);
            value.map_or("lost".into(), |value| value.to_string())
        };
        text += &row(name, columns.iter().map(cell).collect());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_interrupt_is_never_shown_as_a_number() {
        let bare = figures(
            "probe counter_hz 9\r\nprobe a 3\r\nprobe a_max 4\r\nprobe priority_order 1 0\r\nprobe done\r\n",
        );
        let lossy = figures("noise\nprobe a lost\n");
        let table = table("b", &[bare.clone(), lossy, bare]);
        let words: Vec<_> = table.split_whitespace().collect();
        assert_eq!(
            words.join(" "),
            "b bare fast checked a 3 lost 3 a_max 4 lost 4"
        );
    }
}

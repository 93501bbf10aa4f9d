//! `septum bench`: runs guests on bare QEMU and under Septum. Each file here with a [`Group`]
//! measures one thing, and `docs/performance.md` gives the methods.

#![forbid(unsafe_code)]

mod bare;
mod boot;
mod chart;
mod columns;
mod confidential;
mod counted;
mod exchange;
mod firmware;
mod footprint;
mod group;
mod interference;
mod interrupts;
mod io;
mod linux;
mod rig;
mod scale;
mod schedule;
mod size;
mod table;
mod trial;
mod xen;

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use group::Group;
use rig::Rig;
use septum_board::Board;
use septum_compile::{Kernel, TargetArgs};
use serde_json::{Value, json};
use table::Measured;

/// The options of `septum bench`.
#[derive(Args)]
pub struct BenchArgs {
    /// What to measure [default: all]
    #[arg(value_name = "GROUP", value_parser = clap::builder::PossibleValuesParser::new(groups()))]
    pub groups: Vec<String>,
    /// Measure only this column, such as `bare` or `fast`; may be repeated
    #[arg(long, value_name = "NAME")]
    pub column: Vec<String>,
    /// Draw the latencies in this SVG file
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    /// Write an image that tries a real board and reports on its UART; `--column` names its deliveries
    #[arg(long, value_name = "FILE", requires = "board", conflicts_with_all = ["groups", "chart", "json"])]
    pub image: Option<PathBuf>,
    /// Print the tables for what that image has reported
    #[arg(long, value_name = "LOG", conflicts_with_all = ["groups", "chart", "column", "image"])]
    pub read: Option<PathBuf>,
    /// The boards and the kernel to measure.
    #[command(flatten)]
    pub target: TargetArgs,
    /// Print the figures as JSON
    #[arg(long)]
    pub json: bool,
}

/// Reads what the image for a real board has reported, and says whether all of it holds.
pub fn read_trial(log: &std::path::Path) -> Result<()> {
    trial::judge(&trial::read(log)?)
}

const GROUPS: &[Group] = &[
    interrupts::INTERRUPTS,
    xen::PEER,
    interrupts::PRIORITY,
    exchange::IPI,
    exchange::DOORBELL,
    footprint::FOOTPRINT,
    scale::SCALE,
    boot::BOOT,
    schedule::SCHEDULE,
    interference::INTERFERENCE,
    interference::BANDWIDTH,
    linux::LINUX,
    io::IO,
    firmware::FIRMWARE,
    confidential::CONFIDENTIAL,
    size::SIZE,
];

/// The names that the command line takes.
fn groups() -> Vec<&'static str> {
    GROUPS.iter().map(|group| group.name).collect()
}

/// The built-in boards that have the devices which the probes drive.
const USUAL_BOARDS: [&str; 6] = [
    "qemu_virt_aarch64",
    "qemu_virt_aarch64_gicv3",
    "qemu_virt_riscv64",
    "qemu_virt_riscv64_aia",
    "zcu102",
    "icicle",
];

/// Does as the options say.
pub fn bench(args: &BenchArgs) -> Result<()> {
    if let (Some(output), Some(name)) = (&args.image, &args.target.board) {
        let board = Board::find(name, Path::new(""))?.cut_to(args.target.cores)?;
        return trial::write(
            &Rig::new(board, args.target.clone(), &[])?,
            &args.column,
            output,
        );
    }
    let Some(log) = &args.read else {
        return measure(args);
    };
    let table = trial::read(log)?;
    let board = args.target.board.as_deref().unwrap_or("board");
    if args.json {
        let groups = json!({ trial::NAME: { board: table.json() } });
        writeln!(
            stdout(),
            "{:#}",
            json!({ "unit": "cycles", "groups": groups })
        )?;
    } else {
        writeln!(
            stdout(),
            "{}: {}\n{}",
            trial::NAME,
            trial::TITLE,
            table.text(board)
        )?;
    }
    trial::judge(&table)
}

/// Measures each group that is asked for on each board, and prints the tables.
fn measure(args: &BenchArgs) -> Result<()> {
    let on_sel4 = args.target.kernel == Kernel::Sel4;
    let boards = (args.target.board.as_deref()).map_or(USUAL_BOARDS.to_vec(), |name| vec![name]);
    // On more than one core health would move off the guest's, and that needs seL4's SMP kernel.
    // Only the groups that use more cores get them.
    let fewest = args.target.cores.or(on_sel4.then_some(1));
    let (mut all, mut failures) = (Vec::new(), 0);
    for name in boards {
        for group in GROUPS {
            let is_named = args.groups.iter().any(|named| named == group.name);
            let cores = match group.cores > 1 || group.name == scale::SCALE.name {
                true => args.target.cores,
                // QEMU's one clock would count health's instructions on another core as lateness.
                false if group.name == schedule::SCHEDULE.name => Some(1),
                false => fewest,
            };
            let board = Board::find(name, Path::new(""))?.cut_to(cores)?;
            (args.chart.iter()).try_for_each(|chart| septum_host::files::spare_inputs(chart))?;
            let has_kernel = !on_sel4
                || board.microkit.is_some() && board.has_portable_guests()
                || args.target.board.is_some();
            if !(has_kernel && (is_named || args.groups.is_empty())) {
                continue;
            }
            let target = TargetArgs {
                board: Some(name.into()),
                cores,
                ..args.target.clone()
            };
            let rig = Rig::new(board, target, &args.column)?;
            let (board, too_few) = (&rig.board.name, rig.cores().len() < group.cores);
            if let Some(lack) = too_few.then_some("more cores").or((group.lacks)(&rig)) {
                eprintln!("septum: left out on {board}: `{}` needs {lack}", group.name);
                continue;
            }
            match (group.measure)(&rig) {
                Ok(table) => {
                    if !args.json {
                        let cores = cores.map_or(String::new(), |n| format!("; cores: {n}"));
                        let (name, title, text) = (group.name, group.title, table.text(board));
                        writeln!(stdout(), "{name}: {title}{cores}\n{text}")?;
                    }
                    all.push(Measured {
                        board: board.clone(),
                        group: group.name,
                        table,
                    });
                }
                Err(why) => {
                    eprintln!("septum: `{}` failed on {board}: {why:#}", group.name);
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} of the groups failed");
    ensure!(
        !all.is_empty(),
        "none of those groups runs on this board and kernel"
    );
    if args.json {
        writeln!(stdout(), "{:#}", to_json(&all, &args.target, fewest))?;
    }
    if let Some(path) = &args.chart {
        let kernel = if on_sel4 {
            "seL4"
        } else {
            "the embedded kernel"
        };
        septum_host::files::replace(path, &chart::draw(&all, kernel)?)?;
    }
    Ok(())
}

/// `groups` has every table by group and board, and `boards` has those of `interrupts` once more.
fn to_json(all: &[Measured], target: &TargetArgs, cores: Option<u8>) -> Value {
    let mut groups = json!({});
    for each in all {
        groups[each.group][&each.board] = each.table.json();
    }
    json!({
        "kernel": if target.kernel == Kernel::Sel4 { "sel4" } else { "embedded" },
        "cores": cores,
        "portable": target.portable,
        "unit": "instructions",
        "boards": groups.get(interrupts::INTERRUPTS.name).unwrap_or(&json!({})),
        "groups": groups,
    })
}

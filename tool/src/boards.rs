//! `septum boards`: the built-in boards, or what one board has.

use std::collections::BTreeSet;
use std::io::{Write, stdout};
use std::path::Path;

use anyhow::Result;
use septum_board::{BUILT_IN, Board};
use septum_host::Size;

pub fn list() -> Result<()> {
    for (name, _) in BUILT_IN {
        let board = Board::find(name, Path::new(""))?;
        let (description, kernels) = (&board.description, kernels(&board));
        writeln!(stdout(), "{name:<26}{description} (kernels: {kernels})")?;
    }
    Ok(())
}

pub fn describe(name: &str) -> Result<()> {
    let mut out = stdout().lock();
    let board = Board::find(name, Path::new(""))?;
    let cache = &board.cache;
    writeln!(out, "{}: {}", board.name, board.description)?;
    writeln!(out, "kernels   {}", kernels(&board))?;
    writeln!(
        out,
        "cores     0-{}, {}",
        board.cpus.ids.len() - 1,
        Vec::from_iter(BTreeSet::from_iter(
            (0..board.cpus.ids.len()).map(|core| board.cpus.model(core))
        ))
        .join(" and ")
    )?;
    for bank in board.banks() {
        writeln!(out, "memory    {} at {:#x}", Size(bank.size), bank.base)?;
    }
    for reserved in &board.reserved {
        writeln!(
            out,
            "reserved  {} for {}",
            reserved.place(),
            reserved.holder
        )?;
    }
    writeln!(
        out,
        "cache     {}, {} ways, {}-byte lines",
        Size(cache.size),
        cache.ways,
        cache.line
    )?;
    writeln!(out, "devices")?;
    for (name, device) in &board.devices {
        let kind = device.compatible.first().unwrap_or(&device.node);
        let regs = device.regs.iter().map(ToString::to_string);
        let irqs = device.irqs.iter().map(|line| format!("irq {}", line.irq));
        writeln!(
            out,
            "  {name:<7} {kind:<22} {}",
            regs.chain(irqs).collect::<Vec<_>>().join(", ")
        )?;
    }
    Ok(())
}

fn kernels(board: &Board) -> &'static str {
    match board.microkit {
        Some(_) if board.has_portable_guests() => "embedded, sel4",
        Some(_) => "embedded, sel4 without partitions",
        None => "embedded",
    }
}

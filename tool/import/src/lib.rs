//! `septum boards import`: a board file from a device tree.
//!
//! What the tree does not say is assumed on the safe side, with a comment that starts `Check:`.

#![forbid(unsafe_code)]

mod aia;
mod arm;
mod clocks;
mod contents;
mod devices;
mod gic;
mod interrupts;
mod memory;
mod notation;
mod platform;
mod riscv;
mod spare;
mod table;
mod tree;
mod uarts;

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dtoolkit::model::DeviceTree;
use septum_board::Board;
use septum_host::files;

pub use self::memory::Bank;
use self::memory::{banks, reserved, reserved_key};
use self::notation::{CHECK, hex, list, quoted, range};
use self::spare::{spare_lines, spare_window};
use self::tree::{Node, Tree};

/// Writes the board file to `output`, or prints it. Any `memory` takes the place of the tree's.
pub fn import(path: &Path, memory: &[Bank], output: Option<&Path>) -> Result<()> {
    output.map_or(Ok(()), |output| files::keep_apart(output, path))?;
    let text = board_file(&septum_device_tree::load(path)?, memory);
    let text = text.with_context(|| format!("cannot import {}", path.display()))?;
    match output {
        Some(output) => files::replace(output, text.as_bytes())?,
        None => stdout().write_all(text.as_bytes())?,
    }
    let checks = text.lines().filter(|line| line.starts_with(CHECK)).count();
    eprintln!("The board file is trusted: read its {checks} comments that start `Check:`.");
    Ok(())
}

fn board_file(source: &DeviceTree, memory: &[Bank]) -> Result<String> {
    let tree = Tree::new(source)?;
    let first = tree.of_type("cpu").next().context(
        "it has no cores under /cpus; give a board's whole tree, not an overlay or a fragment",
    )?;
    let mut platform = match first.is(&["riscv"]) || first.has("riscv,isa") {
        true => riscv::platform(&tree)?,
        false => arm::platform(&tree)?,
    };
    let banks = banks(&tree, memory)?;
    let reserved = reserved(source, &tree, &banks, &platform.reserved);
    platform.kept.extend(&banks);
    platform
        .kept
        .extend(reserved.iter().map(|(place, _)| place));
    let devices = devices::list_all(&tree, &platform)?;
    let (lines, spare) = spare_lines(&tree, &platform)?;

    let model = tree.root().text("model").unwrap_or("An imported board");
    let mut text = format!(
        "# Imported from a device tree. The format is described in docs/boards.md.\n\
         description = {}\narch = \"{}\"\n",
        quoted(model),
        platform.arch
    );
    text.extend(platform.loader.map(|name| format!("loader = \"{name}\"\n")));
    if devices.console == septum_board::uart::NONE {
        text += &format!(
            "{CHECK}Septum knows none of its UARTs. Give one a `uart` table, and name it here.\n"
        );
    }
    text += &format!("console = \"{}\"\n", devices.console);
    text += &format!("memory = {}\n", range(banks[0]));
    if banks.len() > 1 {
        text += &format!(
            "more_memory = {}\n",
            list(banks[1..].iter().copied().map(range))
        );
    }
    text += &format!("{CHECK}firmware may keep RAM that the tree does not reserve.\n");
    text += &reserved_key(&reserved);
    text += &platform.tables;
    if platform.lines.is_none() {
        text += &format!("{CHECK}the tree does not say how many lines the GIC has.\n");
    }
    text += &format!("lines = {lines}\n{}", cache(&tree));
    text += &format!(
        "\n{CHECK}the tree has nothing here. No device may drive these lines.\n\
         [spare]\nwindow = {}\nirqs = {{ first = {}, count = {} }}\n",
        range(spare_window(&tree, &platform.kept)?),
        spare.start,
        spare.len()
    );
    text += &devices.tables;
    text.extend(platform.qemu.map(|body| format!("\n[qemu]\n{body}")));

    ensure!(text.len() <= 1 << 20, "its board file would be over 1 MiB");
    Board::parse("imported", &text).context("it describes a board that Septum cannot use")?;
    Ok(text)
}

/// The outermost cache that the tree describes.
fn cache(tree: &Tree) -> String {
    let geometry = |node: &Node| {
        let line = node
            .cell("cache-line-size")
            .or(node.cell("cache-block-size"))?;
        let size = node.cell("cache-size")?;
        let ways = size.checked_div(node.cell("cache-sets")?.checked_mul(line)?)?;
        Some((node.cell("cache-level")?, size, ways, line))
    };
    let (note, (_, size, ways, line)) = match tree.nodes.iter().filter_map(geometry).max() {
        Some(cache) => ("`ways` is worked out from the tree's number of sets", cache),
        None => (
            "the tree has no cache geometry, which `colors` needs",
            (0, 0, 0, 64),
        ),
    };
    let size = hex(size.into());
    format!("\n{CHECK}{note}.\n[cache]\nsize = {size}\nways = {ways}\nline = {line}\n")
}

//! What a system needs of QEMU's version.

use std::process::Command;

use anyhow::{Result, bail};
use septum_model::Model;

/// Refuses a run in which a guest would wait for ever for its first interrupt.
pub fn check(model: &Model) -> Result<()> {
    let Some((qemu, least)) =
        (model.board.qemu.as_ref()).and_then(|it| Some((it, it.virtual_interrupts_from?)))
    else {
        return Ok(());
    };
    let Some(index) = (0..model.partitions.len()).find(|&index| !model.is_direct(index)) else {
        return Ok(());
    };
    // If it does not start, the run itself says why.
    let said = Command::new(&qemu.program)
        .arg("--version")
        .output()
        .map(|it| it.stdout)
        .unwrap_or_default();
    let said = String::from_utf8_lossy(&said);
    let numbers = said
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|it| it.parse::<u32>().ok());
    let has = Vec::from_iter(numbers.take(least.len()));
    if has.is_empty() || has[..] >= least[..] {
        return Ok(());
    }
    let [has, least] =
        [&has[..], &least].map(|it| Vec::from_iter(it.iter().map(u32::to_string)).join("."));
    bail!(
        "in QEMU {has}, `{}` has no virtual interrupts; install {least} or later, or give `{}` delivery=\"direct\"",
        qemu.machine,
        model.partitions[index].name.value
    )
}

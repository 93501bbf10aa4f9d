//! A RISC-V board's APLIC and IMSICs.

use anyhow::{Context, Result, ensure};
use septum_board::extent::{Extent, PAGE};

use super::notation::{hex, range};
use super::riscv::{SUPERVISOR_EXTERNAL, Wiring, frame};
use super::tree::{Node, Tree};

/// The files for S-mode or for M-mode, and the domain that sends messages to those.
fn level<'a>(tree: &'a Tree, harts: &[&Node], supervisor: bool) -> Result<[&'a Node<'a>; 2]> {
    let mode = if supervisor { "S-mode" } else { "M-mode" };
    let serves_each_hart = |files: &&Node| {
        let lines = tree.interrupts(files).unwrap_or_default();
        lines.len() >= harts.len()
            && lines.iter().zip(harts).all(|((local, cause), hart)| {
                tree.parent(local).is_some_and(|owner| owner.is_same(hart))
                    && (cause[..] == [SUPERVISOR_EXTERNAL]) == supervisor
            })
    };
    let all = |model| {
        tree.nodes
            .iter()
            .filter(move |it| it.is(&[model]) && !it.regs.is_empty())
    };
    let files = all("riscv,imsics").find(serves_each_hart);
    let files = files
        .with_context(|| format!("it has no PLIC, and no IMSIC file for each hart's {mode}"))?;
    ensure!(
        files.regs.len() == 1,
        "{} has its files in groups",
        files.path
    );
    let sends = |it: &&Node| {
        it.cell("msi-parent")
            .is_some_and(|it| files.cell("phandle") == Some(it))
    };
    let domain = all("riscv,aplic").find(sends);
    Ok([
        files,
        domain.with_context(|| format!("it has no APLIC that sends messages for {mode}"))?,
    ])
}

pub fn wiring<'a>(tree: &'a Tree, harts: &[&Node]) -> Result<Wiring<'a>> {
    let ([machine_files, root], [files, domain]) =
        (level(tree, harts, false)?, level(tree, harts, true)?);
    let identities = files
        .cell("riscv,num-ids")
        .context("its IMSICs have no `riscv,num-ids`")?;
    let mut kept = [root, domain, machine_files, files]
        .map(frame)
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let keys = format!(
        "kind = \"aplic\"\nmachine_domain = {}\nsupervisor_domain = {}\nmachine_files = {}\n\
         supervisor_files = {}\nguest_index_bits = {}\nidentities = {identities}\n",
        range(kept[0]),
        range(kept[1]),
        hex(kept[2].base),
        hex(kept[3].base),
        files.cell("riscv,guest-index-bits").unwrap_or(0),
    );
    for files in &mut kept[2..] {
        *files = Extent::new(files.base, files.size.max(PAGE).next_power_of_two());
    }
    Ok(Wiring {
        controller: domain,
        sources: domain.cell("riscv,num-sources"),
        modes: vec![true; harts.len()],
        keys,
        kept,
    })
}

//! An Arm board's cores.

use anyhow::{Context, Result, bail, ensure};
use septum_board::FIRST_SPI;
use septum_board::extent::Extent;
use septum_protocols::boot::MAX_CORES;

use super::gic;
use super::notation::{CHECK, hex, list, quoted};
use super::platform::Platform;
use super::tree::{Node, Tree};

const ARMV7: [&str; 3] = ["arm,cortex-a7", "arm,cortex-a9", "arm,cortex-a15"];
const PSCI: [&str; 3] = ["arm,psci", "arm,psci-0.2", "arm,psci-1.0"];

/// The boards that QEMU models, by their `compatible`: its `-machine`, and what else that needs.
const MACHINES: [(&str, &str, &str); 4] = [
    (
        "xlnx,zynqmp-zcu102",
        "xlnx-zcu102",
        "hypervisor = \"virtualization=on\"\nneeds_tree = true\nargs = [\"-audio\", \"none\"]\n",
    ),
    (
        "raspberrypi,4-model-b",
        "raspi4b",
        "ram = 0x8000_0000\ncores = 4\nuarts = [0xfe20_1000, 0xfe21_5040]\n",
    ),
    (
        "fsl,imx8mp-evk",
        "imx8mp-evk",
        "needs_tree = true\nvirtual_interrupts_from = [10, 0, 3]\nuarts = [0x3086_0000, 0x3089_0000, 0x3088_0000, 0x30a6_0000]\n",
    ),
    (
        "xlnx-versal-virt",
        "xlnx-versal-virt",
        "cores = 4\nargs = [\"-audio\", \"none\"]\n",
    ),
];

/// A property of one or two cells.
fn number(core: &Node, name: &str) -> Result<u64> {
    match core.cells(name)[..] {
        [low] => Ok(low.into()),
        [high, low] => Ok(u64::from(high) << 32 | u64::from(low)),
        _ => bail!("{} has no `{name}` of one or two cells", core.path),
    }
}

fn model<'a>(core: &Node<'a>) -> &'a str {
    core.text("compatible").unwrap_or("arm,armv8")
}

/// `[cpus]`, and the words of any spin table.
fn cores(tree: &Tree, all: &[&Node]) -> Result<(String, Vec<u64>)> {
    let first = model(all[0]);
    ensure!(
        !all[0].is(&ARMV7),
        "its cores, `{first}`, have only 32 bits; give QEMU `-cpu cortex-a53`, for example"
    );
    let mut table = format!("\n[cpus]\ncompatible = {}\n", quoted(first));
    let taken = &all[..all.len().min(MAX_CORES)];
    if taken.iter().any(|core| model(core) != first) {
        table += &format!(
            "models = {}\n",
            list(taken.iter().map(|core| quoted(model(core))))
        );
    }
    if all.len() > MAX_CORES {
        table += &format!(
            "{CHECK}the kernel takes {MAX_CORES} of the {} cores.\n",
            all.len()
        );
    }
    let mut ids = Vec::new();
    for core in taken {
        let id = number(core, "reg")?;
        ensure!(
            id & !0xff_00ff_ffff == 0,
            "`reg` of {} is more than an MPIDR's affinity",
            core.path
        );
        ids.push(hex(id));
    }
    table += &format!("ids = {}\n", list(ids));

    let spins = all
        .iter()
        .any(|core| core.text("enable-method") == Some("spin-table"));
    let has_psci = tree.nodes.iter().any(|node| node.is(&PSCI));
    // The first core is running already.
    for core in &all[1..] {
        match core.text("enable-method") {
            Some("spin-table") => {}
            Some("psci") if !spins => {}
            None if has_psci && !spins => {}
            None => bail!(
                "{} has no `enable-method`, and no PSCI firmware starts it",
                core.path
            ),
            Some("psci") => bail!(
                "{} is started through PSCI, and others by a spin table",
                core.path
            ),
            Some(other) => bail!(
                "{} is started by `{other}`, and not through PSCI or a spin table",
                core.path
            ),
        }
    }
    if !spins {
        return Ok((table, Vec::new()));
    }
    ensure!(
        all.len() <= MAX_CORES,
        "more than {MAX_CORES} cores wait in its spin table"
    );
    let release = all.iter().map(|core| number(core, "cpu-release-addr"));
    let release = release.collect::<Result<Vec<_>>>()?;
    table += &format!("release = {}\n", list(release.iter().copied().map(hex)));
    Ok((table, release))
}

pub fn platform<'a>(tree: &'a Tree) -> Result<Platform<'a>> {
    let works = |core: &&Node| core.text("status").is_none_or(|it| !it.starts_with("fail"));
    let all = Vec::from_iter(tree.of_type("cpu").filter(works));
    let first = model(all.first().context("all of its cores have failed")?);
    let is_virt = tree.root().is(&["linux,dummy-virt"]);
    let (mut tables, release) = cores(tree, &all)?;
    let gic = gic::find(tree, is_virt)?;
    tables += &gic::private_lines(tree, &gic, all.len().min(MAX_CORES));
    tables += &gic.table;

    let qemu = if is_virt {
        // Only a name from this list goes on QEMU's command line.
        let mut known = ["cortex-a35", "cortex-a57", "cortex-a72"].into_iter();
        let cpu = (known.find(|cpu| first.ends_with(cpu))).unwrap_or("cortex-a53");
        let version = gic.version;
        Some(format!(
            "machine = \"virt,gic-version={version}\"\nhypervisor = \"virtualization=on\"\ncpu = \"{cpu}\"\n"
        ))
    } else {
        let known = MACHINES.iter().find(|(model, ..)| tree.root().is(&[model]));
        known.map(|(_, machine, rest)| format!("machine = \"{machine}\"\n{rest}"))
    };
    let words = release
        .into_iter()
        .map(|word| (Extent::new(word, 8), "the spin table"));
    Ok(Platform {
        arch: "aarch64",
        tables,
        controller: gic.node,
        line: gic::line,
        specifier: gic::specifier,
        first_line: FIRST_SPI,
        lines: None,
        kept: gic.frames,
        reserved: words
            .chain(gic.unused.into_iter().map(|frame| (frame, "the GIC")))
            .collect(),
        loader: (!is_virt).then_some("u-boot"),
        qemu: qemu.map(|rest| format!("program = \"qemu-system-aarch64\"\n{rest}")),
    })
}

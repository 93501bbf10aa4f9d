//! An Arm board's GIC, and the private lines that go into it.

use anyhow::{Context, Result, bail, ensure};
use septum_board::extent::{Extent, PAGE};
use septum_board::{FIRST_SPI, Irq, PrivateLines, Trigger};

use super::notation::{hex, list, range};
use super::tree::{Node, Tree};

/// The most lines that a board file's GIC can have.
pub const MOST_LINES: u32 = 992;

const GICV2: [&str; 4] = [
    "arm,gic-400",
    "arm,cortex-a15-gic",
    "arm,cortex-a7-gic",
    "qcom,msm-qgic2",
];
const GICV3: [&str; 2] = ["arm,gic-v3", "qcom,msm8996-gic-v3"];

/// The GIC, as far as a board file has it.
pub struct Gic<'a> {
    pub node: &'a Node<'a>,
    pub version: u8,
    /// `[interrupt_controller]`, without its `lines`.
    pub table: String,
    pub frames: Vec<Extent>,
    /// Frames that Septum does not use, and that no partition may.
    pub unused: Vec<Extent>,
}

/// A shared line.
pub fn line(cells: &[u32]) -> Option<Irq> {
    let &[0, spi, flags, ..] = cells else {
        return None;
    };
    let trigger = match flags & 3 {
        0 => Trigger::Level,
        _ => Trigger::Edge,
    };
    let irq = spi.checked_add(FIRST_SPI).filter(|&irq| irq < MOST_LINES)?;
    Some(Irq { irq, trigger })
}

pub fn specifier(Irq { irq, trigger }: Irq) -> Vec<u32> {
    vec![
        0,
        irq - FIRST_SPI,
        if trigger == Trigger::Edge { 1 } else { 4 },
    ]
}

pub fn find<'a>(tree: &'a Tree, is_qemu: bool) -> Result<Gic<'a>> {
    let node = (tree.find(&GICV3).or_else(|| tree.find(&GICV2)))
        .context("it has no GICv2, GICv3 or PLIC")?;
    let (path, mut regs) = (&node.path, node.regs.clone());
    ensure!(
        regs.iter().all(|frame| frame.is_valid()),
        "`reg` of {path} is empty or beyond 40 address bits"
    );
    let mut table = format!("distributor = {}\n", range(regs[0].pages()));
    let (version, used) = if node.is(&GICV2) {
        // QEMU leaves the hypervisor's frames out unless it is asked for EL2.
        if is_qemu && regs.len() == 2 {
            let distributor = regs[0].base;
            regs.extend([0x3_0000, 0x4_0000].map(|offset| Extent::new(distributor + offset, PAGE)));
        }
        let [_, real, _, seen, ..] = &mut regs[..] else {
            bail!("{path} lacks the two frames for virtualization in its `reg`");
        };
        for interface in [real, seen]
            .into_iter()
            .filter(|frame| frame.size != 0x2_0000)
        {
            interface.size = 2 * PAGE;
        }
        let keys = ["cpu_interface", "virtual_control", "virtual_cpu_interface"];
        table.extend(
            (keys.iter().zip(&regs[1..]))
                .map(|(key, at)| format!("{key} = {}\n", range(at.pages()))),
        );
        (2, 4)
    } else {
        let count = node.cell("#redistributor-regions").unwrap_or(1) as usize;
        let Some([first, more @ ..]) = regs[1..].get(..count) else {
            bail!("{path} has no redistributors, or fewer regions of them than it says");
        };
        table += &format!("redistributors = {}\n", range(first.pages()));
        if !more.is_empty() {
            table += &format!(
                "more_redistributors = {}\n",
                list(more.iter().map(|it| range(it.pages())))
            );
        }
        let stride = (node.cells("redistributor-stride").into_iter())
            .fold(0, |high: u64, low| high << 32 | u64::from(low));
        if stride != 0 {
            table += &format!("redistributor_stride = {}\n", hex(stride));
        }
        (3, 1 + count)
    };
    let mut frames = Vec::from_iter(regs.into_iter().map(Extent::pages));
    Ok(Gic {
        node,
        version,
        table: format!("\n[interrupt_controller]\nkind = \"gicv{version}\"\n{table}"),
        unused: frames.split_off(used),
        frames,
    })
}

/// The private line that is a node's interrupt at `position`.
fn private(tree: &Tree, node: &Node, position: usize) -> Option<u8> {
    match tree.interrupts(node)?.get(position)?.1[..] {
        [1, number @ ..16, ..] => Some(16 + number as u8),
        _ => None,
    }
}

/// `[private_lines]` if those are not the standard's, and `[pmu]` if the tree has what that needs.
pub fn private_lines(tree: &Tree, gic: &Gic, cores: usize) -> String {
    let timer = tree.nodes.iter().find(|node| node.is(&["arm,armv8-timer"]));
    let of_timer = |name, position| {
        let named = timer?
            .texts("interrupt-names")
            .iter()
            .position(|&it| it == name);
        private(tree, timer?, named.unwrap_or(position))
    };
    let usual = PrivateLines::default();
    let lines = [
        ("maintenance", private(tree, gic.node, 0), usual.maintenance),
        (
            "hypervisor_timer",
            of_timer("hyp-phys", 3),
            usual.hypervisor_timer,
        ),
        ("virtual_timer", of_timer("virt", 2), usual.virtual_timer),
        ("physical_timer", of_timer("phys", 1), usual.physical_timer),
    ];
    let mut text = String::new();
    // Some trees give the GIC's maintenance the line of the hypervisor's timer, which cannot be.
    let is_shared = lines[1..].iter().any(|line| line.1 == lines[0].1);
    for &(key, own, usual) in &lines[usize::from(is_shared)..] {
        text.extend(
            own.filter(|&own| own != usual)
                .map(|own| format!("{key} = {own}\n")),
        );
    }
    if !text.is_empty() {
        text.insert_str(0, "\n[private_lines]\n");
    }
    if is_shared && lines[0].1.is_some() {
        text += &format!(
            "{}the tree gives the GIC's `maintenance` a timer's line; the usual one is assumed.\n",
            super::notation::CHECK
        );
    }
    let is_pmu = |node: &&Node| {
        (node.texts("compatible").iter())
            .any(|it| it.starts_with("arm,") && (it.ends_with("-pmu") || it.ends_with("pmuv3")))
            && node.regs.is_empty()
    };
    let overflows = Vec::from_iter(
        tree.nodes
            .iter()
            .filter(is_pmu)
            .map(|pmu| private(tree, pmu, 0)),
    );
    if let [Some(line @ ..25), ..] = overflows[..]
        && overflows.iter().all(|&other| other == Some(line))
        && lines.iter().all(|it| it.1 != Some(line))
    {
        text += &format!(
            "\n# BUS_ACCESS\n[pmu]\nevent = 0x19\nirqs = {}\n",
            list(vec![line.to_string(); cores])
        );
    }
    text
}

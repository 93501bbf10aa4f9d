//! A RISC-V board's harts, CLINT and interrupt controller.

use anyhow::{Context, Result, bail, ensure};
use septum_board::extent::Extent;
use septum_board::riscv::FIRST_SOURCE;
use septum_board::{Irq, Trigger};
use septum_protocols::boot::MAX_CORES;

use super::notation::{CHECK, hex, list, quoted, range};
use super::platform::Platform;
use super::tree::{Node, Tree};

const PLIC: [&str; 2] = ["sifive,plic-1.0.0", "riscv,plic0"];
const CLINT: [&str; 2] = ["sifive,clint0", "riscv,clint0"];
/// The extensions that Septum can give a guest, in the order of an ISA string.
const EXTENSIONS: &str = "i m a f d c v h zic64b zicbom zicbop zicboz ziccamoa ziccif zicclsm ziccrse \
    zicntr zicond zicsr zifencei zihintntl zihintpause zihpm zimop za64rs zawrs zfa zfh zfhmin zca zcb zcd \
    zcmop zba zbb zbc zbs zkr zkt zvbb zvfh zvfhmin zvkt smaia smstateen ssaia sscofpmf ssnpm sstc \
    svade svadu svinval svnapot svpbmt";
pub const SUPERVISOR_EXTERNAL: u32 = 9;
/// The chips whose harts have only eight PMP entries.
const FEW_ENTRIES: [&str; 4] = [
    "starfive,jh7110",
    "starfive,jh7100",
    "sifive,fu540",
    "sifive,fu740",
];

/// What the importer needs of a PLIC or of an APLIC.
pub struct Wiring<'a> {
    pub controller: &'a Node<'a>,
    pub sources: Option<u32>,
    /// Whether each hart takes interrupts in S-mode.
    pub modes: Vec<bool>,
    /// Those of `[interrupt_controller]`.
    pub keys: String,
    pub kept: Vec<Extent>,
}

fn line(cells: &[u32]) -> Option<Irq> {
    let irq = *cells
        .first()
        .filter(|irq| (FIRST_SOURCE..1024).contains(irq))?;
    // Only an APLIC's specifier has a second cell.
    let trigger = match cells.get(1) {
        Some(1 | 2) => Trigger::Edge,
        _ => Trigger::Level,
    };
    Some(Irq { irq, trigger })
}

fn has(hart: &Node, extension: &str) -> bool {
    let isa = hart.text("riscv,isa").unwrap_or_default();
    let mut parts = isa.trim_start_matches("rv64").split('_');
    let letters = parts.next().unwrap_or_default();
    hart.texts("riscv,isa-extensions").contains(&extension)
        || extension.len() == 1 && letters.contains(extension)
        || parts.any(|part| part == extension)
}

/// Whether each hart has an S-mode context. The PLIC's contexts must be in the order of the harts.
fn modes(tree: &Tree, plic: &Node, harts: &[&Node]) -> Result<Vec<bool>> {
    let contexts = tree.interrupts(plic).unwrap_or_default();
    let mut contexts = contexts.iter().peekable();
    let mut takes = |hart: &Node, supervisor: bool| {
        let next = contexts.next_if(|(local, cause)| {
            tree.parent(local).is_some_and(|owner| owner.is_same(hart))
                && (cause[..] == [SUPERVISOR_EXTERNAL]) == supervisor
        });
        next.is_some()
    };
    let mut modes = Vec::new();
    for hart in harts {
        ensure!(
            takes(hart, false),
            "{} does not list each hart's M-mode context, and then its S-mode one, in order",
            plic.path
        );
        modes.push(takes(hart, true));
    }
    Ok(modes)
}

/// The register whose write turns the board off, and the value.
fn power_off(tree: &Tree) -> Option<(Extent, u32)> {
    let node = tree.nodes.iter().find(|n| n.is(&["syscon-poweroff"]))?;
    let map = node.cell("regmap").and_then(|phandle| tree.target(phandle));
    let base = map.or(tree.parent(node))?.regs.first()?.base;
    let place = Extent::new(base.checked_add(node.cell("offset")?.into())?, 4);
    place.is_valid().then_some((place, node.cell("value")?))
}

pub fn frame(node: &Node) -> Result<Extent> {
    let (path, frame) = (&node.path, node.regs[0]);
    ensure!(
        frame.is_valid(),
        "`reg` of {path} is empty or beyond 40 address bits"
    );
    Ok(frame.pages())
}

pub fn platform<'a>(tree: &'a Tree) -> Result<Platform<'a>> {
    let mut harts = Vec::from_iter(tree.of_type("cpu"));
    harts.sort_by_cached_key(|hart| hart.cells("reg"));
    let count = harts.len();
    harts.truncate(MAX_CORES);
    for (number, hart) in (0..).zip(&harts) {
        let base = hart.text("riscv,isa-base").or(hart.text("riscv,isa"));
        ensure!(
            base.is_some_and(|isa| isa.starts_with("rv64i")),
            "{} is not an RV64I hart",
            hart.path
        );
        ensure!(
            hart.cells("reg").last() == Some(&number),
            "its harts' numbers do not count up from 0"
        );
    }
    ensure!(
        tree.find(&["thead,c900-plic"]).is_none(),
        "its T-Head cores have a CLINT without `mtime` or 64-bit registers, which the kernel needs"
    );
    let plic = tree.find(&PLIC);
    let wiring = match plic {
        Some(plic) => Wiring {
            controller: plic,
            sources: plic.cell("riscv,ndev"),
            modes: modes(tree, plic, &harts)?,
            keys: format!("kind = \"plic\"\nregisters = {}\n", range(frame(plic)?)),
            kept: vec![frame(plic)?],
        },
        None => super::aia::wiring(tree, &harts)?,
    };
    let clint = (tree.find(&CLINT)).context("it lists no CLINT, whose timers the kernel needs")?;
    let sources = wiring.sources.filter(|&count| count < 1024);
    let sources = sources.context("it has no `riscv,ndev` or `riscv,num-sources` below 1024")?;
    let modes = &wiring.modes;
    let capable = harts.iter().zip(modes).filter(|(_, capable)| **capable);
    let capable = Vec::from_iter(capable.map(|(hart, _)| *hart));
    let first = capable.first().context("none of its harts has S-mode")?;
    let Some(mmu @ ("riscv,sv39" | "riscv,sv48" | "riscv,sv57")) = first.text("mmu-type") else {
        bail!("{} has no `mmu-type` of Sv39, Sv48 or Sv57", first.path);
    };
    let timebase = tree.parent(first).into_iter().chain([*first]);
    let timebase = timebase
        .filter_map(|node| node.cell("timebase-frequency"))
        .next();
    let timebase = timebase.context("it has no `timebase-frequency`")?;
    let shared = EXTENSIONS
        .split_whitespace()
        .filter(|name| capable.iter().all(|hart| has(hart, name)));
    let isa =
        String::from_iter(shared.flat_map(|name| [if name.len() > 1 { "_" } else { "" }, name]));

    let model = quoted(first.text("compatible").unwrap_or("riscv"));
    let mut tables = format!("\n[cpus]\ncompatible = {model}\n");
    if count > MAX_CORES {
        tables += &format!("{CHECK}the kernel takes {MAX_CORES} of the {count} harts.\n");
    }
    let (clint, off) = (frame(clint)?, power_off(tree));
    let entries = if tree.root().is(&FEW_ENTRIES) { 8 } else { 16 };
    tables += &format!(
        "ids = {}\n\n[riscv]\nharts = {}\nisa = \"rv64{isa}\"\nmmu = \"{}\"\ntimebase = {timebase}\n\
         {CHECK}a tree gives neither the number of PMP entries, nor `aliases` of RAM.\n\
         pmp_entries = {entries}\nclint = {}\n",
        list((0..harts.len()).map(|id| id.to_string())),
        list(modes.iter().map(|&s| quoted(if s { "MS" } else { "M" }))),
        mmu.trim_start_matches("riscv,"),
        range(clint),
    );
    tables.extend(off.map(|(place, value)| {
        let (address, value) = (hex(place.base), hex(value.into()));
        format!("power_off = {{ address = {address}, value = {value} }}\n")
    }));
    tables.extend(
        first
            .cell("riscv,cbom-block-size")
            .map(|size| format!("block_size = {size}\n")),
    );
    tables += &format!("\n[interrupt_controller]\n{}", wiring.keys);

    let guest_files = wiring
        .kept
        .get(3)
        .map(|files| (files.size >> 12) / harts.len().next_power_of_two() as u64)
        .map(|each| each.saturating_sub(1));
    let aia = guest_files.map_or(String::new(), |count| {
        format!(",aia=aplic-imsic,aia-guests={count}")
    });
    let [h, sstc] = ["h", "sstc"].map(|name| has(first, name));
    let virt = &*format!(
        "program = \"qemu-system-riscv64\"\nmachine = \"virt{aia}\"\ncpu = \"rv64,h={h},sstc={sstc}\"\n"
    );
    // QEMU's high bank starts lower than the board's, and must reach its end.
    let icicle = "program = \"qemu-system-riscv64\"\nmachine = \"microchip-icicle-kit\"\n\
                  ram = 0xc000_0000\n";
    let machines = [
        ("riscv-virtio", virt),
        ("microchip,mpfs-icicle-kit", icicle),
    ];
    let machine = machines.iter().find(|(model, _)| tree.root().is(&[model]));
    let switch = off.map(|(place, _)| place.pages());
    Ok(Platform {
        arch: "riscv64",
        tables,
        controller: wiring.controller,
        line,
        specifier: match plic {
            Some(_) => |line| vec![line.irq],
            None => |line| vec![line.irq, if line.trigger == Trigger::Edge { 1 } else { 4 }],
        },
        first_line: FIRST_SOURCE,
        lines: Some(sources + 1),
        kept: wiring
            .kept
            .into_iter()
            .chain([clint])
            .chain(switch)
            .collect(),
        reserved: Vec::new(),
        loader: (tree.root().is(&["microchip,mpfs"])).then_some("hss"),
        qemu: machine.map(|(_, body)| (*body).into()),
    })
}

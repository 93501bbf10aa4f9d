//! Shared memories and their doorbells, as one guest sees them.

use anyhow::{Result, ensure};
use dtoolkit::Node;
use dtoolkit::model::DeviceTreeNode;
use septum_board::extent::{Extent, PAGE};
use septum_board::{Board, Irq, Trigger};
use septum_model::{Member, Model, Partition, Purpose, SharedMemory, Who};
use septum_protocols::config::MAX_DOORBELLS;
use septum_source::{Diagnostics, Spanned};

use super::emulated::{Emulated, Emulator};
use crate::nodes;
use crate::nodes::writer::{Build, Controller, EMPTY, Writer, clock, strings};
use crate::space::Space;

/// A shared memory, as one guest sees it.
pub struct SharedView {
    /// Its name in the system file.
    pub name: String,
    /// What stands for it in the names of C macros.
    pub tag: String,
    /// What it is for.
    pub purpose: Purpose,
    /// Where the guest sees it.
    pub place: Extent,
    /// Whether the guest may write it.
    pub writable: bool,
    /// The doorbell's page.
    pub doorbell: Extent,
    /// The doorbell's line.
    pub irq: u32,
}

/// What the file says of one guest and one shared memory.
pub struct Membership<'a> {
    shared: &'a SharedMemory,
    member: &'a Member,
    irq: Option<Spanned<u32>>,
    /// The memory's physical address, if that is fixed.
    phys_addr: Option<u64>,
}

/// Those of partition `index`, in the file's order. `addresses` has one for each shared memory.
pub fn memberships<'a>(
    model: &'a Model,
    addresses: &[Option<Spanned<u64>>],
    index: usize,
    report: &mut Diagnostics,
) -> Option<Vec<Membership<'a>>> {
    let mut all = Vec::new();
    for (shared, address) in model.shared.iter().zip(addresses) {
        for member in &shared.members {
            if let Who::Partition { index: own, irq } = member.who.value
                && own == index
            {
                let phys_addr = address.map(|address| address.value);
                all.push(Membership {
                    shared,
                    member,
                    irq,
                    phys_addr,
                });
            }
        }
    }
    if let Some(extra) = all.get(MAX_DOORBELLS) {
        let message = format!("a partition is a member of at most {MAX_DOORBELLS} shared memories");
        let error = report.error(extra.member.who.span, message);
        if extra.shared.purpose != Purpose::Own {
            error.help("each <manages> takes one, and so does <update>");
        }
        return None;
    }
    Some(all)
}

impl Membership<'_> {
    /// Takes the address and the line that the file chooses.
    pub fn fix(&self, is_physical: bool, space: &mut Space, report: &mut Diagnostics) {
        let what = format!("`{}`", self.shared.name.value);
        // A physical address has been checked against all the others.
        if let Some(vaddr) = self.member.vaddr.filter(|_| !is_physical) {
            let place = Extent::new(vaddr.value, self.shared.size.value);
            space.fix(place, &what, vaddr.span, report);
        }
        if let Some(irq) = self.irq {
            let what = format!("the doorbell of {what}");
            space.fix_line(irq.value, &what, Some(irq.span), report);
        }
    }

    /// Finds room for the rest.
    pub fn place(
        &self,
        is_physical: bool,
        space: &mut Space,
        report: &mut Diagnostics,
    ) -> Option<SharedView> {
        let (size, span) = (self.shared.size.value, self.member.who.span);
        let base = match (is_physical, self.member.vaddr) {
            (true, _) => self.phys_addr?,
            (false, Some(vaddr)) => vaddr.value,
            (false, None) => space.take(size, span, report)?,
        };
        let Some(irq) = self.irq.map(|irq| irq.value).or_else(|| space.take_line()) else {
            report
                .error(span, "the board has no spare line for this doorbell")
                .help("choose one with `irq`");
            return None;
        };
        Some(SharedView {
            name: self.shared.name.value.clone(),
            tag: self.shared.tag(),
            purpose: self.shared.purpose.clone(),
            place: Extent::new(base, size),
            writable: self.member.writable,
            doorbell: Extent::new(space.take(PAGE, span, report)?, PAGE),
            irq,
        })
    }
}

impl SharedView {
    fn line(&self) -> Irq {
        Irq {
            irq: self.irq,
            trigger: Trigger::Edge,
        }
    }
}

pub fn emulated(shared: &SharedView) -> Emulated {
    Emulated {
        name: format!("doorbell of {}", shared.name),
        registers: shared.doorbell,
        line: Some(shared.line()),
        by: Emulator::Broker,
        is_for_firmware: false,
    }
}

/// Each doorbell is a GPIO block for which Linux has a driver.
pub fn describe(
    tree: &mut Writer,
    board: &Board,
    partition: &Partition,
    all: &[SharedView],
) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    // The node that each doorbell depends on.
    let supplier = match tree.controller {
        Controller::Gic => bus_clock(tree)?,
        Controller::Plic(plic) => plic,
    };
    for shared in all {
        let place = &[shared.place];
        let node = match &shared.purpose {
            Purpose::Own => (tree.root.at("shared-memory", place, tree.cells)?)
                .set("compatible", "septum,shared-memory")
                .set("label", &shared.name),
            Purpose::Mailbox { name, rights, .. } => {
                (tree.root.at("management", place, tree.cells)?)
                    .set("compatible", "septum,management")
                    .set("label", name)
                    .set("may", Vec::from_iter(rights.words()))
            }
            // Nobody hears its doorbell.
            Purpose::Confirmation => {
                (tree.root.at("update", place, tree.cells)?)
                    .set("compatible", "septum,update")
                    .set(
                        "version",
                        partition.update.as_ref().map_or(0, |it| it.version),
                    );
                continue;
            }
        };
        let phandle = tree.phandles.take();
        node.set("doorbell", phandle);
        if !shared.writable {
            node.set("read-only", EMPTY);
        }

        let node = tree.root.at("doorbell", &[shared.doorbell], tree.cells)?;
        match tree.controller {
            Controller::Gic => {
                node.set(
                    "compatible",
                    vec!["septum,doorbell", "arm,pl061", "arm,primecell"],
                )
                .set("clocks", supplier)
                .set("clock-names", "apb_pclk");
                nodes::interrupts(node, board, &[shared.line()]);
            }
            // The broker sees the end of a level's interrupt, and takes no ring before that.
            Controller::Plic(_) if board.interrupt_controller.aplic().is_some() => {
                let line = [Irq {
                    trigger: Trigger::Level,
                    ..shared.line()
                }];
                nodes::interrupts(node, board, &line);
                node.set("compatible", vec!["septum,doorbell", "snps,dw-apb-gpio"])
                    .set("interrupt-parent", supplier)
                    .set("#address-cells", 1u32)
                    .set("#size-cells", 0u32)
                    .set("phandle", phandle);
                let port = node.open("gpio-port@0");
                nodes::interrupts(port, board, &line);
                port.set("compatible", "snps,dw-apb-gpio-port")
                    .set("reg", 0u32)
                    .set("ngpios", 2u32)
                    .set("interrupt-parent", supplier)
                    .set("interrupt-controller", EMPTY)
                    .set("#interrupt-cells", 2u32);
                name_pins(port, shared);
                continue;
            }
            // SiFive's block has as many pins as it lists interrupts.
            Controller::Plic(_) => {
                node.set("compatible", vec!["septum,doorbell", "sifive,gpio0"])
                    .set("interrupt-parent", supplier)
                    .set("interrupts", vec![shared.irq; 2]);
            }
        }
        name_pins(node.set("phandle", phandle), shared);
    }
    Ok(())
}

fn name_pins(node: &mut DeviceTreeNode, shared: &SharedView) {
    let names = ["rung", "ring"].map(|line| format!("{}-{line}", shared.name));
    node.set("gpio-controller", EMPTY)
        .set("#gpio-cells", 2u32)
        .set("gpio-line-names", strings(&names));
}

/// Linux binds no PrimeCell that lacks a bus clock. The rate is of no consequence.
fn bus_clock(tree: &mut Writer) -> Result<u32> {
    ensure!(
        tree.root.property("interrupt-parent").is_some(),
        "its root has no `interrupt-parent`, which doorbells need"
    );
    let phandle = tree.phandles.take();
    clock(tree.root, "doorbell-clock", 1_000_000, phandle);
    Ok(phandle)
}

//! The rules of `delivery="direct"` where interrupts are otherwise injected. The guest then
//! has its cores' real CPU interfaces.

use septum_source::{Diagnostics, Element, Span};

use crate::elements::delivery::Delivery;
use crate::elements::partition::Partition;
use crate::elements::shared_memory::Who;
use crate::model::Model;

/// The board's spare lines that a direct partition uses. Its guest sees only real lines.
pub struct Lent {
    /// By vCPU: the line by which other cores get the kernel's attention there.
    pub knocks: Vec<u32>,
    /// For the emulated UART: the board's own line if nobody else needs that, or else a spare one.
    pub uart: u32,
    /// For the doorbells that the file gives no `irq`, in order, and then for the shared devices.
    pub doorbells: Vec<u32>,
}

impl Model {
    /// Whether a partition's guest has the GIC's CPU interfaces.
    pub fn is_direct(&self, index: usize) -> bool {
        self.board.injects_interrupts() && self.partitions[index].delivery == Delivery::Direct
    }

    /// The direct partition that has a core. No interrupt reaches a PD there.
    pub fn direct_owner(&self, core: usize) -> Option<&Partition> {
        let mut all = self.direct().map(|(_, partition)| partition);
        all.find(|partition| partition.cpus.value.contains(&core))
    }

    /// `None` if the partition is not direct, or the board has too few spare lines.
    pub fn lent(&self, index: usize) -> Option<Lent> {
        let fixed: Vec<u32> = self.fixed_doorbells().map(|(line, _)| line).collect();
        let (spare, driven) = (&self.board.spare.irqs, self.driven_lines());
        let mut free = spare
            .range()
            .filter(|line| !fixed.contains(line) && driven.iter().all(|(taken, _)| taken != line));
        let mut take = |count| (0..count).map(|_| free.next()).collect::<Option<Vec<_>>>();
        let usual = self.board.default_uart().irqs[0].irq;
        let is_taken = (self.console.iter()).any(|uart| uart.irqs[0].irq == usual)
            || driven.iter().any(|(line, _)| *line == usual);
        let mut usual = (!is_taken).then_some(usual);
        for (at, partition) in self.direct() {
            let is_unnumbered =
                |who: &&Who| matches!(who, Who::Partition { index, irq: None } if *index == at);
            let lent = Lent {
                knocks: take(partition.cpus.value.len())?,
                uart: usual.take().unwrap_or(take(1)?[0]),
                doorbells: take(
                    self.members().filter(is_unnumbered).count() + self.devices_of(at).count(),
                )?,
            };
            if at == index {
                return Some(lent);
            }
        }
        None
    }

    fn direct(&self) -> impl Iterator<Item = (usize, &Partition)> {
        let all = self.partitions.iter().enumerate();
        all.filter(|&(index, _)| self.is_direct(index))
    }

    fn members(&self) -> impl Iterator<Item = &Who> {
        self.memberships().map(|(_, member)| &member.who.value)
    }

    /// The lines that the file chooses for direct partitions' doorbells.
    fn fixed_doorbells(&self) -> impl Iterator<Item = (u32, Span)> {
        self.members().filter_map(|who| match *who {
            Who::Partition { index, irq } if self.is_direct(index) => {
                irq.map(|irq| (irq.value, irq.span))
            }
            _ => None,
        })
    }

    /// The lines of the partitions' devices, and of plain PDs.
    fn driven_lines(&self) -> Vec<(u32, Option<Span>)> {
        let driven = self.drivers.iter().flat_map(|driver| &driver.devices);
        let devices = (self.partitions.iter().flat_map(|p| &p.devices)).chain(driven);
        let devices = devices.flat_map(|owned| owned.irqs());
        let plain = self.plain.all_pds().into_iter().flat_map(|pd| &pd.irqs);
        (devices.map(|(line, span)| (line.irq, Some(span))))
            .chain(plain.map(|line| (line.irq as u32, line.span)))
            .collect()
    }
}

/// Refuses what cannot work beside direct delivery, and warns of what that gives away.
/// `elements` are those of the partitions.
pub fn check<'a>(
    model: &Model,
    elements: impl Iterator<Item = Element<'a>>,
    report: &mut Diagnostics,
) {
    if !model.board.injects_interrupts() {
        return;
    }
    for (index, (partition, element)) in model.partitions.iter().zip(elements).enumerate() {
        let span = |name| element.attribute(name).map(|attribute| attribute.span);
        let (direct, name) = (model.is_direct(index), &partition.name.value);
        for owned in &partition.devices {
            if direct != (owned.delivery == Delivery::Direct) {
                report
                    .error(
                        owned.name.span,
                        "`delivery=\"direct\"` cannot be mixed with another in one partition",
                    )
                    .also(span("delivery"), "the partition's is here")
                    .help("a core sends all of its interrupts to the guest, or none")
                    .help("give `direct` to the <partition>, and no `delivery` to its devices");
            } else if direct && owned.attachable.is_some() {
                report
                    .error(owned.attachable, unsupported("attachable"))
                    .help("the guest could not choose its lines' numbers; use `fast`");
            }
        }
        if !direct {
            continue;
        }
        if model.board.private_lines.moved().next().is_some() {
            report
                .error(span("delivery"), format!("`direct` is not supported on `{}`", model.board.name))
                .help("the guest would get the board's timers, which are not on the usual lines; use `fast`");
        }
        if let Some(span) = span("bandwidth") {
            report
                .error(span, unsupported("bandwidth"))
                .help("the guest would get the interrupt that enforces it; use `fast`");
        }
        if model.lent(index).is_none() {
            let message = format!("`{}` has too few spare lines for this", model.board.name);
            report
                .error(span("delivery"), message)
                .help("`direct` takes one for each vCPU, doorbell and shared device, and one for the UART");
        }
        warn_of_moved_uart(model, index, span("delivery"), report);
        let message = format!(
            "with `delivery=\"direct\"`, `{name}` can deactivate the interrupts of other owners"
        );
        report
            .warning(span("delivery"), message)
            .help("the GIC does not check whose line an end of interrupt names")
            .help("`fast` has no such gap, and takes some 30 instructions more");
    }
    check_cores(model, report);
    check_doorbells(model, report);
}

/// The built-in guests take the line from their tree. Another may have the board's compiled in.
fn warn_of_moved_uart(model: &Model, index: usize, span: Option<Span>, report: &mut Diagnostics) {
    let (partition, uart) = (&model.partitions[index], model.board.default_uart());
    let is_built_in = (partition.kernel.iter()).any(|it| it.path.value.starts_with("builtin:"));
    let has_real_one = partition
        .devices
        .iter()
        .any(|it| model.board.is_default_uart(&it.device));
    let (usual, moved) = (uart.irqs[0].irq, model.lent(index).map(|lent| lent.uart));
    if let Some(line) = moved.filter(|&line| line != usual && !is_built_in && !has_real_one) {
        let name = &partition.name.value;
        report
            .warning(span, format!("the emulated UART of `{name}` has line {line}, and not the board's {usual}"))
            .help("a guest that has the board's line compiled in gets no interrupt for its input")
            .help("use `fast`; or give `console` another UART, and the first direct guest keeps the line");
    }
}

fn unsupported(attribute: &str) -> String {
    format!("`{attribute}` is not supported with `delivery=\"direct\"`")
}

fn check_cores(model: &Model, report: &mut Diagnostics) {
    let owners = (0..model.board.cpus.ids.len()).map(|core| model.direct_owner(core));
    if let Some(last) = owners
        .collect::<Option<Vec<_>>>()
        .and_then(|mut all| all.pop())
    {
        report
            .error(last.cpus.span, "every core has `delivery=\"direct\"`")
            .help("health needs a core whose interrupts reach the kernel; leave it one");
    }
    for pd in model.plain.all_pds() {
        let vcpus = pd.vcpus().iter().filter_map(|vcpu| vcpu.cpu);
        let mut cores = vcpus.chain([pd.cpu]);
        if let Some(owner) = cores.find_map(|core| model.direct_owner(core as usize)) {
            let message = format!("`{}` is on a core with `delivery=\"direct\"`", pd.name);
            report
                .error(pd.span, message)
                .also(owner.cpus.span, "this partition takes all interrupts there")
                .help("choose another `cpu`");
        }
    }
}

fn check_doorbells(model: &Model, report: &mut Diagnostics) {
    let spare = &model.board.spare.irqs;
    let mut taken = model.driven_lines();
    for (line, span) in model.fixed_doorbells() {
        let other = taken.iter().find(|(taken, _)| *taken == line);
        if other.is_some() || !spare.range().contains(&line) {
            let message = format!(
                "with `delivery=\"direct\"` a doorbell is a real line, and {line} is not free"
            );
            report
                .error(span, message)
                .also(other.and_then(|(_, span)| *span), "it is taken here")
                .help("remove `irq`, or choose another of the board's spare lines");
        }
        taken.push((line, Some(span)));
    }
}

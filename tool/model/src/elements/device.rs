//! `<device>`.

use septum_board::eemi::Needs;
use septum_board::extent::Extent;
use septum_board::{Board, Device, Irq, Trigger};
use septum_source::kind::{FLAG, Kind, NUMBER, SIZE, TEXT};
use septum_source::{Child, Diagnostics, Element, Field, Shape, Span, Spanned, suggest, value};

use super::delivery::{self, DELIVERY, Delivery};
use super::dma::{self, DMA};
use super::eemi;
use super::names::{self, NAME};
use super::pci;

pub static DEVICE: Shape = Shape {
    name: "Device",
    about: "A device that is passed through.",
    attributes: &[
        Field::required("name", NAME)
            .about("A device of the board, or a new name for one that is described here."),
        Field::optional("delivery", DELIVERY).about("How its interrupts reach the guest."),
        Field::optional("phys_addr", NUMBER).about("Its registers, if the board file lacks it."),
        Field::optional("size", SIZE).about("Their size."),
        Field::optional("dma", DMA).about("Whether an IOMMU confines it."),
        Field::optional("attachable", FLAG).about("Whether guests attach it at run time."),
        Field::optional("confidential", FLAG).about("Whether only a confidential VM can have it."),
        Field::optional("stream_id", NUMBER).about("Its stream in the IOMMU."),
        Field::optional("clocks", TEXT).about("Its clocks."),
        Field::optional("resets", TEXT).about("Its resets."),
        Field::optional("pci", TEXT)
            .about("A PCI function that the board file lacks, as 06.1 or 1c.0/00.0."),
        Field::optional("id", TEXT).about("That function's vendor and device, as 1b36:0010."),
        Field::optional("bars", TEXT).about("Its memory BARs, as 0:16KiB 2:8GiB:high."),
        Field::optional("pin", pci::PIN).about("Its interrupt pin."),
        Field::optional("msi", NUMBER)
            .about("How many MSI or MSI-X vectors it has, in place of its pin."),
    ],
    children: &[Child::new("irq", &LINE)],
    ..Shape::EMPTY
};

pub static LINE: Shape = Shape {
    name: "Line",
    attributes: &[
        Field::required("irq", NUMBER).about("The GIC's INTID, or the PLIC's or APLIC's source."),
        Field::optional("trigger", Kind::one_of("trigger", &TRIGGERS)),
    ],
    ..Shape::EMPTY
};

const TRIGGERS: [(&str, Trigger); 2] = [("level", Trigger::Level), ("edge", Trigger::Edge)];

/// A `<device>`.
pub struct OwnedDevice {
    /// The board's name for it, or the system file's own.
    pub name: Spanned<String>,
    /// What the board file or the system file says that it is.
    pub device: Device,
    /// How its interrupts reach the guest.
    pub delivery: Delivery,
    /// Where the file says that the guest attaches it at run time.
    pub attachable: Option<Span>,
    /// Where it says that only a confidential VM of the guest can have it.
    pub confidential: Option<Span>,
    /// Where it says that nothing confines the device's DMA.
    pub unprotected: Option<Span>,
    /// Where the file gives the registers.
    pub regs_span: Span,
    /// Where the file gives each of the device's lines.
    pub irq_spans: Vec<Span>,
    pub(crate) wishes: pci::Wishes,
}

impl OwnedDevice {
    /// One of the board's.
    pub(crate) fn known(name: Spanned<String>, device: &Device, unprotected: Option<Span>) -> Self {
        Self {
            device: device.clone(),
            delivery: Delivery::Checked,
            attachable: None,
            confidential: None,
            unprotected,
            regs_span: name.span,
            irq_spans: vec![name.span; device.irqs.len()],
            wishes: pci::Wishes::default(),
            name,
        }
    }

    /// Its lines.
    pub fn irqs(&self) -> impl Iterator<Item = (Irq, Span)> {
        self.device
            .irqs
            .iter()
            .copied()
            .zip(self.irq_spans.iter().copied())
    }

    /// Whether it may do DMA. Nothing is known of one that the system file describes.
    pub fn may_reach_memory(&self, board: &Board) -> bool {
        self.device.dma.is_some() || !board.devices.contains_key(&self.name.value)
    }
}

pub fn read(
    element: Element,
    board: &Board,
    default: Delivery,
    report: &mut Diagnostics,
) -> Option<OwnedDevice> {
    element.check_attributes(report);
    let delivery = delivery::read(element, board, default, report);
    let attachable = element.get("attachable", value::boolean, report);
    let attachable = attachable.filter(|flag| flag.value).map(|flag| flag.span);
    let confidential = element.get("confidential", value::boolean, report);
    let confidential = confidential.filter(|flag| flag.value).map(|flag| flag.span);
    let dma = dma::Stated::read(element, board, report);
    let needs = eemi::read(element, board, report);
    let mut owned = match element.attribute("pci") {
        Some(_) => function(element, board, dma, report)?,
        None => {
            refuse(element, &["id", "bars", "pin"], "needs `pci`", report);
            hardware(element, board, dma, needs, report)?
        }
    };
    owned.wishes.messages = pci::messages(element, board, &owned.device, report);
    if attachable.is_some() {
        refuse(
            element,
            &["pci", "msi"],
            "does not go with `attachable`",
            report,
        );
    }
    Some(OwnedDevice {
        delivery,
        attachable,
        confidential,
        ..owned
    })
}

fn refuse(element: Element, attributes: &[&str], why: &str, report: &mut Diagnostics) {
    for name in attributes {
        if let Some(attribute) = element.attribute(name) {
            report.error(attribute.span, format!("`{name}` {why}"));
        }
    }
}

/// A PCI function that the system file names.
fn function(
    element: Element,
    board: &Board,
    dma: dma::Stated,
    report: &mut Diagnostics,
) -> Option<OwnedDevice> {
    let others = ["phys_addr", "size", "stream_id", "clocks", "resets"];
    refuse(element, &others, "does not go with `pci`", report);
    for irq in element.children(report) {
        report.error(irq.span(), "a PCI function's line follows from its `pin`");
    }
    let name = element.get("name", names::parse, report)?;
    if board.devices.contains_key(&name.value) {
        report
            .error(
                name.span,
                format!("the board already describes `{}`", name.value),
            )
            .help("give only its name, or choose another name for a device of your own");
    }
    let (device, is_high) = pci::function(element, board, report)?;
    let mut owned = OwnedDevice::known(name, &device, dma.unprotected);
    owned.wishes.is_high = Some(is_high);
    Some(owned)
}

/// What any `<device>` says, whoever owns it.
pub fn hardware(
    element: Element,
    board: &Board,
    dma: dma::Stated,
    needs: Option<Needs>,
    report: &mut Diagnostics,
) -> Option<OwnedDevice> {
    let irq_elements = element.children(report);
    let (irqs, irq_spans) = irq_elements
        .iter()
        .filter_map(|&e| irq(e, board, report))
        .unzip();
    let name = element.get("name", names::parse, report)?;

    let described = ["phys_addr", "size"]
        .iter()
        .find_map(|name| element.attribute(name));
    let described = described
        .map(|a| a.span)
        .or(irq_elements.first().map(|irq| irq.span()))
        .or(element.attribute("stream_id").map(|a| a.span))
        .or(needs.as_ref().and(
            eemi::ATTRIBUTES
                .iter()
                .find_map(|name| Some(element.attribute(name)?.span)),
        ));
    match (board.devices.get(&name.value), described) {
        (Some(device), None) => Some(OwnedDevice::known(name, device, dma.unprotected)),
        (Some(_), Some(span)) => {
            report
                .error(
                    span,
                    format!("the board already describes `{}`", name.value),
                )
                .help("give only its name, or choose another name for a device of your own");
            None
        }
        (None, None) => {
            report
                .error(
                    name.span,
                    format!("`{}` has no device `{}`", board.name, name.value),
                )
                .help(suggest(
                    &name.value,
                    board.devices.keys().map(String::as_str),
                ))
                .help("a device that the board file lacks needs `phys_addr` and `size`");
            None
        }
        (None, Some(_)) => {
            let base = element.need("phys_addr", value::number, report);
            let size = element.need("size", value::size, report);
            let (base, size) = base.zip(size)?;
            let regs = Extent::new(base.value, size.value);
            if !regs.is_valid() {
                report.error(
                    size.span,
                    format!("{regs} is empty or beyond the address space"),
                );
                return None;
            }
            let device = Device {
                node: name.value.clone(),
                regs: vec![regs],
                irqs,
                dma: dma.master(),
                eemi: needs,
                ..Device::default()
            };
            Some(OwnedDevice {
                regs_span: base.span,
                irq_spans,
                ..OwnedDevice::known(name, &device, dma.unprotected)
            })
        }
    }
}

fn irq(element: Element, board: &Board, report: &mut Diagnostics) -> Option<(Irq, Span)> {
    element.check_attributes(report);
    element.children(report);

    let trigger = element.get("trigger", value::choice(&TRIGGERS), report);
    let irq = element.get("irq", |text| spi(text, board), report)?;
    Some((
        Irq {
            irq: irq.value,
            trigger: trigger.map_or(Trigger::Level, |t| t.value),
        },
        irq.span,
    ))
}

/// Parses the number of a line that a device can have.
pub fn spi(text: &str, board: &Board) -> Result<u32, String> {
    let lines = board.interrupt_controller.device_lines();
    let (first, last) = (lines.start, lines.end - 1);
    let irq = u32::try_from(value::number(text)?).ok();
    irq.filter(|irq| lines.contains(irq))
        .ok_or_else(|| format!("expected {first} to {last}: {}", board.line_numbering()))
}

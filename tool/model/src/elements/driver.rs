//! `<device>` in a `<protection_domain>`.

use septum_board::Board;
use septum_board::extent::Extent;
use septum_microkit::{Irq, Map, Pd, Perms, Region, System, Trigger};
use septum_protocols::driver::Model;
use septum_source::kind::{NUMBER, SIZE, TEXT};
use septum_source::{Child, Diagnostics, Element, Field, Shape, Spanned, value};

use super::device::{self, LINE, OwnedDevice};
use super::dma::{DMA, Stated};
use super::manages::PD_MANAGES;
use super::names::NAME;
use super::pages::page_address;

/// Microkit's `<protection_domain>`, which may also own devices and manage partitions.
pub static PD: Shape = Shape {
    name: "TopPd",
    children: &[
        Child::new("device", &DEVICE),
        Child::new("manages", &PD_MANAGES),
        Child::new("protection_domain", &CHILD),
    ],
    extends: Some(&septum_microkit::PD),
    ..septum_microkit::PD
};

static CHILD: Shape = Shape {
    name: "ChildPd",
    children: &[
        Child::refused("device"),
        Child::new("manages", &PD_MANAGES),
        Child::new("protection_domain", &CHILD),
    ],
    extends: Some(&septum_microkit::PD),
    ..septum_microkit::PD
};

static DEVICE: Shape = Shape {
    name: "PdDevice",
    about: "A device that this PD drives. Its DMA reaches only the PD's regions.",
    attributes: &[
        Field::required("name", NAME)
            .about("A device of the board, or a new name for one that is described here."),
        Field::optional("vaddr", NUMBER).about("Where the PD has its first page of registers."),
        Field::optional("id", NUMBER).about("The channel of its first line."),
        Field::optional("setvar_vaddr", TEXT),
        Field::optional("phys_addr", NUMBER).about("Its registers, if the board file lacks it."),
        Field::optional("size", SIZE).about("Their size."),
        Field::optional("dma", DMA).about("Whether an IOMMU confines it."),
        Field::optional("stream_id", NUMBER).about("Its stream in the IOMMU."),
    ],
    children: &[Child::new("irq", &LINE)],
    ..Shape::EMPTY
};

/// A PD that owns devices.
pub struct Driver {
    /// A plain PD's name; or, for Septum's driver, that of its one device.
    pub name: Spanned<String>,
    /// In the file's order.
    pub devices: Vec<OwnedDevice>,
    /// What Septum's driver drives. A plain PD has `None`.
    pub model: Option<Model>,
}

impl Driver {
    /// Its devices that do DMA.
    pub fn masters(&self) -> impl Iterator<Item = &OwnedDevice> {
        (self.devices.iter()).filter(|owned| owned.device.dma.is_some())
    }
}

fn children<'a>(element: Element<'a>, name: &str) -> impl Iterator<Item = Element<'a>> {
    element.elements().filter(move |it| it.name() == name)
}

/// Whether a `<protection_domain>`, or one inside it, has an element called `name`.
pub fn has(pd: Element, name: &str) -> bool {
    children(pd, name).next().is_some() || children(pd, "protection_domain").any(|it| has(it, name))
}

/// Reads the devices of a PD that is in `plain`, and gives it their registers and lines there.
pub fn read(
    element: Element,
    board: &Board,
    plain: &mut System,
    report: &mut Diagnostics,
) -> Option<Driver> {
    for child in children(element, "protection_domain").filter(|&it| has(it, "device")) {
        report
            .error(child.span(), "a PD that has a <device> cannot be a child")
            .help("its parent could start it before its DMA is confined");
    }
    let System { pds, regions, .. } = plain;
    let pd = pds.iter_mut().find(|it| it.span == Some(element.span()))?;
    let own = |child: Element| {
        child.check_attributes(report);
        let dma = Stated::read(child, board, report);
        let owned = device::hardware(child, board, dma, None, report)?;
        give_registers(child, &owned, pd, regions, report);
        give_lines(child, &owned, pd, report);
        Some(owned)
    };
    let devices = Vec::from_iter(children(element, "device").filter_map(own));
    let (value, span) = (pd.name.clone(), element.span());
    (!devices.is_empty()).then_some(Driver {
        name: Spanned { value, span },
        devices,
        model: None,
    })
}

/// Maps each frame that the PD does not map itself. They keep their distances from each other.
fn give_registers(
    element: Element,
    owned: &OwnedDevice,
    pd: &mut Pd,
    regions: &mut Vec<Region>,
    report: &mut Diagnostics,
) {
    let first = owned.device.regs[0].pages().base;
    let vaddr = element.get("vaddr", page_address, report);
    let mut setvar_vaddr = element.get("setvar_vaddr", value::non_empty, report);
    for (number, pages) in owned.device.regs.iter().map(|it| it.pages()).enumerate() {
        let place = |region: &Region| Some(Extent::new(region.phys_addr?, region.size));
        let mut there = regions
            .iter()
            .filter(|it| place(it).is_some_and(|it| it.contains(pages)));
        if there.any(|region| pd.maps.iter().any(|map| map.mr == region.name)) {
            let given = (vaddr.map(|it| it.span)).or(setvar_vaddr.take().map(|it| it.span));
            if let Some(span) = given.filter(|_| number == 0) {
                let message = format!("`{}` already maps `{}`", pd.name, owned.name.value);
                report.error(span, message).help("remove the attribute");
            }
            continue;
        }
        let name = format!("septum-device{number}_{}", owned.name.value);
        let address = (vaddr.map_or(first, |it| it.value) + pages.base).saturating_sub(first);
        let span = Some(owned.regs_span);
        pd.maps.push(Map {
            cached: false,
            setvar_vaddr: setvar_vaddr.take().map(|it| it.value),
            span,
            ..Map::new(&name, address, Perms::RW)
        });
        if regions.iter().all(|region| region.name != name) {
            regions.push(Region {
                phys_addr: Some(pages.base),
                span,
                ..Region::new(name, pages.size)
            });
        }
    }
}

fn give_lines(element: Element, owned: &OwnedDevice, pd: &mut Pd, report: &mut Diagnostics) {
    let Some(first) = element.get("id", value::number, report) else {
        return;
    };
    if owned.device.irqs.is_empty() {
        let message = format!("`{}` has no interrupt", owned.name.value);
        report.error(first.span, message).help("remove `id`");
    }
    for (number, line) in (0..).zip(&owned.device.irqs) {
        let trigger = match line.trigger {
            septum_board::Trigger::Level => Trigger::Level,
            septum_board::Trigger::Edge => Trigger::Edge,
        };
        pd.irqs.push(Irq {
            span: Some(first.span),
            ..Irq::new(line.irq.into(), first.value.saturating_add(number), trigger)
        });
    }
}

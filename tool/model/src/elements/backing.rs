//! What is behind a `<network>` or a `<disk>`: a device of the board's, or sDDF.

use septum_board::{Board, DRIVEN};
use septum_microkit::System;
use septum_protocols::driver::DATA_SIZE;
use septum_protocols::served::{FRAME, link};
use septum_source::kind::{NUMBER, TEXT};
use septum_source::{Diagnostics, Element, Field, Shape, Spanned, suggest, value};

use super::channel::channel;
use super::device::OwnedDevice;
use super::dma::Stated;
use super::driver::Driver;
use super::names;

const PEER: Field = Field::required("pd", TEXT).about("The PD at the other end.");
const CHANNEL: Field = Field::required("id", NUMBER).about("That PD's channel to its client.");
const BUFFERS: Field = Field::required("buffers", NUMBER).about("The capacity of each queue.");

pub static SDDF_BLOCKS: Shape = Shape {
    name: "SddfBlocks",
    about: "The regions of a client of sDDF's block virtualiser, whose place this disk takes.",
    attributes: &[
        PEER,
        CHANNEL,
        BUFFERS,
        Field::required("requests", TEXT),
        Field::required("responses", TEXT),
        Field::required("data", TEXT),
        Field::required("info", TEXT),
    ],
    ..Shape::EMPTY
};

pub static SDDF_FRAMES: Shape = Shape {
    name: "SddfFrames",
    about: "The regions of one direction of a client of sDDF's network, whose place this switch takes.",
    attributes: &[
        PEER,
        CHANNEL,
        BUFFERS,
        Field::required("free", TEXT),
        Field::required("active", TEXT),
        Field::required("data", TEXT),
    ],
    ..Shape::EMPTY
};

/// Where a network's frames leave the system, or a disk's blocks are.
pub enum Backing {
    /// The position among the model's drivers of one of Septum's.
    Driver(Spanned<usize>),
    /// A disk's one link; or a network's for receiving, and for sending.
    Sddf(Vec<SddfLink>),
}

/// A link to one of the user's PDs.
pub struct SddfLink {
    /// That PD.
    pub pd: Spanned<String>,
    /// Its end of the channel.
    pub id: u64,
    /// That of each queue.
    pub capacity: u32,
    /// Each region, with its offset in a [`link`].
    pub regions: Vec<(String, u64)>,
}

/// Reads that of an element. A device that it is the first to name gets one of the `drivers`.
pub fn read(
    element: Element,
    (board, plain): (&Board, &System),
    drivers: &mut Vec<Driver>,
    report: &mut Diagnostics,
) -> Option<Backing> {
    let is_card = element.name() == "network";
    let names: &[_] = if is_card {
        &["sddf_rx", "sddf_tx"]
    } else {
        &["sddf"]
    };
    let links = Vec::from_iter(
        names
            .iter()
            .filter_map(|it| element.at_most_one(it, report)),
    );
    match (element.attribute("device"), links.first()) {
        (Some(device), Some(link)) => {
            let message = format!("<{}> takes the place of `device`", link.name());
            (report.error(link.span(), message)).also(device.span, "remove one of them");
            None
        }
        (Some(_), None) => driver(element, is_card, board, drivers, report).map(Backing::Driver),
        (None, first) => {
            if let Some(dma) = element.attribute("dma") {
                report.error(dma.span, "`dma` needs `device`");
            }
            if links.len() != names.len() {
                report.error(first?.span(), "<sddf_rx> and <sddf_tx> go together");
                return None;
            }
            let links = Vec::from_iter(links.into_iter().map(|it| sddf(it, plain, report)));
            links.into_iter().collect::<Option<_>>().map(Backing::Sddf)
        }
    }
}

fn driver(
    element: Element,
    is_card: bool,
    board: &Board,
    drivers: &mut Vec<Driver>,
    report: &mut Diagnostics,
) -> Option<Spanned<usize>> {
    let unprotected = Stated::read_mode(element, report).unprotected;
    let name = element.get("device", names::parse, report)?;
    let suits = |device: &septum_board::Device| device.model().filter(|it| it.is_card() == is_card);
    let known = board.devices.get(&name.value);
    let Some((device, model)) = known.and_then(|device| Some((device, suits(device)?))) else {
        let what = if is_card { "network card" } else { "disk" };
        let message = format!(
            "`{}` has no {what} `{}` that Septum can drive",
            board.name, name.value
        );
        let others = board.devices.iter().filter(|(_, it)| suits(it).is_some());
        let models = DRIVEN.iter().filter(|(_, it)| it.is_card() == is_card);
        let models = Vec::from_iter(models.map(|(name, _)| format!("`{name}`"))).join(", ");
        (report.error(name.span, message))
            .help(suggest(&name.value, others.map(|(name, _)| name.as_str())))
            .help(format!("it drives {models}, with a `dma` and a line"));
        return None;
    };
    // A second network on one card gets a driver of its own, and so the error for two owners.
    let is_same = |it: &Driver| !is_card && it.model.is_some() && it.name.value == name.value;
    let found = drivers.iter().position(is_same);
    if let Some(first) = found.map(|at| &drivers[at].devices[0])
        && first.unprotected.is_some() != unprotected.is_some()
    {
        let message = format!("the disks on `{}` must agree on `dma`", name.value);
        (report.error(name.span, message)).also(first.name.span, "the first is here");
    }
    let (value, span) = (found.unwrap_or(drivers.len()), name.span);
    drivers.extend(found.is_none().then(|| Driver {
        devices: vec![OwnedDevice::known(name.clone(), device, unprotected)],
        name,
        model: Some(model),
    }));
    Some(Spanned { value, span })
}

fn sddf(element: Element, plain: &System, report: &mut Diagnostics) -> Option<SddfLink> {
    element.check_attributes(report);
    element.children(report);
    let capacity = |text: &str| match value::number(text)? {
        count @ 2..=0x8000 if count.is_power_of_two() => Ok(count),
        _ => Err("it must be a power of two from 2 to 32768".into()),
    };
    let pd = |text: &str| match plain.all_pds().iter().any(|pd| pd.name == text.trim()) {
        true => Ok(text.trim().to_owned()),
        false => Err("there is no such PD".into()),
    };
    let (pd, id) = (
        element.get("pd", pd, report),
        element.get("id", channel, report),
    );
    let capacity = element.get("buffers", capacity, report);
    let count = capacity.map_or(0, |it| it.value);
    // Each with the bytes that it must hold: a queue has its counters, and then its entries.
    let [first, second] = link::QUEUES;
    let parts = match element.name() {
        "sddf" => vec![
            ("requests", first, 16 + 32 * count),
            ("responses", second, 8 + 12 * count),
            ("data", link::DATA, DATA_SIZE),
            ("info", link::INFO, 0),
        ],
        _ => vec![
            ("free", first, 8 + 16 * count),
            ("active", second, 8 + 16 * count),
            ("data", link::DATA, FRAME * count),
        ],
    };
    let regions = Vec::from_iter(parts.into_iter().map(|(attribute, offset, least)| {
        let region = |text: &str| match plain.regions.iter().find(|it| it.name == text.trim()) {
            Some(it) if (least..=link::PART).contains(&it.size) => Ok(it.name.clone()),
            Some(_) => Err(format!(
                "it must have {least:#x} to {:#x} bytes",
                link::PART
            )),
            None => Err("there is no such <memory_region>".into()),
        };
        Some((element.get(attribute, region, report)?.value, offset))
    }));
    Some(SddfLink {
        pd: pd?,
        id: id?.value,
        capacity: capacity?.value as u32,
        regions: regions.into_iter().collect::<Option<_>>()?,
    })
}

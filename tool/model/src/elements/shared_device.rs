//! `<network>`, `<disk>` and `<vsock>`.

use std::ops::Range;
use std::time::Duration;

use septum_board::Board;
use septum_microkit::System;
use septum_protocols::served::MAX_MEMBERS;
use septum_source::kind::{FLAG, Kind, NUMBER, RATE, SIZE, TEXT};
use septum_source::{Child, Diagnostics, Element, Field, Shape, Spanned, value};

use super::backing::{self, Backing, SDDF_BLOCKS, SDDF_FRAMES};
use super::dma::DMA;
use super::driver::Driver;
use super::names::{self, NAME};
use super::pages::{page_offset, page_size};
use super::partition::{FILE, Partition, path};
use super::shared_memory::{PERMS, WRITABLE, look_up};

pub static NETWORK: Shape = Shape {
    name: "Network",
    about: "An Ethernet switch, with a virtio card in each member.",
    attributes: &[
        Field::required("name", NAME),
        Field::optional("device", NAME).about("The board's card, which joins it to the world."),
        Field::optional("dma", DMA).about("Whether an IOMMU confines that."),
    ],
    children: &[
        Child::new("member", &STATION),
        Child::new("sddf_rx", &SDDF_FRAMES),
        Child::new("sddf_tx", &SDDF_FRAMES),
        Child::new("back_end", &FILE),
    ],
    ..Shape::EMPTY
};

pub static DISK: Shape = Shape {
    name: "Disk",
    about: "A virtio disk, in RAM or on a medium. It survives its members' restarts.",
    attributes: &[
        Field::required("name", NAME),
        Field::required("size", SIZE),
        Field::optional("path", TEXT).about("The file with its first contents."),
        Field::optional("device", NAME).about("The board's disk, of which it is a range."),
        Field::optional("offset", SIZE).about("Where that range starts."),
        Field::optional("dma", DMA).about("Whether an IOMMU confines that disk."),
    ],
    children: &[
        Child::new("member", &USER),
        Child::new("sddf", &SDDF_BLOCKS),
        Child::new("back_end", &FILE),
    ],
    ..Shape::EMPTY
};

pub static VSOCK: Shape = Shape {
    name: "Vsock",
    about: "Stream sockets between its members.",
    attributes: &[Field::required("name", NAME)],
    children: &[
        Child::new("member", &CONTEXT),
        Child::new("back_end", &FILE),
    ],
    ..Shape::EMPTY
};

static STATION: Shape = Shape {
    name: "NetworkMember",
    attributes: &[
        Field::required("partition", NAME),
        Field::optional(
            "mac",
            Kind::matching("mac", r"[0-9A-Fa-f]{2}([:\-][0-9A-Fa-f]{2}){5}"),
        ),
        Field::optional("rate", RATE).about("The most frames that it may send, as 2000/1s."),
        Field::optional("bridge", FLAG).about("It may use addresses that no member has."),
    ],
    ..Shape::EMPTY
};

static USER: Shape = Shape {
    name: "DiskMember",
    attributes: &[
        Field::required("partition", NAME),
        Field::optional("perms", PERMS),
    ],
    ..Shape::EMPTY
};

static CONTEXT: Shape = Shape {
    name: "VsockMember",
    attributes: &[
        Field::required("partition", NAME),
        Field::optional("cid", NUMBER).about("Its address, from 3 up."),
    ],
    ..Shape::EMPTY
};

/// A `<network>`, a `<disk>` or a `<vsock>`.
pub struct SharedDevice {
    /// Unique among all three.
    pub name: Spanned<String>,
    /// Which it is.
    pub class: Class,
    /// In the file's order.
    pub members: Vec<Client>,
    /// Its card or its medium.
    pub backing: Option<Backing>,
    /// The user's own back end.
    pub back_end: Option<Spanned<String>>,
}

/// A kind of shared device.
pub enum Class {
    /// A `<network>`.
    Network,
    /// A `<disk>`.
    Disk {
        /// In bytes; whole pages.
        size: Spanned<u64>,
        /// The file with its first contents.
        path: Option<Spanned<String>>,
        /// Where it starts on its medium; whole pages.
        offset: u64,
    },
    /// A `<vsock>`.
    Vsock,
}

/// A `<member>` of a shared device.
pub struct Client {
    /// Its position among the partitions.
    pub partition: Spanned<usize>,
    /// Its MAC address, with the first byte lowest; or its context identifier.
    pub address: Spanned<u64>,
    /// Whether it may write the disk, or is a bridge.
    pub is_privileged: bool,
    /// The most frames that it may send in a period.
    pub rate: Option<(u64, Duration)>,
}

impl SharedDevice {
    /// The position among the model's drivers of that of its card or its medium.
    pub fn driver(&self) -> Option<usize> {
        match &self.backing {
            Some(Backing::Driver(driver)) => Some(driver.value),
            _ => None,
        }
    }

    /// The bytes that it takes of its medium, if it is a disk.
    pub fn range(&self) -> Option<Range<u64>> {
        match self.class {
            Class::Disk { size, offset, .. } => Some(offset..offset + size.value),
            _ => None,
        }
    }

    /// Whether it is a disk that a member may write.
    pub fn is_written(&self) -> bool {
        self.range().is_some() && self.members.iter().any(|it| it.is_privileged)
    }
}

impl Class {
    /// The name of its element.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Disk { .. } => "disk",
            Self::Vsock => "vsock",
        }
    }
}

/// The names of the three elements.
pub const ELEMENTS: [&str; 3] = ["network", "disk", "vsock"];

/// Reads the shared device that is `number` in the file. It may add to the `drivers`.
pub fn read(
    element: Element,
    number: usize,
    (board, plain, partitions): (&Board, &System, &[Partition]),
    drivers: &mut Vec<Driver>,
    report: &mut Diagnostics,
) -> Option<SharedDevice> {
    element.check_attributes(report);
    let children = element.children(report);
    let name = element.get("name", names::parse, report);
    let size = (element.name() == "disk").then(|| element.get("size", page_size, report));
    let class = match element.name() {
        "network" => Class::Network,
        "vsock" => Class::Vsock,
        _ => Class::Disk {
            path: element.get("path", value::non_empty, report),
            offset: (element.get("offset", page_offset, report)).map_or(0, |it| it.value),
            size: size.flatten().unwrap_or(Spanned {
                value: 0,
                span: element.span(),
            }),
        },
    };
    if let Class::Disk { .. } = class {
        let has_medium =
            element.attribute("device").is_some() || children.iter().any(|it| it.name() == "sddf");
        let (attribute, message) = match has_medium {
            true => ("path", "`path` is only for a disk in RAM"),
            false => ("offset", "`offset` needs `device`"),
        };
        if let Some(misplaced) = element.attribute(attribute) {
            report.error(misplaced.span, message);
        }
    }
    let backing = (element.name() != "vsock")
        .then(|| backing::read(element, (board, plain), drivers, report))
        .flatten();
    let listed = Vec::from_iter(children.into_iter().filter(|it| it.name() == "member"));
    if listed.is_empty() {
        report
            .error(
                element.span(),
                format!("<{}> has no <member>", class.word()),
            )
            .help("add <member partition=\"…\"/> for each partition that uses it");
    }
    let mut members: Vec<Client> = Vec::new();
    for child in listed {
        let Some(new) = client(child, &class, number, partitions, report) else {
            continue;
        };
        match members.iter().find_map(|old| clash(&class, old, &new)) {
            Some((message, [first, second])) => {
                report
                    .error(second, message)
                    .also(first, "the other is here");
            }
            None if members.len() == MAX_MEMBERS => {
                let message = format!("a <{}> has at most {MAX_MEMBERS} members", element.name());
                report.error(new.partition.span, message);
            }
            None => members.push(new),
        }
    }
    let back_end = element.at_most_one("back_end", report);
    Some(SharedDevice {
        back_end: back_end.and_then(|it| path(it, report)),
        name: name.filter(|_| size.is_none_or(|size| size.is_some()))?,
        class,
        members,
        backing,
    })
}

fn clash(
    class: &Class,
    old: &Client,
    new: &Client,
) -> Option<(&'static str, [septum_source::Span; 2])> {
    let members = [old, new].map(|it| it.partition.span);
    match class {
        _ if old.partition.value == new.partition.value => {
            Some(("this member is listed twice", members))
        }
        Class::Disk { .. } => (old.is_privileged && new.is_privileged).then_some((
            "two members may write this disk; give one of them perms=\"r\"",
            members,
        )),
        _ => (old.address.value == new.address.value).then_some((
            "two members have the same address",
            [old, new].map(|it| it.address.span),
        )),
    }
}

fn client(
    element: Element,
    class: &Class,
    number: usize,
    partitions: &[Partition],
    report: &mut Diagnostics,
) -> Option<Client> {
    element.check_attributes(report);
    element.children(report);
    let names = Vec::from_iter(partitions.iter().map(|it| it.name.value.as_str()));
    let partition = look_up(element, "partition", &names, report)?;
    let (index, mut rate) = (partition.value as u64, None);
    let (given, usual, is_privileged) = match class {
        Class::Network => {
            rate = element.get("rate", frames, report).map(|it| it.value);
            let is_bridge = element.get("bridge", value::boolean, report);
            // 02:53:50:00, the device's number, and the partition's from 1.
            let usual = 0x50_5302 | (number as u64) << 32 | (index + 1) << 40;
            (
                element.get("mac", mac, report),
                usual,
                is_bridge.is_some_and(|it| it.value),
            )
        }
        Class::Disk { .. } => {
            let perms = element.get("perms", value::choice(&WRITABLE), report);
            (None, 0, perms.is_none_or(|it| it.value))
        }
        Class::Vsock => (element.get("cid", context, report), index + 3, false),
    };
    Some(Client {
        address: given.unwrap_or(partition.map(|_| usual)),
        partition,
        is_privileged,
        rate,
    })
}

fn mac(text: &str) -> Result<u64, String> {
    let is_byte = |pair: &str| pair.len() == 2 && pair.bytes().all(|it| it.is_ascii_hexdigit());
    let pairs = Vec::from_iter(text.trim().split([':', '-']));
    if pairs.len() != 6 || !pairs.iter().all(|pair| is_byte(pair)) {
        return Err("expected six bytes, such as `52:54:00:12:34:56`".into());
    }
    match u64::from_str_radix(&pairs.concat(), 16).map(|it| it.swap_bytes() >> 16) {
        Ok(address @ 1..) if address & 1 == 0 => Ok(address),
        _ => Err("a card's address is not zero, and its first byte is even".into()),
    }
}

fn context(text: &str) -> Result<u64, String> {
    match value::number(text)? {
        number @ 3..0xffff_ffff => Ok(number),
        _ => Err("it must be from 3 to 0xffff_fffe".into()),
    }
}

fn frames(text: &str) -> Result<(u64, Duration), String> {
    let parts = text.split_once('/');
    let (frames, period) = parts.ok_or("expected frames and a period, such as `2000/1s`")?;
    let (frames, period) = (value::number(frames)?, value::time(period)?);
    let periods = Duration::from_micros(1)..=Duration::from_secs(3600);
    match frames != 0 && periods.contains(&period) && period.subsec_nanos() % 1000 == 0 {
        true => Ok((frames, period)),
        false => Err("it needs at least one frame, in whole microseconds up to 3600s".into()),
    }
}

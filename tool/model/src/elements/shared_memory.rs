//! `<shared_memory>`.

use std::time::Duration;

use septum_board::Board;
use septum_management::Rights;
use septum_microkit::System;
use septum_source::kind::{FLAG, Kind, NUMBER, SIZE, TEXT, TIME};
use septum_source::{Child, Diagnostics, Element, Field, Shape, Spanned, suggest, value};

use super::channel::channel;
use super::device;
use super::names::{self, NAME};
use super::pages::{page_address, page_size};
use super::partition::Partition;

pub static SHARED_MEMORY: Shape = Shape {
    name: "SharedMemory",
    about: "Memory with doorbells, which survives a restart.",
    attributes: &[
        Field::required("name", NAME),
        Field::required("size", SIZE),
        Field::optional("phys_addr", NUMBER),
        Field::optional("cached", FLAG).about("Use false if any member maps it uncached."),
    ],
    children: &[Child::new("member", &MEMBER)],
    ..Shape::EMPTY
};

static MEMBER: Shape = Shape {
    name: "Member",
    attributes: &[
        Field::optional("partition", NAME).about("The guest that is a member."),
        Field::optional("pd", TEXT).about("Or the plain PD that is."),
        Field::optional("perms", PERMS),
        Field::optional("vaddr", NUMBER).about("Where the member sees it."),
        Field::optional("irq", NUMBER).about("A guest's doorbell interrupt."),
        Field::optional("id", NUMBER).about("A PD's channel to the first other member."),
        Field::optional("notify", FLAG).about("Whether it may ring the others."),
        Field::optional("interval", TIME).about("The least time between two rings that reach it."),
    ],
    ..Shape::EMPTY
};

pub(super) const PERMS: Kind = Kind::one_of("access", &WRITABLE);
pub(super) const WRITABLE: [(&str, bool); 2] = [("r", false), ("rw", true)];

/// A `<shared_memory>`, or one that Septum adds.
pub struct SharedMemory {
    /// Unique among shared memories.
    pub name: Spanned<String>,
    /// In bytes; whole pages.
    pub size: Spanned<u64>,
    /// Its physical address, if the file says.
    pub phys_addr: Option<Spanned<u64>>,
    /// If false, it is mapped as device memory.
    pub cached: bool,
    /// In the file's order.
    pub members: Vec<Member>,
    /// What it is for.
    pub purpose: Purpose,
}

/// What a shared memory is for. In those that Septum adds, the second member is a steward.
#[derive(Clone, PartialEq)]
pub enum Purpose {
    /// Whatever its members make of it.
    Own,
    /// A manager's calls.
    Mailbox {
        /// The position of the partition that it manages.
        managed: usize,
        /// That one's name.
        name: String,
        /// What the manager may do to it.
        rights: Rights,
    },
    /// A guest's word that its update works.
    Confirmation,
}

/// A `<member>`.
pub struct Member {
    /// The guest or PD.
    pub who: Spanned<Who>,
    /// Whether it may write the memory.
    pub writable: bool,
    /// Where it sees the memory, if the file says.
    pub vaddr: Option<Spanned<u64>>,
    /// Whether it may ring the others.
    pub notify: bool,
    /// The least time between two rings that reach it.
    pub interval: Option<Spanned<Duration>>,
}

/// The guest or PD that is a member.
pub enum Who {
    /// An index into the partitions, and its doorbell's line if the file fixes that.
    Partition {
        /// Its position among the partitions.
        index: usize,
        /// Its doorbell's line.
        irq: Option<Spanned<u32>>,
    },
    /// A plain PD, and its channel to the other members if it has one.
    Pd {
        /// The PD's name.
        name: String,
        /// Its channel to the first other member.
        id: Option<Spanned<u64>>,
    },
}

impl Who {
    /// Whether both are the same guest or PD.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Partition { index: a, .. }, Self::Partition { index: b, .. }) => a == b,
            (Self::Pd { name: a, .. }, Self::Pd { name: b, .. }) => a == b,
            _ => false,
        }
    }
}

impl Member {
    /// Whether it has a doorbell. A PD has one only if the file gives it channels.
    pub fn has_bell(&self) -> bool {
        !matches!(self.who.value, Who::Pd { id: None, .. })
    }

    /// Whether its rings reach the other members.
    pub fn rings(&self) -> bool {
        self.has_bell() && self.notify
    }

    /// Whether it is a plain PD.
    pub fn is_pd(&self) -> bool {
        matches!(self.who.value, Who::Pd { .. })
    }
}

impl SharedMemory {
    /// For a mailbox: the partition that is managed through it.
    pub fn managed(&self) -> Option<usize> {
        match self.purpose {
            Purpose::Mailbox { managed, .. } => Some(managed),
            _ => None,
        }
    }

    /// What stands for it in the names of C macros.
    pub fn tag(&self) -> String {
        match &self.purpose {
            Purpose::Own => format!("shm_{}", self.name.value),
            Purpose::Mailbox { name, .. } => format!("manages_{name}"),
            Purpose::Confirmation => "update".into(),
        }
    }

    /// The members other than `member` that have a doorbell.
    pub fn fellows<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = &'a Member> {
        let all = self.members.iter();
        all.filter(move |other| other.has_bell() && !std::ptr::eq(*other, member))
    }

    /// Its members among the `partitions` whose addresses are physical.
    pub fn physical_members<'a>(
        &'a self,
        partitions: &'a [Partition],
        board: &'a Board,
    ) -> impl Iterator<Item = &'a Member> {
        self.members.iter().filter(|member| match member.who.value {
            Who::Partition { index, .. } => partitions[index].is_physical(board),
            Who::Pd { .. } => false,
        })
    }
}

pub fn read(
    element: Element,
    board: &Board,
    partitions: &[Partition],
    plain: &System,
    report: &mut Diagnostics,
) -> Option<SharedMemory> {
    element.check_attributes(report);
    let name = element.get("name", names::parse, report);
    let size = element.get("size", page_size, report);
    let phys_addr = element.get("phys_addr", page_address, report);
    let cached = element
        .get("cached", value::boolean, report)
        .is_none_or(|c| c.value);

    let children = element.children(report);
    if children.is_empty() {
        report
            .error(element.span(), "<shared_memory> has no <member>")
            .help("add <member partition=\"…\" perms=\"rw\"/> for each partition that shares it");
    }
    let mut members: Vec<Member> = Vec::new();
    for child in children {
        let Some(member) = member(child, board, partitions, plain, report) else {
            continue;
        };
        match members.iter().find(|it| it.who.value.is(&member.who.value)) {
            Some(first) => {
                report
                    .error(member.who.span, "this member is listed twice")
                    .also(first.who.span, "it is first listed here");
            }
            None => members.push(member),
        }
    }
    Some(SharedMemory {
        name: name?,
        size: size?,
        phys_addr,
        cached,
        members,
        purpose: Purpose::Own,
    })
}

fn member(
    element: Element,
    board: &Board,
    partitions: &[Partition],
    plain: &System,
    report: &mut Diagnostics,
) -> Option<Member> {
    element.children(report);
    let perms = element.get("perms", value::choice(&WRITABLE), report);
    let notify = element
        .get("notify", value::boolean, report)
        .is_none_or(|n| n.value);
    let interval = element.get("interval", interval, report);
    let (who, vaddr) = if element.attribute("pd").is_some() {
        element.check_attributes_without(&["partition", "irq"], report);
        let id = element.get("id", channel, report);
        let vaddr = element.need("vaddr", page_address, report);
        let names: Vec<_> = plain.all_pds().iter().map(|pd| pd.name.as_str()).collect();
        let found = look_up(element, "pd", &names, report)?;
        (
            found.map(|index| Who::Pd {
                name: names[index].into(),
                id,
            }),
            vaddr,
        )
    } else {
        element.check_attributes_without(&["id"], report);
        let irq = element.get("irq", |text| device::spi(text, board), report);
        let vaddr = element.get("vaddr", page_address, report);
        let names: Vec<_> = partitions.iter().map(|p| p.name.value.as_str()).collect();
        let found = look_up(element, "partition", &names, report)?;
        (found.map(|index| Who::Partition { index, irq }), vaddr)
    };
    Some(Member {
        who,
        writable: perms.is_none_or(|perms| perms.value),
        vaddr,
        notify,
        interval,
    })
}

fn interval(text: &str) -> Result<Duration, String> {
    let time = value::time(text)?;
    let sensible = Duration::from_micros(1)..=Duration::from_secs(3600);
    sensible
        .contains(&time)
        .then_some(time)
        .ok_or("it must be from 1us to 3600s".into())
}

/// The position among `names` of the one that an attribute gives.
pub(super) fn look_up(
    element: Element,
    attribute: &str,
    names: &[&str],
    report: &mut Diagnostics,
) -> Option<Spanned<usize>> {
    let name = element.need(attribute, value::non_empty, report)?;
    let index = names.iter().position(|known| *known == name.value);
    if index.is_none() {
        report
            .error(
                name.span,
                format!("there is no {attribute} called `{}`", name.value),
            )
            .help(suggest(&name.value, names.iter().copied()));
    }
    index.map(|index| name.map(|_| index))
}

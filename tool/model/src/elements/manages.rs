//! `<manages>`, and the memory through which a steward hears from managers and from its guest.

use septum_board::extent::PAGE;
use septum_management::steward::{self, MAX_MANAGERS};
use septum_management::{Mailbox, Rights};
use septum_microkit::System;
use septum_source::kind::{Kind, NUMBER};
use septum_source::{Diagnostics, Element, Field, Shape, Span, Spanned, value};

use super::channel::channel;
use super::names::NAME;
use super::pages::page_address;
use super::partition::Partition;
use super::shared_memory::{Member, Purpose, SharedMemory, Who, look_up};

const PARTITION: Field = Field::required("partition", NAME).about("The partition that is managed.");
const MAY: Field =
    Field::required("may", RIGHTS).about("Some of status, restart, update and dump.");
const RIGHTS: Kind = Kind::matching(
    "rights",
    r"(status|restart|update|dump)(\s*,\s*(status|restart|update|dump))*",
);

pub static MANAGES: Shape = Shape {
    name: "Manages",
    about: "Named rights over a partition.",
    attributes: &[PARTITION, MAY],
    ..Shape::EMPTY
};

pub static PD_MANAGES: Shape = Shape {
    name: "PdManages",
    attributes: &[
        PARTITION,
        MAY,
        Field::required("vaddr", NUMBER).about("Where the PD has its mailbox, of 64 KiB."),
        Field::required("id", NUMBER).about("Its channel to the partition's steward."),
    ],
    ..MANAGES
};

/// The name of the PD that serves a partition's managers.
pub fn steward_name(partition: &Partition) -> String {
    format!("septum-steward_{}", partition.name.value)
}

fn rights(text: &str) -> Result<Rights, String> {
    let mut words = text.split(',');
    words.try_fold(Rights::default(), |all, word| {
        Ok(all.and(value::choice(&Rights::ALL)(word)?))
    })
}

fn member(who: Spanned<Who>, vaddr: Option<Spanned<u64>>, notify: bool) -> Member {
    Member {
        who,
        writable: true,
        vaddr,
        notify,
        interval: None,
    }
}

/// A steward's side of some memory.
fn steward(partition: &Partition, address: u64, channel: Option<u64>, span: Span) -> Member {
    let here = |value| Spanned { value, span };
    let (name, id) = (steward_name(partition), channel.map(here));
    member(
        here(0).map(|_| Who::Pd { name, id }),
        Some(here(address)),
        false,
    )
}

/// Each `<manages>` under `parent`, with whose it is.
fn elements<'a>(parent: Element<'a>, plain: &System, all: &mut Vec<(Who, Element<'a>)>) {
    let mut partitions = 0..;
    for owner in parent.elements() {
        let pd = plain
            .all_pds()
            .into_iter()
            .find(|it| it.span == Some(owner.span()));
        let index = (owner.name() == "partition")
            .then(|| partitions.next())
            .flatten();
        for element in owner.elements().filter(|it| it.name() == "manages") {
            let guest = index.map(|index| Who::Partition { index, irq: None });
            let pd = pd.map(|pd| Who::Pd {
                name: pd.name.clone(),
                id: None,
            });
            all.extend(guest.or(pd).map(|who| (who, element)));
        }
        if pd.is_some() {
            elements(owner, plain, all);
        }
    }
}

/// A mailbox for each `<manages>`, and a page in which to confirm for each `<update>`.
pub fn read(
    root: Element,
    partitions: &[Partition],
    plain: &System,
    report: &mut Diagnostics,
) -> Vec<SharedMemory> {
    let (mut found, mut all) = (Vec::new(), Vec::new());
    elements(root, plain, &mut found);
    for (who, element) in found {
        let mailbox = mailbox(who, element, partitions, &all, report);
        all.extend(mailbox);
    }
    for (index, partition) in partitions.iter().enumerate() {
        let Some(at) = partition.update.as_ref().map(|it| it.size) else {
            continue;
        };
        let guest = member(at.map(|_| Who::Partition { index, irq: None }), None, false);
        all.push(SharedMemory {
            name: at.map(|_| format!("septum-confirm_{}", partition.name.value)),
            size: at.map(|_| PAGE),
            phys_addr: None,
            cached: false,
            members: vec![
                guest,
                steward(partition, steward::CONFIRMATION, None, at.span),
            ],
            purpose: Purpose::Confirmation,
        });
    }
    all
}

fn mailbox(
    mut who: Who,
    element: Element,
    partitions: &[Partition],
    earlier: &[SharedMemory],
    report: &mut Diagnostics,
) -> Option<SharedMemory> {
    element.check_attributes(report);
    element.children(report);
    let (span, mut vaddr) = (element.span(), None);
    if let Who::Pd { id, .. } = &mut who {
        (*id, vaddr) = (
            element.get("id", channel, report),
            element.get("vaddr", page_address, report),
        );
    }
    let rights = element.get("may", rights, report);
    let names = Vec::from_iter(partitions.iter().map(|it| it.name.value.as_str()));
    let managed = look_up(element, "partition", &names, report)?.value;
    let (partition, name, rights) = (&partitions[managed], names[managed], rights?);
    // An <update> that is in error has been left out.
    for (right, is_there, what) in [
        (
            Rights::UPDATE,
            partition.update.is_some() || report.has_errors(),
            "<update>",
        ),
        (Rights::DUMP, partition.dump.is_some(), "dump=\"true\""),
    ] {
        if let Some(word) = right.words().find(|_| rights.value.has(right) && !is_there) {
            (report.error(
                rights.span,
                format!("`{word}` needs {what} in partition `{name}`"),
            ))
            .also(partition.name.span, "that is here");
        }
    }

    let others = Vec::from_iter(earlier.iter().filter(|it| it.managed() == Some(managed)));
    if let Some(first) = others.iter().find(|it| it.members[0].who.value.is(&who)) {
        (report.error(span, format!("this manager already manages `{name}`")))
            .also(first.name.span, "its rights are given here")
            .help("list them all in one `may`");
        return None;
    } else if others.len() == MAX_MANAGERS {
        report.error(
            span,
            format!("a partition has at most {MAX_MANAGERS} managers"),
        );
        return None;
    }
    let number = others.len() as u64;
    let manager = member(Spanned { value: who, span }, vaddr, true);
    let steward = Member {
        // A PD has no timer, and so cannot poll.
        notify: manager.is_pd(),
        ..steward(
            partition,
            steward::MAILBOXES + number * Mailbox::SIZE,
            Some(number),
            span,
        )
    };
    let here = Spanned { value: (), span };
    Some(SharedMemory {
        name: here.map(|()| format!("septum-mailbox{number}_{name}")),
        size: here.map(|()| Mailbox::SIZE),
        phys_addr: None,
        cached: false,
        members: vec![manager, steward],
        purpose: Purpose::Mailbox {
            managed,
            name: name.into(),
            rights: rights.value,
        },
    })
}

//! The rules for PCI functions, and for their messages.

use std::ops::Range;

use septum_board::pci::{Function, Msi, MsiKind};
use septum_source::Diagnostics;

use crate::elements::partition::Partition;
use crate::model::Model;

impl Partition {
    /// Its functions that signal by messages.
    pub fn senders(&self) -> impl Iterator<Item = &Function> {
        let functions = self
            .devices
            .iter()
            .filter_map(|owned| owned.device.pci.as_ref());
        functions.filter(|function| function.has_messages)
    }

    /// The lines of all those.
    pub fn message_lines(&self) -> Range<u32> {
        let devices = self.devices.iter().map(|owned| &owned.device);
        let senders =
            devices.filter(|device| device.pci.as_ref().is_some_and(|it| it.has_messages));
        let mut lines = senders.flat_map(|device| &device.irqs).map(|line| line.irq);
        lines
            .next()
            .map_or(0..0, |first| first..lines.next_back().unwrap_or(first) + 1)
    }
}

impl Model {
    /// What turns messages into interrupts, if any function sends them.
    pub fn msi(&self) -> Option<&Msi> {
        let is_used = self
            .partitions
            .iter()
            .any(|it| it.senders().next().is_some());
        self.board.pci.as_ref()?.msi.as_ref().filter(|_| is_used)
    }
}

pub fn check(model: &Model, report: &mut Diagnostics) {
    let listed = model
        .listed_masters()
        .take(2 * septum_protocols::iommu::MAX_DEVICES);
    let all = Vec::from_iter(
        listed.filter_map(|(owner, it)| Some((owner, it, it.device.pci.as_ref()?.path()))),
    );
    for (at, (owner, owned, path)) in all.iter().enumerate() {
        for (others, other, theirs) in all[..at]
            .iter()
            .filter(|it| it.1.name.value != owned.name.value)
        {
            let (name, first) = (&owned.name.value, &other.name.value);
            if path.starts_with(theirs) || theirs.starts_with(path) {
                let message = format!(
                    "`{name}` and `{first}` are one PCI function, or one is behind the other"
                );
                report
                    .error(owned.name.span, message)
                    .also(other.name.span, "the other is here");
            } else if owner != others && can_meet(path, theirs) {
                let message = format!(
                    "`{name}` and `{first}` can reach each other without passing the IOMMU, so their owners must trust each other"
                );
                report
                    .warning(owned.name.span, message)
                    .also(other.name.span, "the other is here")
                    .help(
                        "they are functions of one device, or behind one port of the host bridge",
                    );
            }
        }
    }
    check_messages(model, report);
}

fn can_meet(path: &[u8], other: &[u8]) -> bool {
    match (path, other) {
        ([own], [theirs]) => own >> 3 == theirs >> 3,
        _ => path[0] == other[0],
    }
}

fn check_messages(model: &Model, report: &mut Diagnostics) {
    let Some(msi) = model.msi() else { return };
    let mut first = None;
    for (index, partition) in model.partitions.iter().enumerate() {
        let Some(span) = partition
            .devices
            .iter()
            .find_map(|it| Some(it.wishes.messages?.span))
        else {
            continue;
        };
        match (msi.kind, first.replace(span)) {
            (MsiKind::V2m, Some(first)) => {
                report
                    .error(span, "only one partition can have `msi` on a GICv2")
                    .also(first, "another has it here")
                    .help("a v2m frame cannot tell who writes to it, so each could raise the other's lines")
                    .help("remove `msi`, and the function uses its pin");
            }
            (MsiKind::Its, _) if model.is_direct(index) => {
                report
                    .error(
                        span,
                        "`msi` through an ITS is not supported with `delivery=\"direct\"`",
                    )
                    .help("the guest would get LPIs, for which it has no tables; use `fast`");
            }
            _ => {}
        }
    }
}

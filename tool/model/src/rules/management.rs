//! Who manages whom.

use septum_management::Rights;
use septum_source::Diagnostics;

use crate::elements::shared_memory::{Member, Purpose};
use crate::model::Model;

impl Model {
    /// The managers of partition `index`, in the order of their mailboxes.
    pub fn managers(&self, index: usize) -> impl Iterator<Item = (&Member, Rights)> {
        self.shared.iter().filter_map(move |it| match it.purpose {
            Purpose::Mailbox {
                managed, rights, ..
            } if managed == index => Some((&it.members[0], rights)),
            _ => None,
        })
    }

    /// The partitions that have a steward.
    pub fn stewarded(&self) -> impl Iterator<Item = usize> {
        let has_steward = |&index: &usize| {
            self.partitions[index].update.is_some() || self.managers(index).next().is_some()
        };
        (0..self.partitions.len()).filter(has_steward)
    }
}

pub fn check(model: &Model, report: &mut Diagnostics) {
    for (index, partition) in model.partitions.iter().enumerate() {
        let name = &partition.name.value;
        let may_update = |(_, rights): (_, Rights)| rights.has(Rights::UPDATE);
        if let Some(update) = &partition.update
            && !model.managers(index).any(may_update)
        {
            (report.warning(update.key.span, format!("nobody may update `{name}`"))).help(format!(
                "give a manager <manages partition=\"{name}\" may=\"update\"/>"
            ));
        }
        let firmware = partition.firmware.as_ref();
        if let Some((span, secrets)) = partition.dump.zip(firmware.and_then(|it| it.secrets())) {
            (report.error(
                span,
                format!("a dump would hold the memory of the guest's {secrets}"),
            ))
            .help("remove `dump`, or choose another `policy`");
        }
    }
}

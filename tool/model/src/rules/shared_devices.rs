//! The limits on shared devices.

use septum_protocols::config::{MAX_BACK_ENDS, MAX_SHARED_DEVICES};
use septum_source::Diagnostics;

use crate::elements::names;
use crate::elements::shared_device::{Class, SharedDevice};
use crate::model::Model;

impl Model {
    /// The shared devices of partition `index`, in the file's order. Each comes with its own number, and
    /// the partition's place among its members.
    pub fn devices_of(&self, index: usize) -> impl Iterator<Item = (usize, &SharedDevice, usize)> {
        let all = self.shared_devices.iter().enumerate();
        all.filter_map(move |(number, device)| {
            let mut members = device.members.iter();
            Some((
                number,
                device,
                members.position(|it| it.partition.value == index)?,
            ))
        })
    }
}

pub fn check(model: &Model, report: &mut Diagnostics) {
    let all = &model.shared_devices;
    names::unique("shared device", all.iter().map(|it| &it.name), report);
    if let Some(extra) = all.get(MAX_BACK_ENDS) {
        let message = format!("a system has at most {MAX_BACK_ENDS} networks, disks and vsocks");
        report.error(extra.name.span, message);
    }
    for (index, partition) in model.partitions.iter().enumerate() {
        let span =
            |(_, device, member): (_, &SharedDevice, usize)| device.members[member].partition.span;
        if let Some(extra) = model.devices_of(index).nth(MAX_SHARED_DEVICES) {
            let message = format!("a partition has at most {MAX_SHARED_DEVICES} shared devices");
            report.error(span(extra), message);
        }
        let mut buses = (model.devices_of(index)).filter(|it| matches!(it.1.class, Class::Vsock));
        if let Some((first, second)) = buses.next().zip(buses.next()) {
            report
                .error(
                    span(second),
                    "a partition can be a member of only one <vsock>",
                )
                .also(span(first), "it is a member here");
        }
        // The gate would copy an enclave's memory for whoever runs the guest.
        if let Some(first) = model
            .devices_of(index)
            .next()
            .filter(|_| partition.firmware.is_some())
        {
            report.error(
                span(first),
                "a partition with <firmware> cannot have a shared device",
            );
        }
    }
}

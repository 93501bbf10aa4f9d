//! The limits on shared devices.

use std::ops::Range;

use septum_protocols::config::{MAX_BACK_ENDS, MAX_SHARED_DEVICES};
use septum_protocols::driver::{DATA_SIZE, RINGS_SIZE};
use septum_source::Diagnostics;

use crate::elements::names;
use crate::elements::shared_device::{Class, SharedDevice};
use crate::model::Model;

impl Model {
    /// The shared devices that the driver at a position serves, in the order of its links.
    pub fn clients_of(&self, driver: usize) -> impl Iterator<Item = &SharedDevice> {
        (self.shared_devices.iter()).filter(move |it| it.driver() == Some(driver))
    }

    /// The number of links of one of Septum's drivers, and the size of all that its device reaches.
    /// That is a power of two, so that it needs one entry of an MPU.
    pub fn driver_memory(&self, driver: usize) -> (u64, u64) {
        let links = match self.drivers[driver].model {
            Some(model) if model.is_card() => 2,
            _ => self.clients_of(driver).count() as u64,
        };
        (links, (links * DATA_SIZE + RINGS_SIZE).next_power_of_two())
    }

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

/// No byte of a medium is in two disks that can be written.
fn check_ranges(model: &Model, report: &mut Diagnostics) {
    let mut written = Vec::<(&SharedDevice, usize, Range<u64>)>::new();
    for disk in model.shared_devices.iter().filter(|it| it.is_written()) {
        let Some((driver, range)) = disk.driver().zip(disk.range()) else {
            continue;
        };
        let overlaps = |(_, other, its): &&(_, usize, Range<u64>)| {
            *other == driver && its.start < range.end && range.start < its.end
        };
        if let Some((first, _, its)) = written.iter().find(overlaps) {
            let message = format!(
                "the writable disks `{}` and `{}` overlap on `{}`, from {:#x}",
                first.name.value,
                disk.name.value,
                model.drivers[driver].name.value,
                range.start.max(its.start)
            );
            (report.error(disk.name.span, message))
                .also(first.name.span, "the other is here")
                .help("change an `offset`, or give one's members perms=\"r\"");
        }
        written.push((disk, driver, range));
    }
}

pub fn check(model: &Model, report: &mut Diagnostics) {
    check_ranges(model, report);
    let all = &model.shared_devices;
    names::unique("shared device", all.iter().map(|it| &it.name), report);
    let mut served = (all.iter().map(|it| &it.name)).chain(model.confined().map(|it| &it.name));
    if let Some(extra) = served.nth(MAX_BACK_ENDS) {
        let message = format!(
            "a system has at most {MAX_BACK_ENDS} networks, disks and vsocks, with their drivers"
        );
        report.error(extra.span, message);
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

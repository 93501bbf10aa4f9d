//! The rules that span elements. Each file also has the questions that later stages ask of its
//! subject.

mod attachable;
mod claims;
mod colors;
mod companions;
mod cores;
mod direct;
pub mod dma;
pub mod doorbells;
mod extensions;
mod management;
mod pci;
mod plain;
mod ram;
mod schedules;
mod shared_devices;
pub mod unconfined;
mod ways;

use septum_source::{Diagnostics, Element, Span};

use crate::model::Model;

/// Applies them all to the model that was read from `root`. `console` is the place that names the
/// console's UART.
pub fn check(model: &Model, root: Element, console: Option<Span>, report: &mut Diagnostics) {
    if model.has_health() {
        plain::beside_partitions(root, model, report);
    }
    for partition in &model.partitions {
        attachable::check(partition, report);
    }
    extensions::check(model, report);
    dma::check(model, report);
    pci::check(model, report);
    unconfined::warn(model, report);
    let partitions = root.elements().filter(|child| child.name() == "partition");
    direct::check(model, partitions, report);
    doorbells::check(model, report);
    shared_devices::check(model, report);
    management::check(model, report);
    cores::check(model, report);
    schedules::check(model, report);
    companions::check(model, report);
    colors::check_regions(model, report);
    claims::check(model, console, report);
    ram::check(model, report);
    ram::check_clearing(model, report);
    colors::check(model, report);
    ways::check(model, report);
}

//! `console`, of `<system>`.

use septum_board::extent::Extent;
use septum_board::{Board, Device};
use septum_microkit::System;
use septum_source::{Diagnostics, Element, Span, suggest, value};

use super::partition::Partition;

/// The console's UART, and where the file names it. By default it is the board's first, unless
/// someone else has that.
pub fn read(
    root: Element,
    board: &Board,
    partitions: &[Partition],
    plain: &System,
    report: &mut Diagnostics,
) -> (Option<Device>, Option<Span>) {
    let Some(name) = root.get("console", value::non_empty, report) else {
        let Some(uart) = board.console_uart() else {
            return (None, None);
        };
        let devices = partitions.iter().flat_map(|partition| &partition.devices);
        let regions = plain.regions.iter();
        let mut owned = devices
            .flat_map(|owned| owned.device.regs.iter().copied())
            .chain(regions.filter_map(|region| Some(Extent::new(region.phys_addr?, region.size))));
        let is_free = !owned.any(|place| place.overlaps(uart.regs[0].pages()));
        return (is_free.then(|| uart.clone()), None);
    };
    let drivable = |device: &Device| device.port().is_some();
    let uart = board
        .devices
        .get(&name.value)
        .filter(|device| drivable(device));
    if uart.is_none() && name.value != "none" {
        let uarts = board.devices.iter().filter(|(_, device)| drivable(device));
        report
            .error(
                name.span,
                format!("`{}` has no UART called `{}`", board.name, name.value),
            )
            .help(suggest(
                &name.value,
                uarts.map(|(name, _)| name.as_str()).chain(["none"]),
            ));
    }
    (uart.cloned(), Some(name.span))
}
